//! A CSV file's header: finding it, understanding it, and reading rows by it.

use std::sync::OnceLock;

use serde_json::Value;

use super::cells::{self, TimeFormat};
use super::{Content, Options};
use crate::base::json::Invalid;
use crate::base::text::{counted, quoted, quoted_list};
use crate::base::time::{Millis, Time};
use crate::event::{Entity, Event, ITEM, Properties, SET};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A title or notes may stand above the header.
const LINES_SEARCHED: usize = 50;

/// What a column means. Columns with no role become properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Event,
    Item,
    Time,
    /// The `eventId`. It is never guessed: a wrong guess would drop events as repeats.
    Id,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 5] = [Self::User, Self::Event, Self::Item, Self::Time, Self::Id];

    /// The role's name, in headers and in `--column`.
    pub fn name(self) -> &'static str {
        ["user", "event", "item", "time", "id"][self as usize]
    }

    /// Other common headers, in lower case and without punctuation.
    fn synonyms(self, content: Content) -> &'static str {
        match (self, content) {
            (Self::User, _) => {
                "userid uid customer customerid visitor visitorid memberid personid entityid"
            }
            (Self::Event, _) => {
                "eventname eventtype action interaction behavior behaviortype behaviour"
            }
            (Self::Item, Content::Events) => {
                "itemid product productid sku articleid contentid trackid songid movieid targetentityid"
            }
            (Self::Item, Content::Catalogue) => {
                "itemid productid sku articleid contentid trackid songid movieid id"
            }
            (Self::Time, _) => "timestamp eventtime datetime date ts createdat",
            (Self::Id, _) => "",
        }
    }
}

fn normalised(header: &str) -> String {
    header.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The columns that could have this role: those named for it, or else those with a synonym.
fn candidates(role: Role, header: &[String], options: &Options) -> Vec<usize> {
    let matching = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..header.len()).filter(|&column| is_wanted(&header[column])).collect()
    };
    if let Some((_, chosen)) = options.columns.iter().rfind(|(named, _)| *named == role) {
        return matching(&|name| name.eq_ignore_ascii_case(chosen.trim()));
    }
    let is_free = |name: &str| {
        !options.columns.iter().any(|(_, chosen)| name.eq_ignore_ascii_case(chosen.trim()))
    };
    let exact =
        matching(&|name| role != Role::Id && is_free(name) && normalised(name) == role.name());
    if !exact.is_empty() || (role == Role::Event && options.event.is_some()) {
        return exact;
    }
    let synonyms = role.synonyms(options.content);
    matching(&|name| {
        is_free(name) && synonyms.split_whitespace().any(|synonym| synonym == normalised(name))
    })
}

/// How to read the rows under a header.
pub struct Table {
    pub delimiter: u8,
    /// Without trailing empty cells.
    header: Vec<String>,
    /// The column of each role, by the role's number.
    columns: [Option<usize>; 5],
    property_columns: Vec<usize>,
    event: Option<String>,
    time_format: TimeFormat,
    /// A property column in which a date was found that stayed text.
    local_dates: OnceLock<usize>,
}

fn reader(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).buffer_capacity(1 << 16);
    builder.from_reader(text)
}

impl Table {
    /// Finds the header near the start of a file. Also returns the offset of the line after it.
    pub fn find(start: &[u8], options: &Options) -> Result<(Self, usize), String> {
        let required: &[Role] = match options.content {
            Content::Events => &[Role::User, Role::Item],
            Content::Catalogue => &[Role::Item],
        };
        let mut best: Option<(_, u8, Vec<String>, usize)> = None;
        for delimiter in DELIMITERS {
            let (mut reader, mut record) = (reader(start, delimiter), csv::ByteRecord::new());
            for line in 0..LINES_SEARCHED {
                if !reader.read_byte_record(&mut record).unwrap_or(false) {
                    break;
                }
                let mut header: Vec<String> =
                    record.iter().map(|cell| String::from_utf8_lossy(cell).trim().into()).collect();
                while header.pop_if(|name| name.is_empty()).is_some() {}
                let found =
                    required.iter().filter(|&&role| !candidates(role, &header, options).is_empty());
                // A title has one cell; of the other lines, the first that names the columns wins.
                let merit =
                    (found.count(), header.len() > 1, std::cmp::Reverse(line), header.len());
                if best.as_ref().is_none_or(|best| merit > best.0) {
                    best = Some((merit, delimiter, header, reader.position().byte() as usize));
                }
            }
        }
        let (_, delimiter, header, body_start) = best.ok_or("it has no header line")?;
        Ok((Self::new(delimiter, header, required, options)?, body_start))
    }

    fn new(
        delimiter: u8,
        header: Vec<String>,
        required: &[Role],
        options: &Options,
    ) -> Result<Self, String> {
        if header.iter().any(|name| name.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
            return Err("it is not UTF-8 text; save the file as UTF-8".into());
        }
        let mut columns = [None; 5];
        for role in Role::ALL {
            if options.content == Content::Events || role == Role::Item {
                columns[role as usize] = column_of(role, &header, required, options)?;
            }
        }
        match (options.content, columns[Role::Event as usize], &options.event) {
            (Content::Events, None, None) => {
                return Err("it has no event column; name the event with --event NAME, or the \
                            column with --column event=HEADER"
                    .into());
            }
            (_, Some(_), Some(_)) => {
                return Err("it has an event column, so leave out --event".into());
            }
            _ => {}
        }
        let is_property =
            |&column: &usize| !header[column].is_empty() && !columns.contains(&Some(column));
        let property_columns: Vec<usize> = (0..header.len()).filter(is_property).collect();
        let mut names = foldhash::HashSet::default();
        if let Some(&twice) =
            property_columns.iter().find(|&&column| !names.insert(&header[column]))
        {
            return Err(format!("two columns are named {}; rename one", quoted(&header[twice])));
        }
        let (event, time_format) = (options.event.clone(), options.time_format.clone());
        Ok(Self {
            delimiter,
            header,
            columns,
            property_columns,
            event,
            time_format,
            local_dates: OnceLock::new(),
        })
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
        let item = self
            .column(Role::Item)
            .and_then(|column| Some((*row.get(column)?, &self.header[column])));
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
            match self.time_format.property_date(text) {
                None => _ = self.local_dates.set(column),
                date => return date,
            }
        }
        cells::property(text, self.delimiter)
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
            event = event.with_properties(
                &self.property_columns.iter().filter_map(property).collect::<Properties>(),
            )?;
        }
        event.validate()?;
        take(&event);
        Ok(())
    }
}

fn column_of(
    role: Role,
    header: &[String],
    required: &[Role],
    options: &Options,
) -> Result<Option<usize>, String> {
    let name = role.name();
    let is_needed =
        required.contains(&role) || options.columns.iter().any(|(named, _)| *named == role);
    match candidates(role, header, options)[..] {
        [column] => Ok(Some(column)),
        [] if is_needed => {
            let usual = match options.content {
                Content::Events => "user,event,item,time",
                Content::Catalogue => "item,title,categories",
            };
            Err(format!(
                "no {name} column is among {}; start the file with a header such as {usual}, or \
                 name the column with --column {name}=HEADER",
                quoted_list(header.iter().take(20))
            ))
        }
        [] => Ok(None),
        ref several => Err(format!(
            "the {name} column could be any of {}; choose with --column {name}=HEADER",
            quoted_list(several.iter().map(|&column| &header[column]))
        )),
    }
}
