//! What the text of one CSV cell means.

use std::ops::Range;
use std::str::FromStr;

use serde_json::Value;

use crate::base::json::Invalid;
use crate::base::text::quoted;
use crate::base::time::{Millis, Time};
use crate::event::{check_text, texts_of};

/// Counts of seconds from 1980 to 2200. No two units overlap in this range, and no date written as
/// `20260305`, nor a spreadsheet's day number, falls inside it.
const PLAUSIBLE_SECONDS: Range<f64> = 3.2e8..7.3e9;
/// Early in the 11th century.
const EARLIEST: Millis = -30_000_000_000_000;
/// Seconds, milliseconds, microseconds and nanoseconds.
const UNITS_PER_SECOND: [f64; 4] = [1.0, 1e3, 1e6, 1e9];
/// Dates whose order of day and month is plain.
const DATE_LAYOUTS: [&str; 7] =
    ["%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%F"];
const CLOCK_LAYOUTS: [&str; 5] = [" %T%.f", " %R", "", " %I:%M:%S %p", " %I:%M %p"];

/// How a log writes its times. Times without a zone are UTC.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TimeFormat {
    /// Any form that can mean only one thing.
    #[default]
    Unambiguous,
    EpochSeconds,
    EpochMillis,
    /// A `strftime` layout.
    Layout(String),
}

impl FromStr for TimeFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "seconds" => Ok(Self::EpochSeconds),
            "millis" => Ok(Self::EpochMillis),
            _ if text.contains('%') && chrono::format::StrftimeItems::new(text).parse().is_ok() => {
                Ok(Self::Layout(text.into()))
            }
            _ => {
                Err("write `seconds`, `millis` or a strftime layout such as '%d/%m/%Y %H:%M'"
                    .into())
            }
        }
    }
}

impl TimeFormat {
    #[inline(always)]
    pub(super) fn parse(&self, text: &str) -> Result<Time, String> {
        let time = match self {
            Self::Unambiguous => Time::parse_iso(text).or_else(|| plain_time(text)),
            Self::EpochSeconds => epoch(text, 1.0),
            Self::EpochMillis => epoch(text, 1e3),
            Self::Layout(layout) => in_layout(text, layout),
        };
        time.ok_or_else(|| self.explain(text))
    }

    /// A property's date in the form that date rules read, if it fits the layout that was given.
    pub(super) fn property_date(&self, text: &str) -> Option<Value> {
        let Self::Layout(layout) = self else { return None };
        Some(in_layout(text, layout)?.to_string().into())
    }

    #[cold]
    fn explain(&self, text: &str) -> String {
        let advice = match self {
            _ if text.is_empty() => return "must not be empty".into(),
            Self::Unambiguous if text.parse::<f64>().is_ok_and(f64::is_finite) => {
                "is a number in no plain unit; pass --time-format seconds, millis or a layout such as '%Y%m%d'"
            }
            Self::Unambiguous if starts_with_day_or_month(text) => {
                "could start with the day or the month; pass --time-format with a layout such as \
                 '%d/%m/%Y %H:%M' or '%m/%d/%Y'"
            }
            Self::Unambiguous => {
                "is not a time like 2026-03-05 10:20; --time-format takes other layouts"
            }
            Self::Layout(_) => {
                "does not fit --time-format, where %Y is a year of four digits and %y of two"
            }
            _ => "does not fit --time-format",
        };
        format!("{} {advice}", quoted(text))
    }
}

fn starts_with_day_or_month(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (1..=2).contains(&(text.len() - rest.len())) && rest.starts_with(['/', '-'])
}

/// Whether this starts like `5/3/2026`, `05.03.2026` or `2026/03/05`, which date rules cannot read.
pub fn is_local_date(text: &str) -> bool {
    let date = text.split(' ').next().unwrap_or_default();
    if !date.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'/' | b'.' | b'-')) {
        return false;
    }
    match date.split(['/', '.', '-']).map(str::len).collect::<Vec<_>>()[..] {
        [1..=2, 1..=2, 4] => true,
        [4, 1..=2, 1..=2] => !date.contains('-'),
        _ => false,
    }
}

/// Whether this is written like `$22`, `14,50 €` or `1,299.00`, which ranges cannot read.
pub fn is_formatted_amount(text: &str) -> bool {
    let amount = text.trim_matches(['$', '€', '£', '¥', '₹']).trim();
    amount.starts_with(|first: char| first.is_ascii_digit())
        && amount.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
        && (amount.len() < text.len() || amount.contains(','))
}

fn epoch(text: &str, units_per_second: f64) -> Option<Time> {
    let millis = match text.parse::<i64>() {
        // Whole microseconds and nanoseconds have more digits than a float keeps.
        Ok(whole) if units_per_second >= 1e3 => whole.div_euclid((units_per_second / 1e3) as i64),
        _ => {
            let units = text.parse::<f64>().ok().filter(|units| units.is_finite())?;
            (units * 1e3 / units_per_second).round() as i64
        }
    };
    Time::from_millis(millis)
}

#[inline(never)]
fn plain_time(text: &str) -> Option<Time> {
    if let Ok(number) = text.parse::<f64>() {
        let unit = UNITS_PER_SECOND
            .into_iter()
            .find(|unit| PLAUSIBLE_SECONDS.contains(&(number / unit)))?;
        return epoch(text, unit);
    }
    let mut layouts =
        DATE_LAYOUTS.iter().flat_map(|date| CLOCK_LAYOUTS.map(|clock| format!("{date}{clock}")));
    layouts.find_map(|layout| in_layout(text, &layout))
}

/// `%Y` would also take a year of two digits, as one in the first century.
fn in_layout(text: &str, layout: &str) -> Option<Time> {
    Time::parse_layout(text, layout).filter(|time| time.millis > EARLIEST)
}

/// An id or an event name. It stays text: `007` is not `7`.
#[inline(always)]
pub fn id<'a>(header: &str, text: &'a str) -> Result<&'a str, Invalid> {
    check_text(header, text)?;
    // Such as 9.78032E+12.
    if matches!(
        text.as_bytes(),
        [b'1'..=b'9', b'.' | b',', .., b'E', b'+', b'0'..=b'9', b'0'..=b'9']
    ) {
        let problem = format!(
            "{} is an id that a spreadsheet has rounded; export it again with the column formatted as text",
            quoted(text)
        );
        return Err(Invalid::at(header, problem));
    }
    Ok(text)
}

/// A property's value: a list if it holds `|`, and none if it is empty.
pub fn property(text: &str, delimiter: u8) -> Option<Value> {
    if text.contains('|') {
        let elements = text.split('|').map(str::trim).filter(|element| !element.is_empty());
        return Some(elements.map(|element| scalar(element, delimiter)).collect());
    }
    (!text.is_empty()).then(|| scalar(text, delimiter))
}

/// A number if nothing is lost by that, so that `007` and `1.10` still match as they were written.
fn scalar(text: &str, delimiter: u8) -> Value {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let text = match text.split_once(',') {
        // Spreadsheets that write decimal commas use semicolons. Three decimals may be thousands.
        Some((whole, decimals))
            if delimiter == b';'
                && digits(whole.trim_start_matches('-'))
                && digits(decimals)
                && decimals.len() != 3 =>
        {
            &format!("{whole}.{decimals}")
        }
        _ => text,
    };
    let number = text.parse().map(Value::Number).ok();
    number.filter(|number| texts_of(number).eq([text])).unwrap_or_else(|| text.into())
}
