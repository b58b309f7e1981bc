//! How a query server is doing: its readiness, its gauges and its front page.

use actix_web::web::Data;
use html_escape::encode_safe;

use super::QueryService;
use super::answers::Page;
use super::http::Outcome;
use super::metrics::{Metrics, Reading};
use super::monitoring::{Monitored, STORE, check_store, promptly};
use crate::base::time::{Time, now};
use crate::store::{Training, TrainingState};

impl Monitored for QueryService {
    fn metrics(&self) -> &Metrics {
        &self.metrics.all
    }

    async fn check_ready(&self) -> Outcome<()> {
        let check_index = async {
            let served = promptly(STORE, self.deployment.served()).await?;
            promptly("Elasticsearch", served.predictor.check_index()).await
        };
        tokio::try_join!(check_store(&self.deployment.backend().store), check_index).map(drop)
    }

    async fn readings(&self) -> Vec<Reading> {
        let (served, trainings) = tokio::join!(
            promptly(STORE, self.deployment.served()),
            promptly(STORE, self.deployment.trainings())
        );
        let trained = served.ok().and_then(|served| served.training.finished);
        vec![
            Reading {
                name: "urec_model_age_seconds",
                help: "The time since the training of the model that this server answers from",
                value: trained.map(|time| (now() - time) as f64 / 1000.0),
            },
            Reading {
                name: "urec_failed_trainings",
                help: "The engine's trainings that have failed since the last one that succeeded",
                value: trainings.ok().map(|trainings| failures_in_a_row(&trainings) as f64),
            },
        ]
    }
}

fn failures_in_a_row(newest_first: &[Training]) -> usize {
    let ended = newest_first.iter().filter(|training| training.state != TrainingState::Running);
    ended.take_while(|training| training.state == TrainingState::Failed).count()
}

pub async fn page(service: Data<QueryService>) -> Outcome<Page> {
    let engine = service.deployment.engine();
    let mut facts = vec![("App", engine.app.clone()), ("Engine", engine.index_name.clone())];
    match service.deployment.served().await {
        Ok(served) => {
            let index = service.deployment.backend().index_kind();
            facts.extend([("Model", served.training.id.to_string()), ("Index", index.into())]);
            facts.extend(
                served.training.finished.map(|time| ("Trained", Time::utc(time).to_string())),
            );
        }
        Err(error) => facts.push(("Model", error.to_string())),
    }
    let rows: String = facts
        .iter()
        .map(|(name, value)| format!("<dt>{name}</dt><dd>{}</dd>\n", encode_safe(value)))
        .collect();
    Page::of(format!(
        "<!doctype html>\n<html lang=\"en\">\n<title>urec</title>\n<h1>urec {}</h1>\n<dl>\n{rows}</dl>\n\
         <p>Send queries to <code>POST /queries.json</code>, or open the <a href=\"console\">console</a>.</p>\n</html>\n",
        env!("CARGO_PKG_VERSION")
    ))
}
