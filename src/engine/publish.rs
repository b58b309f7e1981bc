//! Changing which model serves, and keeping Elasticsearch in step with the manifests.

use std::path::Path;

use super::{Backend, Error, block_on};
use crate::base::progress::Progress;
use crate::config::Settings;
use crate::index::elasticsearch::{Cluster, Elasticsearch, Layout};
use crate::model::Model;
use crate::store::{self, EngineId, RemoteIndex, Store, Training, TrainingState};

/// The cluster's index of this name, for a model with these settings.
pub fn remote(cluster: &Cluster, name: &str, settings: &Settings) -> Elasticsearch {
    let layout = Layout {
        signals: settings.signal_count(),
        ranks: settings.rank_count(),
        date_properties: settings.date_properties().map(String::from).collect(),
    };
    Elasticsearch::new(cluster.clone(), name.into(), layout)
}

/// Puts a model in a new index of its own.
pub fn index_in_cluster(
    store: &Store,
    cluster: &Cluster,
    training: &Training,
    settings: &Settings,
    model: &Model,
    progress: &Progress,
) -> Result<(), Error> {
    let name = format!("{}-{}", Cluster::alias_name(&settings.index_name), training.id);
    let mut index = RemoteIndex { name, is_ready: false };
    store.set_remote_index(&training.id, Some(&index))?;
    block_on(remote(cluster, &index.name, settings).create(model, progress))?;
    index.is_ready = true;
    Ok(store.set_remote_index(&training.id, Some(&index))?)
}

/// Points the engine's alias at its serving model. Returns a warning if the name is someone else's.
fn move_alias(backend: &Backend, engine: &EngineId) -> Result<Option<String>, Error> {
    let trainings = backend.store.trainings(engine)?;
    let serving = trainings.iter().find(|training| training.state == TrainingState::Serving);
    let (Some(cluster), Some(index)) =
        (&backend.cluster, serving.and_then(|t| t.remote_index.as_ref()))
    else {
        return Ok(None);
    };
    let alias = Cluster::alias_name(&engine.index_name);
    let is_own = |name: &str| {
        trainings.iter().filter_map(|t| t.remote_index.as_ref()).any(|own| own.name == name)
    };
    let moved = block_on(cluster.move_alias(&alias, &index.name, is_own))?;
    Ok((!moved).then(|| {
        format!(
            "the name {alias} belongs to an index that this engine did not create, so the alias \
             was left alone; queries do not need it. Another indexName gives the engine its own"
        )
    }))
}

/// Removes the models and indexes of trainings that failed or were retired. An index that a server
/// still queries, because it lags behind or was told to, stays until a later clean-up.
pub fn clean_up(backend: &Backend) -> Result<(), Error> {
    let store = &backend.store;
    store.remove_retired_models()?;
    let Some(cluster) = &backend.cluster else { return Ok(()) };
    let is_deleted = |app: &str| matches!(store.app(app), Err(store::Error::NoSuchApp(_)));
    for state in [TrainingState::Failed, TrainingState::Retired] {
        for training in store.trainings_in(state)? {
            if let Some(index) = &training.remote_index
                && (!store.is_model_held(&training.id)? || is_deleted(&training.engine.app))
            {
                block_on(cluster.delete_index(&index.name))?;
                store.set_remote_index(&training.id, None)?;
            }
        }
    }
    Ok(())
}

/// What follows a training. Its outcome is settled, so a failure here is only a warning, and the
/// next training tries again.
pub fn tidy_up(backend: &Backend, engine: &EngineId, warnings: &mut Vec<String>) {
    match move_alias(backend, engine) {
        Ok(warning) => warnings.extend(warning),
        Err(error) => warnings.push(format!("the alias was not moved: {error}")),
    }
    if let Err(error) = clean_up(backend) {
        warnings.push(format!("old models were not removed: {error}"));
    }
}

/// Serves the kept model with this id or, by default, the one before the serving one.
pub fn rollback(backend: &Backend, engine: &EngineId, to: Option<&str>) -> Result<Training, Error> {
    let store = &backend.store;
    let _lock = store.lock_engine(engine)?;
    let mut models = store.trainings(engine)?.into_iter().filter(Training::has_model).peekable();
    models.peek().ok_or_else(|| Error::NotTrained(engine.clone()))?;
    let target = match to {
        Some(id) => models
            .find(|model| model.id.as_str() == id)
            .ok_or_else(|| Error::NoSuchModel(id.into()))?,
        None => models
            .skip_while(|model| model.state != TrainingState::Serving)
            .nth(1)
            .ok_or(Error::NoEarlierModel)?,
    };
    ensure_indexed(backend, &target, &Progress::hidden())?;
    store.serve(&target)?;
    warn(move_alias(backend, engine)?);
    Ok(target)
}

/// Replaces all data with a backup's, and puts its models in Elasticsearch if that is in use.
pub fn restore(backend: &Backend, folder: &Path, progress: &Progress) -> Result<(), Error> {
    progress.stage("Restoring");
    backend.store.restore(folder)?;
    for training in backend.store.trainings_in(TrainingState::Serving)? {
        let _lock = backend.store.lock_engine(&training.engine)?;
        ensure_indexed(backend, &training, progress)?;
        warn(move_alias(backend, &training.engine)?);
    }
    Ok(())
}

fn ensure_indexed(
    backend: &Backend,
    training: &Training,
    progress: &Progress,
) -> Result<(), Error> {
    let is_indexed = training.remote_index.as_ref().is_some_and(|index| index.is_ready);
    let (Some(cluster), Some(manifest), false) = (&backend.cluster, &training.manifest, is_indexed)
    else {
        return Ok(());
    };
    let model = backend.store.read_model(&training.id)?;
    index_in_cluster(&backend.store, cluster, training, &manifest.settings, &model, progress)
}

fn warn(warning: Option<String>) {
    if let Some(warning) = warning {
        tracing::warn!("{warning}");
    }
}
