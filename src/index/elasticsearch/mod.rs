//! The index that lives in Elasticsearch or OpenSearch.

mod admin;
mod client;
mod connection;
mod document;
mod error;
mod nodes;
mod search;

use async_trait::async_trait;
pub use client::Cluster;
pub use connection::Connection;
use elasticsearch::http::Method;
pub use error::Error;
use serde::Deserialize;
use serde_json::json;

use self::client::{Patience, Request};
use super::{Hit, Index};
use crate::model::{Document, ItemId};
use crate::query::Plan;

const DOCUMENTS_PER_READ: usize = 500;

/// The shape of a model's documents, which the mapping spells out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub signals: usize,
    pub ranks: usize,
    /// Properties that get a numeric field, because many queries ask for their dates. Conditions
    /// on other properties' dates work too, more slowly.
    pub date_properties: Vec<String>,
}

/// One physical index of a cluster.
pub struct Elasticsearch {
    cluster: Cluster,
    name: String,
    layout: Layout,
}

impl Elasticsearch {
    /// A handle to the index of this name, which need not exist yet.
    pub fn new(cluster: Cluster, name: String, layout: Layout) -> Self {
        Self { cluster, name, layout }
    }
}

#[async_trait]
impl Index for Elasticsearch {
    async fn search(&self, plan: &Plan) -> Result<Vec<Hit>, Error> {
        let Some(body) = search::body(plan, &self.layout) else { return Ok(Vec::new()) };
        let path = format!("{}/_search?{}", self.name, search::PARAMETERS);
        let reply: search::Reply =
            self.cluster.send(Request::json(Method::Post, &path, &body), Patience::Query).await?;
        reply.hits(plan, &self.layout)
    }

    async fn documents(&self, ids: &[ItemId]) -> Result<Vec<Option<Document>>, Error> {
        #[derive(Deserialize)]
        struct Reply {
            docs: Vec<Found>,
        }
        #[derive(Deserialize)]
        struct Found {
            #[serde(rename = "_source")]
            source: Option<document::Source>,
            error: Option<serde_json::Value>,
        }
        let path = format!("{}/_mget?_source_includes=id,item,signals", self.name);
        // A query asks for one document.
        let patience = if ids.len() > 1 { Patience::Following } else { Patience::Query };
        let mut documents = Vec::with_capacity(ids.len());
        for ids in ids.chunks(DOCUMENTS_PER_READ) {
            let body = json!({"ids": ids.iter().map(|id| document::key(id)).collect::<Vec<_>>()});
            let reply: Reply =
                self.cluster.send(Request::json(Method::Post, &path, &body), patience).await?;
            if reply.docs.len() != ids.len() {
                return Err(Error::Incomplete("a read leaves out some documents".into()));
            }
            for found in reply.docs {
                if let Some(error) = found.error {
                    return Err(Error::Incomplete(error::reason(&error)));
                }
                documents.push(found.source.map(|source| source.into_document(&self.layout)));
            }
        }
        Ok(documents)
    }

    async fn replace(&self, documents: Vec<Document>, version: i64) -> Result<(), Error> {
        self.write(documents.into_iter(), version, Patience::Following, |_| ()).await?;
        self.refresh(Patience::Following).await
    }
}
