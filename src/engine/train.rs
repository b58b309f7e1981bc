//! Training: DataSource, Preparator, Algorithm, and then publishing.

use super::summary::Summary;
use super::{Backend, Error, block_on, publish};
use crate::algorithm::job::Local;
use crate::algorithm::{Corpus, Trained};
use crate::base::progress::Progress;
use crate::base::text::{nearest, quoted, quoted_list};
use crate::base::time::now;
use crate::config::{RecsModel, Settings};
use crate::data_source::{self, Selection, TrainingData};
use crate::preparator;
use crate::spark::{Launcher, Session};
use crate::store::{App, EngineId, Manifest, Training};

/// How to run a training.
#[derive(Clone, Default)]
pub struct TrainOptions {
    /// Shown in the list of trainings.
    pub label: String,
    /// Look at the data, and publish nothing.
    pub stop_after: Option<StopAfter>,
    /// Where the work on each item is done; `None` is this machine.
    pub spark: Option<Launcher>,
}

/// The last stage of a training that only looks at the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopAfter {
    Read,
    Prepare,
}

/// Trains the engine and makes the new model the serving one.
///
/// It waits for any other training of the engine. If it fails or is killed, the old model serves on.
pub fn train(
    backend: &Backend,
    settings: &Settings,
    options: &TrainOptions,
    progress: &Progress,
) -> Result<Summary, Error> {
    let store = &backend.store;
    let app = store.app(&settings.app)?;
    let mut summary = Summary::start(settings);
    if options.spark.is_none() && !settings.spark_conf.is_empty() {
        let warning =
            "sparkConf has no effect without `-- --master URL`: training runs on this machine";
        summary.warnings.push(warning.into());
    }
    if let Some(stage) = options.stop_after {
        let data = read(backend, &app, settings, &mut summary, progress)?;
        if stage == StopAfter::Prepare {
            prepare(&data, settings, &mut summary, progress);
        }
        return Ok(summary);
    }

    let engine = EngineId::from(settings);
    let _lock = store.lock_engine(&engine)?;
    // What a killed training left may be in the way, on a disk that is nearly full.
    store.remove_retired_models()?;
    let training = store.begin_training(&app, &engine, &options.label)?;
    let record = |error: &Error| {
        if let Err(unrecorded) = store.fail_training(&training.id, &error.to_string()) {
            tracing::warn!("The failure could not be recorded: {unrecorded}");
        }
    };
    if let Some(cluster) = &backend.cluster {
        block_on(cluster.check_version()).map_err(Error::from).inspect_err(record)?;
    }
    let outcome =
        train_and_publish(backend, &app, &training, settings, options, &mut summary, progress)
            .inspect_err(record);
    publish::tidy_up(backend, &engine, &mut summary.warnings);
    outcome.map(|()| summary)
}

fn train_and_publish(
    backend: &Backend,
    app: &App,
    training: &Training,
    settings: &Settings,
    options: &TrainOptions,
    summary: &mut Summary,
    progress: &Progress,
) -> Result<(), Error> {
    summary.restart_clock();
    let finds_correlators = settings.recs_model != RecsModel::Backfill;
    let spark = options.spark.as_ref().filter(|_| finds_correlators);
    let session = spark.map(|launcher| Session::start(launcher, settings)).transpose()?;
    let data = read(backend, app, settings, summary, progress)?;
    let corpus = Corpus::new(&data, settings, now());
    let Trained { model, blend, learning } = if finds_correlators {
        learn(corpus, &prepare(&data, settings, summary, progress), session, progress)?
    } else {
        corpus.rerank(correlators_to_keep(backend, settings, summary)?)
    };
    summary.describe_model(&model, settings);
    summary.describe_quality(&model.companion, settings);
    if let Some(learning) = learning {
        summary.describe_learning(learning, settings);
    }
    summary.finish_stage("learn");

    progress.stage("Writing the model");
    // Freeing the data takes a while, and so does waiting for the disk.
    let (written, ()) =
        rayon::join(|| backend.store.write_model(&training.id, &model), || drop(data));
    written?;
    if let Some(cluster) = &backend.cluster {
        publish::index_in_cluster(&backend.store, cluster, training, settings, &model, progress)?;
    }
    summary.model = Some(training.id.to_string());
    summary.finish_stage("publish");
    Ok(backend.store.publish(training, &Manifest { settings: settings.clone(), blend }, summary)?)
}

