//! What a training tells its user. Each stage adds its part, and `display.rs` prints the whole.

mod display;
mod events;
mod model;
mod texts;

use std::time::Instant;

use serde::Serialize;

use crate::algorithm::Validation;
use crate::config::Settings;

/// The account of one training.
///
/// It displays as `urec train` prints it, with a table of the events. It serializes as
/// `urec models --json` shows it, with the same figures.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The new model's id; `None` if the training was told to stop early.
    pub model: Option<String>,
    /// The number of items in the model.
    pub items: usize,
    indicators: Vec<IndicatorSummary>,
    methods: Vec<MethodSummary>,
    /// `None` unless the weights were learned.
    hold_out: Option<Validation>,
    /// What was left out, and why.
    pub dropped: Vec<String>,
    /// What is worth knowing, and needs no action.
    pub notes: Vec<String>,
    /// What is likely wrong with the data or with engine.json.
    pub warnings: Vec<String>,
    /// Each stage's name and seconds.
    stages: Vec<(&'static str, f64)>,
    #[serde(skip)]
    stage_started: Instant,
}

/// What was read of one indicator, and what came of it.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct IndicatorSummary {
    name: String,
    events: usize,
    users: usize,
    /// Distinct targets.
    items: usize,
    correlators: usize,
    /// Its part of the scores on the hold-out.
    share: Option<f64>,
}

/// What came of a further algorithm's signal.
#[derive(Clone, Debug, Default, Serialize)]
struct MethodSummary {
    name: String,
    correlators: usize,
    /// Its part of the scores on the hold-out.
    share: Option<f64>,
}

impl Summary {
    pub(super) fn start(settings: &Settings) -> Self {
        let named = |name: &str| IndicatorSummary { name: name.into(), ..Default::default() };
        Self {
            model: None,
            items: 0,
            indicators: settings.indicator_names().map(named).collect(),
            methods: settings
                .methods
                .iter()
                .map(|method| MethodSummary { name: method.name.clone(), ..Default::default() })
                .collect(),
            hold_out: None,
            dropped: Vec::new(),
            notes: Vec::new(),
            warnings: settings.notes.clone(),
            stages: Vec::new(),
            stage_started: Instant::now(),
        }
    }

    pub(super) fn restart_clock(&mut self) {
        self.stage_started = Instant::now();
    }

    pub(super) fn finish_stage(&mut self, name: &'static str) {
        self.stages.push((name, self.stage_started.elapsed().as_secs_f64()));
        self.restart_clock();
    }
}
