//! Progress of long work.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// A handle that work reports to. Clones share one display, which is cleared with the last.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    /// Draws on standard error if that is a terminal.
    pub fn on_terminal() -> Self {
        let bar = ProgressBar::no_length();
        bar.enable_steady_tick(Duration::from_millis(100));
        let progress = Self(bar);
        progress.stage("Starting");
        progress
    }

    /// Draws nothing.
    pub fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    /// Begins a stage of unknown length.
    pub fn stage(&self, name: &'static str) {
        self.begin(name, "{spinner} {msg} ({elapsed})");
    }

    /// Begins a stage that counts what it has done, without knowing the total.
    pub fn counted_stage(&self, name: &'static str) {
        self.begin(name, "{spinner} {msg}: {human_pos} ({elapsed})");
    }

    /// Begins a stage of `steps` steps.
    pub fn measured_stage(&self, name: &'static str, steps: usize) {
        self.0.set_length(steps as u64);
        self.begin(name, "{spinner} {msg} [{bar:30}] {percent}% ({elapsed})");
    }

    /// Records steps of the current stage as done.
    pub fn advance(&self, steps: usize) {
        self.0.inc(steps as u64);
    }

    fn begin(&self, name: &'static str, template: &'static str) {
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        self.0.set_style(style.progress_chars("=> "));
        self.0.set_position(0);
        self.0.set_message(name);
    }
}
