//! The errors of the layers below, by what a caller can do about them.

use crate::base::json::Invalid;
use crate::{config, engine, import, store};

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An event, a query, an imported file or engine.json is at fault. Nothing was stored.
    #[error("{}", Invalid::at(place, problem))]
    Invalid {
        /// A key such as `fields[0].bias`, or a file and perhaps its line. Empty if the input is
        /// wrong as a whole.
        place: String,
        /// What is wrong there.
        problem: String,
    },
    /// There is no model to answer from.
    #[error("the engine has no model yet; call `Recommender::train` first")]
    NotTrained,
    /// Anything else, such as a full disk or a training without events. Its message has the cause.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
}

#[doc(hidden)]
impl From<Invalid> for Error {
    fn from(Invalid { place, problem }: Invalid) -> Self {
        Self::Invalid { place, problem }
    }
}

#[doc(hidden)]
impl From<config::Error> for Error {
    fn from(error: config::Error) -> Self {
        let (path, problem) = match error {
            config::Error::Unreadable { path, cause } => (path, format!("cannot be read: {cause}")),
            config::Error::Invalid { path, cause } => (path, cause.to_string()),
        };
        Self::Invalid { place: path.display().to_string(), problem }
    }
}

#[doc(hidden)]
impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Invalid(invalid) => invalid.into(),
            other => Self::Other(other.into()),
        }
    }
}

#[doc(hidden)]
impl From<import::Error> for Error {
    fn from(error: import::Error) -> Self {
        match error {
            import::Error::BadLine(import::BadLine { place, problem, .. })
            | import::Error::BadFile { file: place, problem } => Self::Invalid { place, problem },
            import::Error::Store(error) => error.into(),
        }
    }
}

#[doc(hidden)]
impl From<engine::Error> for Error {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Query(invalid) => invalid.into(),
            engine::Error::File(error) => error.into(),
            engine::Error::Store(error) => error.into(),
            engine::Error::NotTrained(_) => Self::NotTrained,
            other => Self::Other(other.into()),
        }
    }
}
