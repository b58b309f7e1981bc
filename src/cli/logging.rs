//! The log, which goes to standard error.

use std::fmt;
use std::io::{self, IsTerminal};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::server::REQUEST_LOG;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    /// A level and a message
    // A variable that is set to nothing counts as unset.
    #[value(alias = "")]
    #[default]
    Text,
    /// An object a line; servers also log each request, with an id
    Json,
}

struct LevelAndText;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for LevelAndText
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        if io::stderr().is_terminal() {
            // Erases the progress line, which is then drawn again below.
            write!(out, "\r\x1b[K")?;
        }
        write!(out, "[{}] ", event.metadata().level())?;
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}

/// Libraries log only warnings: at lower levels they quote URLs, which hold keys.
pub fn start(level: Level, format: LogFormat) {
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(io::stderr);
    let targets = Targets::new().with_target("urec", level).with_default(Level::WARN);
    let (lines, targets) = match format {
        LogFormat::Text => (
            lines.event_format(LevelAndText).boxed(),
            targets.with_target(REQUEST_LOG, LevelFilter::OFF),
        ),
        LogFormat::Json => {
            std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
            let lines = lines.json().flatten_event(true).with_span_list(false);
            (lines.with_target(false).boxed(), targets)
        }
    };
    tracing_subscriber::registry().with(lines).with(targets).init();
}
