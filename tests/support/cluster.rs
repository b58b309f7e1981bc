//! Direct requests to the cluster of the ignored tests.

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::{Server, elasticsearch_url};

pub fn request(method: Method, path: &str) -> RequestBuilder {
    let url = format!("{}/{}", elasticsearch_url(), path.trim_start_matches('/'));
    Client::builder().no_proxy().build().unwrap().request(method, url)
}

/// The reply to a request that must succeed.
#[track_caller]
pub fn ok(request: RequestBuilder) -> Value {
    let (status, reply) = Server::send(request);
    assert_eq!(status, 200, "{reply}");
    reply
}

/// The sorted names of the indexes that a name, an alias or a pattern stands for.
#[track_caller]
pub fn indexes(pattern: &str) -> Vec<String> {
    let reply = ok(request(Method::GET, &format!("{pattern}/_alias?ignore_unavailable=true")));
    let mut names: Vec<_> = reply.as_object().unwrap().keys().cloned().collect();
    names.sort();
    names
}

/// Removes the indexes whose names start with this, when dropped.
pub struct OwnIndexes(pub String);

impl Drop for OwnIndexes {
    fn drop(&mut self) {
        // A second panic would abort the other tests.
        let _ = std::panic::catch_unwind(|| {
            for name in indexes(&format!("{}*", self.0)) {
                ok(request(Method::DELETE, &name));
            }
        });
    }
}
