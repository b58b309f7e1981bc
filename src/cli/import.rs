//! `import`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};

use super::Context;
use super::context::{AppChoice, SparkArguments, StreamChoice};
use super::output::say;
use crate::base::progress::Progress;
use crate::base::text::{counted, quoted};
use crate::base::time::Time;
use crate::event::{Event, is_property_event};
use crate::import::predictionio::{self, Login, Migration, Only};
use crate::import::{self, Content, Input, Options, Report, Role, Skipped, TimeFormat};
use crate::store::Imported;

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true).multiple(true))]
#[command(mut_group("AppChoice", |group| group.required(false)))]
pub struct Import {
    #[command(flatten)]
    stream: StreamChoice,
    /// Events: JSON lines, a CSV with user,event,item and perhaps time, or an export's folder.
    /// It may be gzipped, and - is standard input
    #[arg(long, group = "source", requires = "AppChoice", value_name = "FILE")]
    input: Option<PathBuf>,
    /// A catalogue: a CSV with an item column and then properties, where a|b is a list
    #[arg(
        long,
        group = "source",
        requires = "AppChoice",
        conflicts_with = "input",
        value_name = "FILE"
    )]
    items: Option<PathBuf>,
    /// The name of every event, for a CSV with no event column
    #[arg(long, conflicts_with = "items", value_name = "NAME", value_parser = event_name)]
    event: Option<String>,
    /// Which header is the user, event, item, time or id column, as in --column time=bought_at
    #[arg(long, value_name = "ROLE=HEADER", value_parser = column)]
    column: Vec<(Role, String)>,
    /// How a CSV writes its times: seconds, millis, or a strftime layout such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<TimeFormat>,
    /// Import the good lines and list the bad ones, instead of stopping at the first
    #[arg(long)]
    skip_bad_lines: bool,
    /// Import content that the app has imported before
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    spark: SparkArguments,
    #[command(flatten)]
    predictionio: FromPredictionIo,
}

#[derive(Args)]
#[command(next_help_heading = "Copying from PredictionIO")]
struct FromPredictionIo {
    /// Copy the apps, keys, channels and events in its PostgreSQL database, or one app's. A later
    /// run brings what is new
    #[arg(long, group = "source", value_name = "URL")]
    #[arg(conflicts_with_all = ["input", "items", "channel", "event", "column", "time_format"])]
    from_predictionio: Option<String>,
    /// The zone that it ran in, such as Europe/Berlin [default: UTC, if that is the database's]
    #[arg(long, conflicts_with_all = ["input", "items"], value_name = "ZONE")]
    time_zone: Option<String>,
    /// What the names of its tables of apps, keys and channels start with
    #[arg(
        long,
        env = "PIO_STORAGE_REPOSITORIES_METADATA_NAME",
        default_value = "pio_meta",
        value_name = "NAME"
    )]
    metadata_prefix: String,
    /// What the names of its tables of events start with
    #[arg(
        long,
        env = "PIO_STORAGE_REPOSITORIES_EVENTDATA_NAME",
        default_value = "pio_event",
        value_name = "NAME"
    )]
    event_prefix: String,
}

fn event_name(name: &str) -> Result<String, String> {
    if is_property_event(name) {
        return Err("import properties with --items".into());
    }
    let example = Event::usage("user", name, "item", Time::utc(0));
    example.validate().map(|()| name.into()).map_err(|invalid| invalid.problem)
}

fn column(text: &str) -> Result<(Role, String), String> {
    if let Some((name, header)) = text.split_once('=')
        && let Some(role) =
            Role::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(name))
    {
        return Ok((role, header.into()));
    }
    Err(format!("write ROLE=HEADER, where ROLE is one of {}", Role::ALL.map(Role::name).join(", ")))
}

impl Import {
    pub fn run(self, context: &Context) -> Result<()> {
        self.spark.ignore();
        let store = context.store()?;
        if let Some(url) = self.predictionio.from_predictionio {
            let AppChoice { app, appid } = self.stream.app;
            let setting = |name| std::env::var(format!("PIO_STORAGE_SOURCES_PGSQL_{name}")).ok();
            let options = predictionio::Options {
                url,
                login: Login { user: setting("USERNAME"), password: setting("PASSWORD") },
                metadata_prefix: self.predictionio.metadata_prefix,
                event_prefix: self.predictionio.event_prefix,
                time_zone: self.predictionio.time_zone,
                only: app.map(Only::Named).or(appid.map(Only::WithId)),
                skip_bad_rows: self.skip_bad_lines,
                again: self.again,
            };
            return migrate(&Migration::connect(&store, &options)?);
        }
        let stream = self.stream.find(&store)?;
        let (content, path) = match self.items {
            Some(path) => (Content::Catalogue, path),
            None => (Content::Events, self.input.unwrap_or_default()),
        };
        let input = if path == Path::new("-") {
            Input::Stream { name: "standard input".into(), bytes: Box::new(std::io::stdin()) }
        } else {
            Input::Path(path)
        };
        let options = Options {
            content,
            event: self.event,
            columns: self.column,
            time_format: self.time_format.unwrap_or_default(),
            skip_bad_lines: self.skip_bad_lines,
            again: self.again,
        };
        let report = import::import(&store, stream, input, &options, &Progress::on_terminal())?;
        print(&report, content)
    }
}

fn migrate(migration: &Migration<'_>) -> Result<()> {
    let apps = migration.copy_apps()?;
    if apps.is_empty() {
        say!("PredictionIO has no apps.")?;
    }
    for app in &apps {
        say!("App {}:", quoted(&app.name))?;
        app.remarks.iter().try_for_each(|remark| say!("{remark}"))?;
        for table in &app.tables {
            if let Some(channel) = &table.channel {
                say!("App {}, channel {}:", quoted(&app.name), quoted(channel))?;
            }
            let (imported, skipped) = migration.copy_events(table, &Progress::on_terminal())?;
            print_counts(imported, &skipped, "event")?;
        }
    }
    Ok(())
}

fn print(report: &Report, content: Content) -> Result<()> {
    let Some(imported) = report.imported else {
        return say!(
            "Skipped: the app has imported this content already. Pass --again to import it once more."
        );
    };
    if report.known_files > 0 {
        say!("Skipped {} that the app has imported already.", counted(report.known_files, "file"))?;
    }
    if let Some(columns) = &report.columns {
        say!("Columns: {columns}.")?;
    }
    print_counts(
        imported,
        &report.skipped,
        if content == Content::Events { "event" } else { "item" },
    )
}

fn print_counts(imported: Imported, skipped: &Skipped, noun: &str) -> Result<()> {
    skipped.listed.iter().try_for_each(|line| say!("Skipped {line}"))?;
    match (skipped.count, skipped.listed.len()) {
        (0, _) => {}
        (count, listed) if count > listed => {
            say!("Skipped {}; the first {listed} are above.", counted(count, "bad line"))?
        }
        (count, _) => say!("Skipped {}.", counted(count, "bad line"))?,
    }
    if imported.repeats > 0 {
        say!("Left out {} whose eventId was stored already.", counted(imported.repeats, "event"))?;
    }
    say!("Imported {}.", counted(imported.events, noun))
}
