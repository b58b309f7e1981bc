//! Starting servers, replacing them, and stopping them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::dev::Server;
use actix_web::web::{self, Data};
use actix_web::{App, HttpServer};
use futures_util::future::{join_all, try_join_all};
use tokio::sync::Notify;

use super::http::no_such_route;
use super::observe::observe;
use super::route::{Api, mount};
use super::{EventService, QueryService};
use crate::base::text::with_causes;
use crate::store::{self, Lock, Store};

/// Longer than clients and load balancers keep an idle connection, so that they close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// How long requests under way get to finish.
const SHUTDOWN_SECONDS: u64 = 5;
const STOP_DEADLINE: Duration = Duration::from_secs(20);

/// Why a server could not be started or stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot listen on {address}: {cause}. Stop what runs there, or choose another with --ip and --port"
    )]
    Listen { address: String, cause: std::io::Error },
    #[error("the server at {address} did not stop: {cause}")]
    NotStopped { address: SocketAddr, cause: String },
    #[error("the server failed: {0}")]
    Failed(std::io::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// Asks the servers of one process to stop.
#[derive(Clone, Default)]
pub struct Stop(Arc<Notify>);

impl Stop {
    /// The servers finish the requests under way, and then [`Servers::run`] returns.
    pub fn request(&self) {
        self.0.notify_one();
    }
}

/// The servers of one process. Each listens from the moment it is added.
#[derive(Default)]
pub struct Servers {
    stop: Stop,
    events: Option<(TcpListener, EventService)>,
    queries: Option<(TcpListener, QueryService)>,
    /// Tells `undeploy` that this home's server has the address, until it has let go of it.
    presence: Option<Lock>,
}

fn resolve(host: &str, port: u16) -> Result<SocketAddr, Error> {
    let failed = |cause| Error::Listen { address: format!("{host}:{port}"), cause };
    let addresses = (host, port).to_socket_addrs().map_err(failed)?;
    addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| failed(std::io::ErrorKind::NotFound.into()))
}

fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bound =
        TcpListener::bind(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) =
        bound.map_err(|cause| Error::Listen { address: address.to_string(), cause })?;
    Ok((listener, address))
}

fn presence_name(address: SocketAddr) -> String {
    format!("server-{}-{}", address.ip(), address.port()).replace(':', "_")
}

impl Servers {
    /// What stops these servers.
    pub fn stop(&self) -> Stop {
        self.stop.clone()
    }

    /// Adds the event server, and returns its address.
    pub fn add_events(
        &mut self,
        host: &str,
        port: u16,
        service: EventService,
    ) -> Result<SocketAddr, Error> {
        let (listener, address) = listen(resolve(host, port)?)?;
        self.events = Some((listener, service));
        Ok(address)
    }

    /// Adds the query server, in place of this home's server at that address, and returns its address.
    pub fn add_queries(
        &mut self,
        host: &str,
        port: u16,
        service: QueryService,
    ) -> Result<SocketAddr, Error> {
        let store = &service.deployment.backend().store;
        if stop_server(store, host, port)? {
            tracing::info!("Stopped the server that was deployed here");
        }
        let (listener, address) = listen(resolve(host, port)?)?;
        self.presence = Some(store.home().lock(&presence_name(address), "the previous server")?);
        self.queries = Some((listener, service));
        Ok(address)
    }

    /// Serves until SIGTERM, SIGINT or [`Stop::request`]. `ready` runs once those are handled.
    pub fn run(self, ready: impl FnOnce()) -> Result<(), Error> {
        let Self { stop, events, queries, presence: _presence } = self;
        let serve = async {
            stop_on_signals(&stop)?;
            let events = events.map(|(listener, service)| start(listener, service));
            let queries = queries.map(|(listener, service)| start(listener, service));
            let servers = events.into_iter().chain(queries).collect::<std::io::Result<Vec<_>>>()?;
            let handles: Vec<_> = servers.iter().map(Server::handle).collect();
            actix_web::rt::spawn(async move {
                stop.0.notified().await;
                join_all(handles.iter().map(|handle| handle.stop(true))).await;
            });
            ready();
            try_join_all(servers).await
        };
        actix_web::rt::System::new().block_on(serve).map(drop).map_err(Error::Failed)
    }
}

fn start<S: Api>(listener: TcpListener, service: S) -> std::io::Result<Server> {
    let service = Data::new(service);
    let app = move || {
        let service = service.clone();
        App::new()
            .app_data(service.clone())
            .wrap_fn(move |request, routes| observe(service.clone(), request, routes))
            .configure(mount::<S>)
            .default_service(web::to(no_such_route))
    };
    let server = HttpServer::new(app)
        .keep_alive(KEEP_ALIVE)
        .tcp_nodelay(true)
        .shutdown_timeout(SHUTDOWN_SECONDS);
    Ok(server.disable_signals().listen(listener)?.run())
}

#[cfg(unix)]
fn stop_on_signals(stop: &Stop) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        actix_web::rt::spawn(async move { signals.recv().await.map(|()| stop.request()) });
    }
    Ok(())
}

#[cfg(not(unix))]
fn stop_on_signals(stop: &Stop) -> std::io::Result<()> {
    let stop = stop.clone();
    actix_web::rt::spawn(async move { tokio::signal::ctrl_c().await.map(|()| stop.request()) });
    Ok(())
}

/// Stops this home's query server at that address, and returns once it is gone. Returns false if
/// there is none: whatever else listens there is sent nothing, least of all the admin key.
pub fn stop_server(store: &Store, host: &str, port: u16) -> Result<bool, Error> {
    let wanted = resolve(host, port)?;
    let (loopback, any): (IpAddr, IpAddr) = match wanted {
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST.into(), Ipv4Addr::UNSPECIFIED.into()),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST.into(), Ipv6Addr::UNSPECIFIED.into()),
    };
    // A server on all interfaces overlaps with one on any single interface.
    let target = SocketAddr::new(if wanted.ip() == any { loopback } else { wanted.ip() }, port);
    for bound in [target, SocketAddr::new(any, port)] {
        let is_there = || store.home().try_lock(&presence_name(bound)).map(|lock| lock.is_none());
        if port == 0 || !is_there()? {
            continue;
        }
        let failed = |cause: String| Error::NotStopped { address: bound, cause };
        post_stop(target, &store.admin_key()?).map_err(|cause| failed(with_causes(&cause)))?;
        let deadline = Instant::now() + STOP_DEADLINE;
        while is_there()? {
            if Instant::now() > deadline {
                return Err(failed("it is still running".into()));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        return Ok(true);
    }
    Ok(false)
}

fn post_stop(address: SocketAddr, admin_key: &str) -> reqwest::Result<()> {
    let client = reqwest::blocking::Client::builder().no_proxy().timeout(STOP_DEADLINE).build()?;
    client
        .post(format!("http://{address}/stop"))
        .bearer_auth(admin_key)
        .send()?
        .error_for_status()
        .map(drop)
}
