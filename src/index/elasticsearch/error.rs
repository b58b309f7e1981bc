//! What can go wrong with a cluster.

use serde_json::Value;

use crate::base::text::with_causes;

/// Why the cluster gave no usable answer. No message holds a password or a key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Elasticsearch settings are not usable: {0}")]
    Settings(String),
    #[error("cannot reach Elasticsearch ({0}); check that it runs, and UREC_ELASTICSEARCH_URL")]
    Unreachable(String),
    #[error(
        "Elasticsearch's certificate is not trusted ({0}); name its authority's PEM file in \
         UREC_ELASTICSEARCH_CA_FILE, and use a host name that the certificate lists"
    )]
    Untrusted(String),
    #[error(
        "Elasticsearch answered {0}: {1}. Check UREC_ELASTICSEARCH_USERNAME and \
         UREC_ELASTICSEARCH_PASSWORD, or UREC_ELASTICSEARCH_API_KEY, and their privileges"
    )]
    Denied(u16, String),
    #[error("Elasticsearch answered {status}: {reason}")]
    Refused { status: u16, reason: String },
    #[error("Elasticsearch's answer is incomplete: {0}")]
    Incomplete(String),
    #[error("the server is {0}; urec needs Elasticsearch 7.17 or later, or OpenSearch 2 or later")]
    Unsupported(String),
}

impl From<elasticsearch::Error> for Error {
    fn from(error: elasticsearch::Error) -> Self {
        // The TLS error is wrapped too deeply to be told by its type.
        match with_causes(&error) {
            cause if cause.contains("invalid peer certificate") => Self::Untrusted(cause),
            cause => Self::Unreachable(cause),
        }
    }
}

impl Error {
    pub(super) fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404, .. })
    }

    pub(super) fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Refused { status: 429 | 502..=504, .. })
    }
}

/// The gist of one of Elasticsearch's error objects.
pub fn reason(error: &Value) -> String {
    let cause = error.pointer("/root_cause/0").unwrap_or(error);
    match (cause["type"].as_str(), cause["reason"].as_str()) {
        (Some(kind), Some(reason)) => format!("{kind}: {reason}"),
        _ => error.to_string(),
    }
    .chars()
    .take(400)
    .collect()
}
