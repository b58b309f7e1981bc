//! Instants and durations, and the ways people write them.

use std::time::Duration;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use schemars::JsonSchema;

use super::json::Invalid;
use super::text::quoted;

/// Milliseconds: since 1970 in UTC for an instant, or the length of a period.
pub type Millis = i64;

/// The length of a day.
pub const DAY: Millis = 86_400_000;

/// The present instant.
pub fn now() -> Millis {
    Utc::now().timestamp_millis()
}

/// An instant, with the zone offset that its sender wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "date-time"))]
pub struct Time {
    pub millis: Millis,
    pub offset_minutes: i16,
}

impl Time {
    /// The instant, to be shown in UTC.
    pub fn utc(millis: Millis) -> Self {
        Self { millis, offset_minutes: 0 }
    }

    /// Reads the event API's form: a date, `T`, a time with seconds, and a zone.
    fn parse_strict(text: &str) -> Option<Self> {
        if text.as_bytes().get(10) != Some(&b'T') {
            return None;
        }
        if let Some((time, b"Z" | b"+0000")) = Self::parse_common(text) {
            return Some(time);
        }
        let parsed = DateTime::parse_from_rfc3339(text)
            .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M:%S%.f%#z"));
        Self::from_date_time(parsed.ok()?)
    }

    /// Reads the form that nearly all logs have, several times as fast as chrono's parsers: a date,
    /// a time with seconds and perhaps milliseconds, and then the text that is also returned.
    #[inline(always)]
    fn parse_common(text: &str) -> Option<(Self, &[u8])> {
        let (start, rest) = text.as_bytes().split_first_chunk()?;
        #[rustfmt::skip]
        let &[
            y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, b'T' | b' ', h0, h1, b':', n0, n1, b':', s0, s1,
        ] = start else { return None };
        let (fraction, rest) = match rest {
            &[b'.', f0, f1, f2, ref rest @ ..] => (digits([f0, f1, f2])?, rest),
            _ => (0, rest),
        };
        let date = NaiveDate::from_ymd_opt(
            digits([y0, y1, y2, y3])?.cast_signed(),
            digits([m0, m1])?,
            digits([d0, d1])?,
        )?;
        let time = date.and_hms_milli_opt(
            digits([h0, h1])?,
            digits([n0, n1])?,
            digits([s0, s1])?,
            fraction,
        )?;
        Some((Self::utc(time.and_utc().timestamp_millis()), rest))
    }

    /// Reads a time of the event API, with an error that names `field`.
    pub fn parse_field(field: &str, text: &str) -> Result<Self, Invalid> {
        Self::parse_strict(text).ok_or_else(|| not_a(field, text, "time with a zone"))
    }

    /// [`Self::parse_iso`], with an error that names `field`.
    pub fn parse_date_field(field: &str, text: &str) -> Result<Millis, Invalid> {
        Ok(Self::parse_iso(text).ok_or_else(|| not_a(field, text, "date"))?.millis)
    }

    /// Reads ISO 8601 as people write it: the seconds, the time or the zone (UTC) may be missing,
    /// and a space may stand for the `T`.
    #[inline]
    pub fn parse_iso(text: &str) -> Option<Self> {
        match Self::parse_common(text) {
            Some((time, b"Z" | b"")) => Some(time),
            _ if text.as_bytes().get(4) == Some(&b'-') => Self::parse_other_iso(text),
            _ => None,
        }
    }

    fn parse_other_iso(text: &str) -> Option<Self> {
        const LAYOUTS: [&str; 5] = ["%F %T%.f", "%FT%T%.f", "%F %R", "%FT%R", "%F"];
        match DateTime::parse_from_rfc3339(text) {
            Ok(time) => Self::from_date_time(time),
            Err(_) => LAYOUTS.iter().find_map(|layout| Self::parse_layout(text, layout)),
        }
    }

