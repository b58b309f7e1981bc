//! Creating, filling and removing indexes, and moving the alias.

use std::collections::BTreeMap;

use elasticsearch::http::Method;
use futures_util::{TryStreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::client::{Patience, Request};
use super::error::reason;
use super::{Cluster, Elasticsearch, Error, document};
use crate::base::progress::Progress;
use crate::model::{Code, Document, Model};

const BULK_BYTES: usize = 4 << 20;
const BULKS_AT_ONCE: usize = 3;
/// Leaves room for the prefix and the suffixes within Elasticsearch's 255 bytes.
const NAME_CHARACTERS: usize = 200;

impl Cluster {
    /// The alias that follows an engine's serving model. Characters that an index name cannot have,
    /// or that mean something in a URL, become dashes.
    pub fn alias_name(index_name: &str) -> String {
        let safe = |c: char| {
            if c.is_ascii_alphanumeric() || matches!(c, '_' | '.') {
                c.to_ascii_lowercase()
            } else {
                '-'
            }
        };
        format!("urec-{}", index_name.chars().take(NAME_CHARACTERS).map(safe).collect::<String>())
    }

    /// The server's name and version, if urec can work with it.
    pub async fn check_version(&self) -> Result<String, Error> {
        let about: Value = self.send(Request::bare(Method::Get, "/"), Patience::Query).await?;
        let Some(number) = about["version"]["number"].as_str() else {
            return Err(Error::Unsupported("not Elasticsearch".into()));
        };
        let (name, oldest) = match about["version"]["distribution"].as_str() {
            Some("opensearch") => ("OpenSearch", [2, 0]),
            _ => ("Elasticsearch", [7, 17]),
        };
        let version: Vec<u32> = number.split('.').map_while(|part| part.parse().ok()).collect();
        let server = format!("{name} {number}");
        if version[..] >= oldest[..] { Ok(server) } else { Err(Error::Unsupported(server)) }
    }

    /// Removes an index that urec created. It is fine if it is gone already.
    pub async fn delete_index(&self, name: &str) -> Result<(), Error> {
        match self
            .send::<IgnoredAny>(Request::bare(Method::Delete, name), Patience::Publishing)
            .await
        {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// Points the alias at `index` in one step, and returns true, unless the name is taken by an
    /// index, or by an alias of an index, that `is_own` does not claim.
    pub async fn move_alias(
        &self,
        alias: &str,
        index: &str,
        is_own: impl Fn(&str) -> bool,
    ) -> Result<bool, Error> {
        let path = format!("{alias}/_alias");
        let behind: BTreeMap<String, IgnoredAny> =
            match self.send(Request::bare(Method::Get, &path), Patience::Publishing).await {
                Err(error) if error.is_not_found() => BTreeMap::new(),
                found => found?,
            };
        if !behind.keys().all(|name| is_own(name)) {
            return Ok(false);
        }
        let removals = behind.keys().map(|old| json!({"remove": {"index": old, "alias": alias}}));
        let actions: Vec<_> =
            removals.chain([json!({"add": {"index": index, "alias": alias}})]).collect();
        let request = Request::json(Method::Post, "_aliases", &json!({"actions": actions}));
        self.send::<IgnoredAny>(request, Patience::Publishing).await.map(|_| true)
    }
}

impl Elasticsearch {
    /// Writes go through an alias: a late write to a removed index then fails, where a write to
    /// its name would create it again.
    fn write_alias(&self) -> String {
        format!("{}-write", self.name)
    }

    /// Creates the index, and returns once it holds the model and is searchable.
    pub async fn create(&self, model: &Model, progress: &Progress) -> Result<(), Error> {
        let Cluster { shards, replicas, .. } = self.cluster;
        let body = json!({
            "settings": {"number_of_shards": shards, "number_of_replicas": 0, "refresh_interval": "-1"},
            "aliases": {self.write_alias(): {}},
            "mappings": document::mapping(&self.layout),
        });
        match self.admin(Request::json(Method::Put, &self.name, &body)).await {
            // The name is unique, so an earlier attempt got through and its reply was lost.
            Err(Error::Refused { reason, .. }) if reason.starts_with("resource_already_exists") => {
            }
            created => created?,
        }
        progress.measured_stage("Indexing in Elasticsearch", model.item_count());
        let documents = (0..model.items.len() as Code).filter_map(|code| model.document(code));
        self.write(documents, 0, Patience::Publishing, |count| progress.advance(count)).await?;
        self.refresh(Patience::Publishing).await?;

        // A query pays for each of its terms in each segment.
        progress.stage("Merging the index");
        let merge = format!("{}/_forcemerge?max_num_segments=1", self.name);
        if let Err(error) = self.admin(Request::bare(Method::Post, &merge)).await {
            tracing::warn!("The index was not merged, so queries may be slower: {error}");
        }
        // Replicas come last, so that they copy the merged files and index nothing.
        let settings = match replicas {
            Some(count) => json!({"number_of_replicas": count, "refresh_interval": "1s"}),
            None => json!({"auto_expand_replicas": "0-1", "refresh_interval": "1s"}),
        };
        self.admin(Request::json(Method::Put, &format!("{}/_settings", self.name), &settings))
            .await?;
        self.refresh(Patience::Publishing).await
    }

    /// Whether the cluster has this index.
    pub async fn exists(&self) -> Result<bool, Error> {
        let path = format!("{}/_count", self.name);
        match self
            .cluster
            .send::<IgnoredAny>(Request::bare(Method::Get, &path), Patience::Query)
            .await
        {
            Err(error) if error.is_not_found() => Ok(false),
            counted => counted.map(|_| true),
        }
    }

    async fn admin(&self, request: Request<'_>) -> Result<(), Error> {
        self.cluster.send::<IgnoredAny>(request, Patience::Publishing).await.map(drop)
    }

    pub(super) async fn refresh(&self, patience: Patience) -> Result<(), Error> {
        let path = format!("{}/_refresh", self.name);
        self.cluster
            .send::<IgnoredAny>(Request::bare(Method::Post, &path), patience)
            .await
            .map(drop)
    }

    pub(super) async fn write(
        &self,
        mut documents: impl Iterator<Item = Document> + Send,
        version: i64,
        patience: Patience,
        written: impl Fn(usize) + Sync,
    ) -> Result<(), Error> {
        let bulks = std::iter::from_fn(|| {
            let (mut bulk, mut bytes) = (Vec::new(), 0);
            while bytes < BULK_BYTES
                && let Some(document) = documents.next()
            {
                let lines = document::bulk_lines(&document, &self.layout, version);
                bytes += lines.len();
                bulk.push(lines);
            }
            (!bulk.is_empty()).then_some(Ok(bulk))
        });
        let send = |bulk: Vec<Vec<u8>>| async {
            let count = bulk.len();
            self.write_bulk(bulk, patience).await.map(|()| written(count))
        };
        stream::iter(bulks).try_for_each_concurrent(BULKS_AT_ONCE, send).await
    }

    /// A bulk request answers 200 even when items fail, so each item's status is read.
    async fn write_bulk(&self, mut bulk: Vec<Vec<u8>>, patience: Patience) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Reply {
            items: Vec<Action>,
        }
        #[derive(Deserialize)]
        struct Action {
            index: Outcome,
        }
        #[derive(Deserialize)]
        struct Outcome {
            status: u16,
            #[serde(default)]
            error: Value,
        }
        let path = format!(
            "{}/_bulk?require_alias=true&filter_path=items.*.status,items.*.error",
            self.write_alias()
        );
        let mut backoff = self.cluster.backoff(patience);
        loop {
            let body = Some(bulk.concat().into());
            let request = Request {
                method: Method::Post,
                path: &path,
                content_type: "application/x-ndjson",
                body,
            };
            let reply: Reply = self.cluster.send(request, patience).await?;
            if reply.items.len() != bulk.len() {
                return Err(Error::Incomplete("a bulk reply leaves out some documents".into()));
            }
            let (mut again, mut overloaded) = (Vec::new(), None);
            for (lines, Action { index: Outcome { status, error } }) in
                bulk.into_iter().zip(reply.items)
            {
                let refusal = || Error::Refused { status, reason: reason(&error) };
                match status {
                    // 409: another server has written a later version.
                    200..300 | 409 => {}
                    429 | 503 => {
                        overloaded.get_or_insert_with(refusal);
                        again.push(lines);
                    }
                    _ => return Err(refusal()),
                }
            }
            let Some(error) = overloaded else { return Ok(()) };
            backoff.wait(error).await?;
            bulk = again;
        }
    }
}
