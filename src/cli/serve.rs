//! The commands that run servers: `eventserver`, `deploy`, `undeploy` and `serve`.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::Args;

use super::Context;
use super::context::SparkArguments;
use super::data::duration_with_unit;
use super::output::pio;
use super::spark::SparkOptions;
use crate::base::time::now;
use crate::engine::{self, Deployment, Followers, Schedule, Trainer, block_on};
use crate::server::{EventService, Feedback, QueryService, Servers, stop_server};
use crate::store::{self, CommitQueue, EngineId, Store};

const LOOPBACK: &str = "127.0.0.1";
const EVENT_PORT: u16 = 7070;

#[derive(Args)]
pub struct QueryAddress {
    /// The address to listen on; 0.0.0.0 opens the server to other machines
    #[arg(long, default_value = LOOPBACK)]
    pub ip: String,
    /// The query server's port; 0 takes a free one
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
}

#[derive(Args)]
pub struct EventOptions {
    /// Count events for /stats.json
    #[arg(long)]
    stats: bool,
}

impl EventOptions {
    /// Adds the event server, and returns the line that announces it.
    fn add_to(
        &self,
        servers: &mut Servers,
        (ip, port): (&str, u16),
        store: &Arc<Store>,
        commits: Arc<CommitQueue>,
    ) -> Result<String> {
        let service = EventService::new(store.clone(), commits);
        let service = if self.stats { service.with_stats() } else { service };
        Ok(format!("Event server is ready at http://{}", servers.add_events(ip, port, service)?))
    }
}

/// A query server with nothing optional.
pub fn query_service(servers: &Servers, deployment: &Arc<Deployment>) -> Result<QueryService> {
    let admin_key = deployment.backend().store.admin_key()?;
    Ok(QueryService {
        deployment: deployment.clone(),
        admin_key,
        stop: servers.stop(),
        feedback: None,
        trainer: None,
        metrics: Default::default(),
    })
}

impl QueryAddress {
    /// Adds the query server, and returns the lines that announce it.
    fn add_to(&self, servers: &mut Servers, service: QueryService) -> Result<[String; 2]> {
        let address = servers.add_queries(&self.ip, self.port, service)?;
        Ok([
            format!("Engine is deployed and running. Engine API is live at http://{address}"),
            format!(
                "The console is on http://{address}/console (`urec accesskey admin` prints its key)"
            ),
        ])
    }
}

/// What a server runs to train.
pub fn training_command(context: &Context) -> Result<Command> {
    let mut command = context.own_command()?;
    command.args(["train", "--batch", "serve"]).stdin(Stdio::null());
    Ok(command)
}

/// A closed standard output is no reason for a server to stop.
pub fn run(servers: Servers, announcements: &[String]) -> Result<()> {
    Ok(servers.run(|| announcements.iter().for_each(|line| drop(pio!("{line}"))))?)
}

#[derive(Args)]
pub struct EventServer {
    /// The address to listen on; 0.0.0.0 opens the server to other machines
    #[arg(long, default_value = LOOPBACK)]
    ip: String,
    /// The port; 0 takes a free one
    #[arg(long, default_value_t = EVENT_PORT)]
    port: u16,
    #[command(flatten)]
    options: EventOptions,
}

impl EventServer {
    pub fn run(self, context: &Context) -> Result<()> {
        let (store, mut servers) = (Arc::new(context.store()?), Servers::default());
        let commits = Arc::new(CommitQueue::start(&store)?);
        let announcement =
            self.options.add_to(&mut servers, (&self.ip, self.port), &store, commits)?;
        run(servers, &[announcement])
    }
}

#[derive(Args)]
pub struct FeedbackOptions {
    /// Store each query and its reply as a `predict` event
    #[arg(long)]
    feedback: bool,
    /// With --feedback: a key of the app that gets those events [default: the engine's app]
    #[arg(long, allow_hyphen_values = true, value_name = "KEY")]
    accesskey: Option<String>,
}

impl FeedbackOptions {
    fn open(
        &self,
        deployment: &Deployment,
        commits: impl FnOnce() -> store::Result<Arc<CommitQueue>>,
    ) -> Result<Option<Feedback>> {
        let store = &deployment.backend().store;
        let stream = match &self.accesskey {
            _ if !self.feedback => return Ok(None),
            Some(key) => {
                let grant =
                    block_on(store.grant(key, None))?.filter(|grant| grant.allows("predict"));
                grant
                    .and_then(|grant| grant.stream)
                    .context("--accesskey is not a key that may send `predict` events")?
            }
            None => store.app(&deployment.engine().app)?.stream,
        };
        Ok(Some(Feedback { commits: commits()?, stream }))
    }
}