    /// Reads text in a `strftime` layout, which a zone may follow.
    pub fn parse_layout(text: &str, layout: &str) -> Option<Self> {
        let mut parsed = chrono::format::Parsed::new();
        let items = chrono::format::StrftimeItems::new(layout);
        let zone = chrono::format::parse_and_remainder(&mut parsed, text, items).ok()?.trim();
        if !matches!(zone, "" | "Z" | "UTC" | "GMT") {
            let items = chrono::format::StrftimeItems::new("%#z");
            chrono::format::parse(&mut parsed, zone, items).ok()?;
        }
        let offset = parsed.offset().unwrap_or(0);
        let has_clock = parsed.hour_mod_12().is_some() || parsed.timestamp().is_some();
        let local: NaiveDateTime = if has_clock {
            parsed.to_naive_datetime_with_offset(offset).ok()?
        } else {
            NaiveDate::into(parsed.to_naive_date().ok()?)
        };
        Self::from_date_time(local.and_local_timezone(FixedOffset::east_opt(offset)?).single()?)
    }

    /// An instant that the API's form can hold: a year of four digits.
    pub fn from_millis(millis: Millis) -> Option<Self> {
        Self::from_date_time(DateTime::from_timestamp_millis(millis)?.fixed_offset())
    }

    fn from_date_time(time: DateTime<FixedOffset>) -> Option<Self> {
        let is_leap_second = time.timestamp_subsec_millis() >= 1000;
        ((0..=9999).contains(&time.year()) && !is_leap_second).then(|| Self {
            millis: time.timestamp_millis(),
            offset_minutes: (time.offset().local_minus_utc() / 60) as i16,
        })
    }
}

#[inline]
fn digits<const N: usize>(text: [u8; N]) -> Option<u32> {
    text.iter().try_fold(0, |number, byte| Some(10 * number + char::from(*byte).to_digit(10)?))
}

fn not_a(field: &str, text: &str, wanted: &str) -> Invalid {
    Invalid::at(field, format!("{} is not a {wanted}, like 2026-03-05T10:20:30Z", quoted(text)))
}

impl std::fmt::Display for Time {
    /// The event API's form, such as `2024-03-05T10:20:30.100-07:00`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let zone = FixedOffset::east_opt(i32::from(self.offset_minutes) * 60);
        let time = DateTime::from_timestamp_millis(self.millis).zip(zone).ok_or(std::fmt::Error)?;
        f.write_str(&time.0.with_timezone(&time.1).to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A duration that could not be read.
#[derive(Debug, thiserror::Error)]
#[error(
    "{} is not a duration: write a positive number and one unit, such as \"3 days\", \"1.5h\", \
     \"30 min\" or \"45s\"",
    quoted(.0)
)]
pub struct BadDuration(String);

/// A length of time: a number of seconds, or text with a unit, such as `3 days` or `1.5h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, JsonSchema)]
#[schemars(with = "serde_json::Value")]
#[schemars(extend("type" = ["string", "number"], "exclusiveMinimum" = 0, "examples" = ["3 days"]))]
pub struct Period(pub Millis);

impl std::str::FromStr for Period {
    type Err = BadDuration;

    fn from_str(text: &str) -> Result<Self, BadDuration> {
        Ok(Self((parse_duration(text)?.as_millis() as Millis).max(1)))
    }
}

impl<'de> serde::Deserialize<'de> for Period {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

/// Reads a number and one of PredictionIO's units. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, BadDuration> {
    const LONGEST: f64 = 1e12;
    let bad = || BadDuration(text.to_owned());
    let compact: String = text.split_whitespace().collect();
    let (number, unit) = compact.split_at(compact.trim_end_matches(char::is_alphabetic).len());
    let unit_seconds = match unit {
        "d" | "day" | "days" => 86_400.0,
        "h" | "hour" | "hours" => 3600.0,
        "min" | "minute" | "minutes" => 60.0,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => 1e-3,
        "µs" | "micro" | "micros" | "microsecond" | "microseconds" => 1e-6,
        "ns" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => 1e-9,
        _ => return Err(bad()),
    };
    let seconds = number.parse::<f64>().map_err(|_| bad())? * unit_seconds;
    if seconds > 0.0 { Ok(Duration::from_secs_f64(seconds.min(LONGEST))) } else { Err(bad()) }
}