fn read(
    backend: &Backend,
    app: &App,
    settings: &Settings,
    summary: &mut Summary,
    progress: &Progress,
) -> Result<TrainingData, Error> {
    let mut data =
        data_source::read(&backend.store, app.stream, Selection::of(settings, now()), progress)?;
    // Rankings alone can do without the primary event, as long as there is a catalogue to rank.
    let has_catalogue = || data.listings.iter().any(|listing| listing.properties().is_some());
    let has_primary = data.log.primary_events().next().is_some();
    if !(has_primary || settings.recs_model == RecsModel::Backfill && has_catalogue()) {
        return Err(no_primary_events(&data, settings));
    }
    summary.describe_texts(&data, settings);
    preparator::describe(&mut data, &[settings]);
    if settings.duplicates.is_some() {
        summary.describe_duplicates(&data);
    }
    summary.describe_data(&data, settings);
    summary.finish_stage("read");
    Ok(data)
}

fn prepare(
    data: &TrainingData,
    settings: &Settings,
    summary: &mut Summary,
    progress: &Progress,
) -> preparator::Prepared {
    progress.stage("Preparing matrices");
    let prepared = preparator::prepare(&data.log, data.dictionary.len(), settings);
    summary.describe_prepared(data, &prepared, settings);
    summary.finish_stage("prepare");
    prepared
}

fn learn(
    corpus: Corpus<'_>,
    prepared: &preparator::Prepared,
    session: Option<Session>,
    progress: &Progress,
) -> Result<Trained, Error> {
    let Some(mut session) = session else {
        let Ok(trained) = corpus.train(prepared, &mut Local, progress);
        return Ok(trained);
    };
    let trained = corpus.train(prepared, &mut session, progress)?;
    session.finish();
    Ok(trained)
}

fn no_primary_events(data: &TrainingData, settings: &Settings) -> Error {
    let (event, unread) = (settings.primary().name.clone(), &data.unread);
    let others = || unread.unnamed.keys().map(String::as_str);
    let advice = if unread.outside_window > 0 {
        "older events lie outside the datasource's eventWindow; lengthen it, or import newer events"
            .into()
    } else if unread.not_user_to_item > 0 {
        "only events with entityType \"user\" and targetEntityType \"item\" count; send them so"
            .into()
    } else if let Some(meant) = nearest(&event, others()) {
        let (found, meant) = (quoted_list(others().take(10)), quoted(meant));
        format!(
            "it has {found}. Import some, or put the event to predict, such as {meant}, first \
             in engine.json"
        )
    } else {
        "add some with `urec import` or through the event server, then train again".into()
    };
    Error::NoPrimaryEvents { app: settings.app.clone(), event, advice }
}

fn correlators_to_keep(
    backend: &Backend,
    settings: &Settings,
    summary: &mut Summary,
) -> Result<Trained, Error> {
    let Some(Training { id, manifest: Some(manifest), .. }) =
        backend.store.serving(&settings.into())?
    else {
        summary.warnings.push(
            "there is no earlier model to keep correlators from, so every list is backfill".into(),
        );
        return Ok(Trained::untrained(settings));
    };
    let earlier = &manifest.settings;
    if !earlier.signal_names().eq(settings.signal_names())
        || earlier.weighting != settings.weighting
    {
        return Err(Error::CannotKeepCorrelators);
    }
    Ok(Trained { model: backend.store.read_model(&id)?, blend: manifest.blend, learning: None })
}
