//! Talking to a cluster: timeouts and retries.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use elasticsearch::http::Method;
use elasticsearch::http::headers::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use elasticsearch::http::transport::Transport;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::reason;
use super::nodes::Nodes;
use super::{Connection, Error};

/// A client of one cluster. Clones share their connections.
#[derive(Clone)]
pub struct Cluster {
    nodes: Arc<Nodes>,
    pub(super) shards: u32,
    pub(super) replicas: Option<u32>,
}

/// How long a caller can wait.
#[derive(Clone, Copy)]
pub(super) enum Patience {
    /// Someone is waiting for the reply.
    Query,
    /// Item changes, which can be a whole catalogue's. Their sender tries again by itself.
    Following,
    Publishing,
}

/// The pauses between the attempts at one request, each twice as long as the last.
pub(super) struct Backoff {
    pause: Duration,
    retries: Range<u32>,
    /// No attempt starts after this.
    deadline: Instant,
}

impl Patience {
    fn timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Query => 4,
            Self::Following => 60,
            Self::Publishing => 300,
        })
    }
}

impl Backoff {
    /// Waits before another attempt, or gives `error` back if there is to be none.
    pub async fn wait(&mut self, error: Error) -> Result<(), Error> {
        if self.retries.next().is_none() || Instant::now() + self.pause > self.deadline {
            return Err(error);
        }
        tokio::time::sleep(self.pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        self.pause *= 2;
        Ok(())
    }
}

/// A request that is safe to send twice.
pub(super) struct Request<'a> {
    pub method: Method,
    /// With its parameters. Only names that urec made go here.
    pub path: &'a str,
    pub content_type: &'static str,
    pub body: Option<Bytes>,
}

impl<'a> Request<'a> {
    pub fn bare(method: Method, path: &'a str) -> Self {
        Self { method, path, content_type: "application/json", body: None }
    }

    pub fn json(method: Method, path: &'a str, body: &Value) -> Self {
        let body = serde_json::to_vec(body).expect("JSON values can be written");
        Self { body: Some(body.into()), ..Self::bare(method, path) }
    }

    /// The status and the body of a node's answer.
    async fn exchange(&self, node: &Transport, timeout: Duration) -> Result<(u16, Bytes), Error> {
        // OpenSearch refuses the `compatible-with` types that the crate would send.
        let headers = HeaderMap::from_iter([
            (CONTENT_TYPE, HeaderValue::from_static(self.content_type)),
            (ACCEPT, HeaderValue::from_static("application/json")),
        ]);
        let (body, timeout) = (self.body.clone(), Some(timeout));
        let response =
            node.send(self.method, self.path, headers, None::<&()>, body, timeout).await?;
        Ok((response.status_code().as_u16(), response.bytes().await?))
    }
}

impl Cluster {
    /// Checks the settings. Nothing is sent yet.
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        Ok(Self {
            nodes: Nodes::new(connection.transports()?).into(),
            shards: connection.shards.unwrap_or(1),
            replicas: connection.replicas,
        })
    }

    pub(super) fn backoff(&self, patience: Patience) -> Backoff {
        let (pause, retries) = match patience {
            Patience::Query | Patience::Following => (10, 5),
            Patience::Publishing => (100, 8),
        };
        // A request that timed out is sent again only once, and only if there is another node.
        let timeouts = if self.nodes.transports.len() > 1 { 2 } else { 1 };
        Backoff {
            pause: Duration::from_millis(pause),
            retries: 0..retries,
            deadline: Instant::now() + timeouts * patience.timeout(),
        }
    }

    /// Sends a request, again after a passing failure, and reads a successful reply.
    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
        patience: Patience,
    ) -> Result<T, Error> {
        let mut backoff = self.backoff(patience);
        loop {
            match self.send_once(&request, patience).await {
                Err(error) if error.is_passing() => backoff.wait(error).await?,
                outcome => return outcome,
            }
        }
    }

    async fn send_once<T: DeserializeOwned>(
        &self,
        request: &Request<'_>,
        patience: Patience,
    ) -> Result<T, Error> {
        let node = self.nodes.pick();
        let answer = request.exchange(&self.nodes.transports[node], patience.timeout()).await;
        self.nodes.record(node, &answer);
        let (status, body) = answer?;
        if (200..300).contains(&status) {
            return serde_json::from_slice(&body)
                .map_err(|cause| Error::Incomplete(cause.to_string()));
        }
        let reason = match serde_json::from_slice::<Value>(&body) {
            Ok(reply) => reason(reply.get("error").unwrap_or(&reply)),
            Err(_) => String::from_utf8_lossy(&body).chars().take(200).collect(),
        };
        Err(if matches!(status, 401 | 403) {
            Error::Denied(status, reason)
        } else {
            Error::Refused { status, reason }
        })
    }
}