#[derive(Args)]
pub struct Deploy {
    #[command(flatten)]
    address: QueryAddress,
    /// Serve this model from `urec models`, and stay with it until /reload
    #[arg(long, value_name = "ID")]
    engine_instance_id: Option<String>,
    #[command(flatten)]
    feedback: FeedbackOptions,
    /// Feedback goes straight to the store, so these two have nothing to act on.
    #[arg(long, hide = true)]
    event_server_ip: Option<String>,
    #[arg(long, hide = true)]
    event_server_port: Option<u16>,
    #[arg(long, hide = true)]
    batch: Option<String>,
    #[command(flatten)]
    spark: SparkArguments,
}

impl Deploy {
    pub fn run(self, context: &Context) -> Result<()> {
        self.spark.ignore();
        let (engine, backend) = (EngineId::from(&context.settings()?), context.backend()?);
        let deployment = Arc::new(
            Deployment::new(backend, engine, self.engine_instance_id)
                .with_file(context.engine_file())?
                .open()?,
        );
        let (_followers, mut servers) = (Followers::start(&deployment), Servers::default());
        let feedback = self
            .feedback
            .open(&deployment, || CommitQueue::start(&deployment.backend().store).map(Arc::new))?;
        let commits = feedback.as_ref().map(|feedback| feedback.commits.clone());
        let service = QueryService { feedback, ..query_service(&servers, &deployment)? };
        let announcements = self.address.add_to(&mut servers, service)?;
        run(servers, &announcements).map(|()| commits.iter().for_each(|commits| commits.finish()))
    }
}

pub fn undeploy(context: &Context, QueryAddress { ip, port }: &QueryAddress) -> Result<()> {
    if !stop_server(&context.store()?, ip, *port)? {
        bail!("no query server of this UREC_HOME runs at {ip}:{port}; check --ip and --port");
    }
    pio!("Stopped the server at {ip}:{port}.")
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    address: QueryAddress,
    /// The event server's port; 0 takes a free one
    #[arg(long, default_value_t = EVENT_PORT)]
    event_port: u16,
    /// Train this often, such as 6h [default: only on POST /train, and at the start if there is no model]
    #[arg(long, value_name = "PERIOD", value_parser = duration_with_unit)]
    train_every: Option<Duration>,
    #[command(flatten)]
    events: EventOptions,
    #[command(flatten)]
    feedback: FeedbackOptions,
    #[command(flatten)]
    spark: SparkOptions,
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<()> {
        // A mistake in these shows now, and not at the first training.
        self.spark.launcher()?;
        let (engine, backend) = (EngineId::from(&context.settings()?), context.backend()?);
        let store = backend.store.clone();
        store.app(&engine.app)?;
        let launched = now();
        let deployment =
            Arc::new(Deployment::new(backend, engine, None).with_file(context.engine_file())?);
        // Events are taken even while there is no model to serve, and the followers keep trying.
        let needs_training = deployment.follow_manifest().is_err_and(|error| {
            matches!(
                error,
                engine::Error::NotTrained(_)
                    | engine::Error::NotInCluster(_)
                    | engine::Error::Store(_)
            )
        });
        let (_followers, mut servers) = (Followers::start(&deployment), Servers::default());
        let commits = Arc::new(CommitQueue::start(&store)?);
        let requests = engine::TrainingRequests::default();
        let feedback = self.feedback.open(&deployment, || Ok(commits.clone()))?;
        let service = QueryService {
            feedback,
            trainer: Some(requests.clone()),
            ..query_service(&servers, &deployment)?
        };
        let [queries, console] = self.address.add_to(&mut servers, service)?;
        let events = self.events.add_to(
            &mut servers,
            (&self.address.ip, self.event_port),
            &store,
            commits.clone(),
        )?;

        let mut command = training_command(context)?;
        self.spark.pass_to(&mut command);
        let mut schedule = Schedule::new(deployment, self.train_every)?;
        if needs_training {
            schedule.require_training_since(launched);
        }
        let _trainer = Trainer::start(command, requests, schedule);
        run(servers, &[events, queries, console]).map(|()| commits.finish())
    }
}
