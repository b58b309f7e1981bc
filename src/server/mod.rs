//! The HTTP servers. Routes read a request, call the layers below, and write the answer.

mod admin;
mod answers;
mod console;
mod event_search;
mod events;
mod feedback;
mod http;
mod insights;
mod metrics;
mod monitoring;
mod observe;
mod openapi;
mod plugins;
mod queries;
mod query_status;
mod route;
mod run;
mod stats;

pub use events::EventService;
pub use feedback::Feedback;
pub use observe::REQUEST_LOG;
pub use queries::QueryService;
pub use run::{Servers, Stop, stop_server};
