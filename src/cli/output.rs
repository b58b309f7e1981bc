//! A command's results, on standard output or in a folder, and its questions.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use tempfile::TempDir;

use crate::base::progress::Progress;

/// Prints a line of a command's result. Unlike `println!`, it returns an error.
macro_rules! say {
    ($($argument:tt)*) => {
        $crate::cli::output::print_line(format_args!($($argument)*))
    };
}

/// Prints a line as PredictionIO's console does, for the scripts that parse it.
macro_rules! pio {
    ($($argument:tt)*) => {
        $crate::cli::output::print_line(format_args!("[INFO] [Pio$] {}", format_args!($($argument)*)))
    };
}

pub(super) use {pio, say};

pub fn print_line(line: fmt::Arguments<'_>) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// Asks before destroying data, unless `--force` was given. Returns whether to go on.
#[derive(clap::Args)]
pub struct Confirmation {
    /// Do not ask first
    #[arg(long, short)]
    force: bool,
}

impl Confirmation {
    pub fn is_given(&self, consequence: impl fmt::Display) -> Result<bool> {
        if self.force {
            return Ok(true);
        }
        pio!("{consequence}")?;
        pio!("Enter 'YES' to proceed:")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if answer.trim() != "YES" {
            return pio!("Aborted.").map(|()| false);
        }
        Ok(true)
    }
}

/// Standard output for `-`, or else a folder as Spark writes it, which appears whole or not at all.
pub struct Parts {
    lines: BufWriter<Box<dyn Write + Send>>,
    folder: Option<(TempDir, PathBuf)>,
}

impl Parts {
    pub fn create(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self { lines: BufWriter::new(Box::new(io::stdout())), folder: None });
        }
        if path.exists() {
            bail!("{} exists already; remove it, or choose another --output", path.display());
        }
        let create = || -> io::Result<Self> {
            let absolute = std::path::absolute(path)?;
            let parent = absolute.parent().unwrap_or(&absolute);
            fs::create_dir_all(parent)?;
            let draft = tempfile::tempdir_in(parent)?;
            let part = File::create(draft.path().join("part-00000"))?;
            Ok(Self { lines: BufWriter::new(Box::new(part)), folder: Some((draft, path.into())) })
        };
        create().with_context(|| format!("cannot create {}", path.display()))
    }

    /// Hidden for standard output, whose lines often end up on the same terminal.
    pub fn progress(&self) -> Progress {
        if self.folder.is_some() { Progress::on_terminal() } else { Progress::hidden() }
    }

    pub fn write(&mut self, lines: &[u8]) -> Result<()> {
        self.lines.write_all(lines).context("cannot write the output")
    }

    pub fn finish(mut self) -> Result<()> {
        self.lines.flush().context("cannot write the output")?;
        let Some((draft, path)) = self.folder else { return Ok(()) };
        drop(self.lines);
        let finished = File::create(draft.path().join("_SUCCESS"))
            .and_then(|_| fs::rename(draft.path(), &path));
        finished.with_context(|| format!("cannot create {}", path.display()))
    }
}
