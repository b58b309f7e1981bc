//! What the servers count, for Prometheus and the console. No label holds text that a user sent.

use std::time::Duration;

use actix_web::http::{Method, StatusCode};
use prometheus::core::{Collector, Metric};
use prometheus::proto::Bucket;
use prometheus::{
    Gauge, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder,
};
use serde::Serialize;

use crate::serving::Reply;

/// The upper bounds of the buckets of request times, in seconds.
const BUCKETS: [f64; 35] = [
    2e-5, 3e-5, 5e-5, 7e-5, 1e-4, 1.5e-4, 2e-4, 3e-4, 5e-4, 7e-4, 1e-3, 1.5e-3, 2e-3, 3e-3, 5e-3,
    7e-3, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0,
    5.0, 7.0, 10.0,
];

/// One server's metrics.
pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    durations: HistogramVec,
}

/// A value that is read for each scrape. Without one, the metric is left out.
pub struct Reading {
    pub name: &'static str,
    pub help: &'static str,
    pub value: Option<f64>,
}

fn register<C: Collector + Clone + 'static>(registry: &Registry, made: prometheus::Result<C>) -> C {
    let registered =
        made.and_then(|metric| registry.register(Box::new(metric.clone())).and(Ok(metric)));
    registered.expect("the metrics have valid and distinct names")
}

impl Metrics {
    fn new() -> Self {
        let registry = Registry::new();
        let requests = Opts::new("urec_http_requests_total", "Requests answered");
        let requests = IntCounterVec::new(requests, &["method", "route", "status"]);
        let durations = HistogramOpts::new(
            "urec_http_request_duration_seconds",
            "The time from a request's headers until its reply was ready",
        );
        let durations = HistogramVec::new(durations.buckets(BUCKETS.into()), &["method", "route"]);
        let (requests, durations) = (register(&registry, requests), register(&registry, durations));
        Self { registry, requests, durations }
    }

    fn counter(&self, name: &str, help: &str) -> IntCounter {
        register(&self.registry, IntCounter::new(name, help))
    }

    /// `method` and `route` must each be one of a few fixed texts.
    pub fn count_request(&self, method: &str, route: &str, status: StatusCode, time: Duration) {
        self.requests.with_label_values(&[method, route, status.as_str()]).inc();
        self.durations.with_label_values(&[method, route]).observe(time.as_secs_f64());
    }

    /// The requests to a route that got any status but 200.
    fn failures(&self, method: &str, route: &str) -> u64 {
        let families = self.requests.collect();
        let all = families.iter().flat_map(|family| family.get_metric());
        let failed = all.filter(|series| match series.get_label() {
            [of_method, of_route, status] => {
                (of_method.value(), of_route.value()) == (method, route) && status.value() != "200"
            }
            _ => false,
        });
        failed.map(|series| series.get_counter().get_value() as u64).sum()
    }

    /// All counts and these readings, in Prometheus's text format.
    pub fn encode(&self, readings: impl IntoIterator<Item = Reading>) -> String {
        let gauges = Registry::new();
        for Reading { name, help, value } in readings {
            value.inspect(|&value| register(&gauges, Gauge::new(name, help)).set(value));
        }
        let families = [gauges.gather(), self.registry.gather()].concat();
        TextEncoder::new().encode_to_string(&families).expect("a registry gathers no empty family")
    }
}

/// The event server's metrics.
pub struct EventMetrics {
    pub all: Metrics,
    stored: IntCounter,
    invalid: IntCounter,
    forbidden: IntCounter,
    unavailable: IntCounter,
}

impl Default for EventMetrics {
    fn default() -> Self {
        let all = Metrics::new();
        let refused =
            Opts::new("urec_events_refused_total", "Events that were read and not stored");
        let refused = register(&all.registry, IntCounterVec::new(refused, &["reason"]));
        Self {
            stored: all.counter("urec_events_stored_total", "Events that were acknowledged"),
            invalid: refused.with_label_values(&["invalid"]),
            forbidden: refused.with_label_values(&["forbidden"]),
            unavailable: refused.with_label_values(&["unavailable"]),
            all,
        }
    }
}

impl EventMetrics {
    /// Counts events that were answered with this status.
    pub fn count(&self, events: usize, status: StatusCode) {
        let counter = match status {
            StatusCode::CREATED => &self.stored,
            StatusCode::FORBIDDEN => &self.forbidden,
            StatusCode::SERVICE_UNAVAILABLE => &self.unavailable,
            _ => &self.invalid,
        };
        counter.inc_by(events as u64);
    }
}

/// The query server's metrics.
pub struct QueryMetrics {
    pub(super) all: Metrics,
    results: IntCounter,
    backfilled: IntCounter,
}

/// What a server has done at `POST /queries.json` since it started.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    /// All requests, failed or not.
    pub queries: u64,
    /// Those that got no list, whoever was at fault.
    pub failed: u64,
    /// The items in all replies.
    pub results: u64,
    /// Those that were backfill.
    pub backfilled: u64,
    /// Rising bounds in seconds, each with the queries that took longer than the bound before it
    /// and at most that long. The last one also has all slower queries.
    pub latency: Vec<(f64, u64)>,
}

impl Default for QueryMetrics {
    fn default() -> Self {
        let all = Metrics::new();
        let results = all.counter("urec_results_total", "Items in the replies to queries");
        let backfilled =
            all.counter("urec_backfilled_results_total", "Items in replies that were backfill");
        Self { all, results, backfilled }
    }
}

impl QueryMetrics {
    pub(super) fn count_results(&self, Reply { item_scores, .. }: &Reply) {
        self.results.inc_by(item_scores.len() as u64);
        self.backfilled.inc_by(item_scores.iter().filter(|entry| entry.is_backfill).count() as u64);
    }

    /// The traffic of the route that takes queries.
    pub(super) fn traffic(&self, route: &str) -> Traffic {
        let method = Method::POST.as_str();
        let times = self.all.durations.with_label_values(&[method, route]).metric();
        let times = times.get_histogram();
        let queries = times.get_sample_count();
        let bounded = times.get_bucket()[..BUCKETS.len() - 1].iter().map(Bucket::cumulative_count);
        let totals = Vec::from_iter([0].into_iter().chain(bounded).chain([queries]));
        let counts = totals.windows(2).map(|totals| totals[1] - totals[0]);
        Traffic {
            queries,
            failed: self.all.failures(method, route),
            backfilled: self.backfilled.get(),
            results: self.results.get(),
            latency: BUCKETS.into_iter().zip(counts).collect(),
        }
    }
}
