//! Reading the rows of a CSV file as events.

use std::sync::OnceLock;

use serde_json::Value;

use super::cells::{self, TimeFormat};
use super::header::{Columns, Header, Role, reader};
use super::{NOT_UTF8, Options};
use crate::base::json::Invalid;
use crate::base::text::{counted, quoted, quoted_list};
use crate::base::time::{Millis, Time};
use crate::event::{Entity, Event, ITEM, Properties, SET};

/// How to read the rows under a header.
pub struct Table {
    pub delimiter: u8,
    /// Without trailing empty cells.
    header: Vec<String>,
    columns: Columns,
    property_columns: Vec<usize>,
    event: Option<String>,
    time_format: TimeFormat,
    /// A property column in which a date was found that stayed text.
    local_dates: OnceLock<usize>,
    /// One in which an amount stayed text.
    formatted_amounts: OnceLock<usize>,
}

impl Table {
    /// Understands the header near the start of a file. Also returns the offset of the line after it.
    pub fn find(start: &[u8], options: &Options) -> Result<(Self, usize), String> {
        let header = Header::find(start, options).ok_or("it has no header line")?;
        if header.names.iter().any(|name| name.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
            return Err(NOT_UTF8.into());
        }
        let columns = header.columns(options)?;
        let table = Self {
            delimiter: header.delimiter,
            property_columns: header.property_columns(&columns)?,
            header: header.names,
            columns,
            event: options.event.clone(),
            time_format: options.time_format.clone(),
            local_dates: OnceLock::new(),
            formatted_amounts: OnceLock::new(),
        };
        Ok((table, header.end))
    }

    pub fn reader<'a>(&self, text: &'a [u8]) -> csv::Reader<&'a [u8]> {
        reader(text, self.delimiter)
    }

    /// Says what each column is taken for.
    pub fn describe(&self) -> String {
        let role = |role: Role| {
            let column = self.columns[role as usize]?;
            Some(format!("{} from {}", role.name(), quoted(&self.header[column])))
        };
        let mut parts: Vec<String> = Role::ALL.into_iter().filter_map(role).collect();
        if self.column(Role::User).is_some() && self.column(Role::Time).is_none() {
            parts.push("no time, so the rows keep their order".into());
        }
        if !self.property_columns.is_empty() {
            let names = self.property_columns.iter().map(|&column| &self.header[column]);
            parts.push(format!("properties from {}", quoted_list(names)));
        }
        parts.extend(self.local_dates.get().map(|&column| {
            format!(
                "the dates in {} stay text, which date rules cannot read, unless --time-format \
                 gives their layout, such as '%d/%m/%Y'",
                quoted(&self.header[column])
            )
        }));
        parts.extend(self.formatted_amounts.get().map(|&column| {
            format!(
                "amounts in {} with a currency sign or a comma stay text, which ranges cannot \
                 read, unless they are written like 1299.5",
                quoted(&self.header[column])
            )
        }));
        parts.join("; ")
    }

    #[inline]
    fn column(&self, role: Role) -> Option<usize> {
        self.columns[role as usize]
    }

    /// Hands `take` the event of a row of trimmed cells, unless it is empty or repeats the header.
    #[inline]
    pub fn read_row(
        &self,
        row: &[&str],
        now: Millis,
        take: impl FnOnce(&Event<'_>),
    ) -> Result<(), String> {
        // The item's cell alone clears nearly every row.
        let item = self.column(Role::Item).and_then(|at| Some((*row.get(at)?, &self.header[at])));
        if item.is_none_or(|(cell, name)| cell.is_empty() || cell == name) && self.is_filler(row) {
            return Ok(());
        }
        let width = self.header.len();
        if row.len() != width
            && (row.len() < width || row.iter().skip(width).any(|cell| !cell.is_empty()))
        {
            let (found, delimiter) = (counted(row.len(), "cell"), char::from(self.delimiter));
            return Err(format!(
                "it has {found}, and the header has {width}; a value that holds {delimiter:?} needs quotes"
            ));
        }
        self.read(row, now, take).map_err(|invalid| invalid.to_string())
    }

    fn property(&self, column: usize, text: &str) -> Option<Value> {
        if cells::is_local_date(text) {
            if let Some(date) = self.time_format.property_date(text) {
                return Some(date);
            }
            self.local_dates.get_or_init(|| column);
        }
        let value = cells::property(text, self.delimiter)?;
        if value.as_str().is_some_and(cells::is_formatted_amount) {
            self.formatted_amounts.get_or_init(|| column);
        }
        Some(value)
    }

    fn is_filler(&self, row: &[&str]) -> bool {
        let cells = || row.iter().map(|cell| cell.trim_start_matches('\u{feff}'));
        cells().all(str::is_empty) || (self.header.len() > 1 && cells().eq(&self.header))
    }

    #[inline]
    fn read(
        &self,
        row: &[&str],
        now: Millis,
        take: impl FnOnce(&Event<'_>),
    ) -> Result<(), Invalid> {
        let cell =
            |role| self.column(role).map(|column| (self.header[column].as_str(), row[column]));
        let id = |role| cell(role).map(|(header, text)| cells::id(header, text)).transpose();
        let time = match cell(Role::Time) {
            Some((header, text)) => {
                self.time_format.parse(text).map_err(|problem| Invalid::at(header, problem))?
            }
            None => Time::utc(now),
        };
        let item = id(Role::Item)?.unwrap_or_default();
        let mut event = match id(Role::User)? {
            Some(user) => {
                let name = id(Role::Event)?.or(self.event.as_deref()).unwrap_or_default();
                Event::usage(user, name, item, time)
            }
            None => Event::new(SET, Entity::new(ITEM, item), time),
        };
        if let Some(id) = id(Role::Id)? {
            event.id = Some(id.into());
        }
        if !self.property_columns.is_empty() {
            let property = |&column: &usize| {
                Some((self.header[column].clone(), self.property(column, row[column])?))
            };
            let properties: Properties =
                self.property_columns.iter().filter_map(property).collect();
            event = event.with_properties(&properties)?;
        }
        event.validate()?;
        take(&event);
        Ok(())
    }
}
