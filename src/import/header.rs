//! A CSV file's header: finding it, and what its columns mean.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{Content, Options};
use crate::base::text::{quoted, quoted_list};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A title or notes may stand above the header.
const LINES_SEARCHED: usize = 50;
const EVENT_HEADER: &str = "user,event,item,time";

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
        match self {
            Self::User => "user",
            Self::Event => "event",
            Self::Item => "item",
            Self::Time => "time",
            Self::Id => "id",
        }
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

/// The column of each role, by the role's number.
pub type Columns = [Option<usize>; Role::ALL.len()];

/// A line near the start of a file, read as its header.
pub struct Header {
    pub delimiter: u8,
    /// Without trailing empty cells.
    pub names: Vec<String>,
    /// The offset of the line after it.
    pub end: usize,
    line: usize,
}

pub fn reader(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).buffer_capacity(1 << 16);
    builder.from_reader(text)
}

fn required(content: Content) -> &'static [Role] {
    match content {
        Content::Events => &[Role::User, Role::Item],
        Content::Catalogue => &[Role::Item],
    }
}

fn normalised(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Header {
    /// The likeliest of the first lines, under any delimiter.
    pub fn find(start: &[u8], options: &Options) -> Option<Self> {
        let lines =
            DELIMITERS.into_iter().flat_map(|delimiter| Self::first_lines(start, delimiter));
        lines.min_by_key(|header| {
            let is_missing = |&&role: &&Role| header.candidates(role, options).is_empty();
            let missing = required(options.content).iter().filter(is_missing).count();
            let is_title = header.names.len() <= 1;
            (missing, is_title, header.line, Reverse(header.names.len()))
        })
    }

    fn first_lines(start: &[u8], delimiter: u8) -> impl Iterator<Item = Self> {
        let mut reader = reader(start, delimiter);
        let mut record = csv::ByteRecord::new();
        (0..LINES_SEARCHED).map_while(move |line| {
            if !reader.read_byte_record(&mut record).ok()? {
                return None;
            }
            let mut names: Vec<String> =
                record.iter().map(|cell| String::from_utf8_lossy(cell).trim().into()).collect();
            while names.pop_if(|name| name.is_empty()).is_some() {}
            Some(Self { delimiter, names, end: reader.position().byte() as usize, line })
        })
    }

    /// The columns that have a role.
    pub fn columns(&self, options: &Options) -> Result<Columns, String> {
        let mut columns = Columns::default();
        if options.content == Content::Catalogue {
            columns[Role::Item as usize] = self.column_of(Role::Item, options)?;
            return self.check_is_no_log(options).map(|()| columns);
        }
        for role in Role::ALL {
            columns[role as usize] = self.column_of(role, options)?;
        }
        match (columns[Role::Event as usize], &options.event) {
            (None, None) => Err("it has no event column; name the event with \
                --event NAME, or the column with --column event=HEADER"
                .into()),
            (Some(_), Some(_)) => Err("it has an event column, so leave out --event".into()),
            _ => Ok(columns),
        }
    }

    /// Read as a catalogue, a log would make an item of every target, search phrases included.
    fn check_is_no_log(&self, options: &Options) -> Result<(), String> {
        let has = |role| !self.candidates(role, options).is_empty();
        if has(Role::User) && has(Role::Event) && options.columns.is_empty() {
            return Err(
                "it has a user and an event column, so import it with --input. If it is a \
                        catalogue, name its ids with --column item=HEADER"
                    .into(),
            );
        }
        Ok(())
    }

    /// The columns that have a name and no role.
    pub fn property_columns(&self, with_roles: &Columns) -> Result<Vec<usize>, String> {
        let mut columns = self.matching(|name| !name.is_empty());
        columns.retain(|&column| !with_roles.contains(&Some(column)));
        let mut seen = HashSet::default();
        match columns.iter().map(|&column| &self.names[column]).find(|&name| !seen.insert(name)) {
            Some(twice) => Err(format!("two columns are named {}; rename one", quoted(twice))),
            None => Ok(columns),
        }
    }

    fn column_of(&self, role: Role, options: &Options) -> Result<Option<usize>, String> {
        let name = role.name();
        let is_needed = required(options.content).contains(&role)
            || options.columns.iter().any(|(named, _)| *named == role);
        match self.candidates(role, options)[..] {
            [column] => Ok(Some(column)),
            [] if is_needed => {
                let (usual, otherwise) = match (options.content, role) {
                    (Content::Events, Role::User) => (EVENT_HEADER, ". A catalogue needs --items"),
                    (Content::Events, _) => (EVENT_HEADER, ""),
                    (Content::Catalogue, _) => ("item,title,categories", ""),
                };
                Err(format!(
                    "no {name} column is among {}; start the file with a header such as {usual}, \
                     or name the column with --column {name}=HEADER{otherwise}",
                    quoted_list(self.names.iter().take(20))
                ))
            }
            [] => Ok(None),
            ref several => Err(format!(
                "the {name} column could be any of {}; choose with --column {name}=HEADER",
                quoted_list(several.iter().map(|&column| &self.names[column]))
            )),
        }
    }

    /// The columns that could have this role: those that `--column` names, or else those named for
    /// it, or else those with a synonym.
    fn candidates(&self, role: Role, options: &Options) -> Vec<usize> {
        let is_named = |name: &str, chosen: &str| name.eq_ignore_ascii_case(chosen.trim());
        if let Some((_, chosen)) = options.columns.iter().rfind(|(named, _)| *named == role) {
            return self.matching(|name| is_named(name, chosen));
        }
        if role == Role::Id {
            return Vec::new();
        }
        let is_free =
            |name: &str| !options.columns.iter().any(|(_, chosen)| is_named(name, chosen));
        let exact = self.matching(|name| is_free(name) && normalised(name) == role.name());
        if !exact.is_empty() || (role == Role::Event && options.event.is_some()) {
            return exact;
        }
        let synonyms: Vec<_> = role.synonyms(options.content).split_whitespace().collect();
        self.matching(|name| is_free(name) && synonyms.contains(&normalised(name).as_str()))
    }

    fn matching(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.names.len()).filter(|&column| is_wanted(&self.names[column])).collect()
    }
}
