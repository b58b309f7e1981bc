//! A server process on a free loopback port.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::{ACCESS_KEY, Urec, items};

/// Killed when dropped.
pub struct Server {
    pub child: Child,
    /// Such as `http://127.0.0.1:40000`; empty if the process has no such server.
    pub events_url: String,
    pub queries_url: String,
    pub client: Client,
}

impl Urec {
    /// Runs `eventserver`, `deploy` or `serve` with exactly these arguments, until it is ready.
    pub fn start(&self, args: &[&str]) -> Server {
        let mut child =
            self.command(args).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let client = Client::builder().no_proxy().build().unwrap();
        let mut server =
            Server { child, events_url: String::new(), queries_url: String::new(), client };
        let mut url_after = |marker: &str| {
            let line = lines.find(|line| line.contains(marker)).expect("the server starts");
            line.rsplit(' ').next().unwrap().to_owned()
        };
        if args[0] != "deploy" {
            server.events_url = url_after("Event server is ready");
        }
        if args[0] != "eventserver" {
            server.queries_url = url_after("Engine API is live");
        }
        std::thread::spawn(move || lines.for_each(drop));
        server
    }

    pub fn event_server(&self) -> Server {
        self.start(&["eventserver", "--port", "0"])
    }

    pub fn deploy(&self) -> Server {
        self.start(&["deploy", "--port", "0"])
    }

    pub fn serve(&self) -> Server {
        self.start(&["serve", "--port", "0", "--event-port", "0"])
    }
}

impl Server {
    /// The status and the body, which is a JSON string if it is not JSON.
    pub fn send(request: RequestBuilder) -> (u16, Value) {
        let response = request.send().unwrap();
        let (status, text) = (response.status().as_u16(), response.text().unwrap());
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    pub fn query(&self, body: impl ToString) -> (u16, Value) {
        Self::send(
            self.client.post(format!("{}/queries.json", self.queries_url)).body(body.to_string()),
        )
    }

    /// The ids that a query returns.
    #[track_caller]
    pub fn recommend(&self, query: Value) -> Vec<String> {
        let (status, reply) = self.query(query);
        assert_eq!(status, 200, "{reply}");
        items(&reply)
    }

    /// Sends an event that must be accepted, and returns its id.
    #[track_caller]
    pub fn post_event(&self, event: &Value) -> String {
        let url = format!("{}/events.json?accessKey={ACCESS_KEY}", self.events_url);
        let (status, reply) = Self::send(self.client.post(url).json(event));
        assert_eq!(status, 201, "{reply}");
        reply["eventId"].as_str().unwrap().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
