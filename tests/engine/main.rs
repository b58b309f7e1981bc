//! Training and queries, on both indexes.

#[path = "../support/mod.rs"]
mod support;

/// What a test can be given for either index.
trait Subject {
    fn embedded() -> Self;
    fn elasticsearch() -> Self;
}

impl Subject for support::Urec {
    fn embedded() -> Self {
        Self::new()
    }

    fn elasticsearch() -> Self {
        Self::on_elasticsearch()
    }
}

/// Makes two tests of each function that takes a [`Subject`].
macro_rules! on_both_indexes {
    ($($test:ident),+ $(,)?) => {
        mod embedded {
            $(#[test]
            fn $test() {
                super::$test(crate::Subject::embedded());
            })+
        }

        mod elasticsearch {
            $(#[test]
            #[ignore = "needs the cluster at UREC_TEST_ELASTICSEARCH_URL"]
            fn $test() {
                super::$test(crate::Subject::elasticsearch());
            })+
        }
    };
}

mod behaviour;
mod cluster;
mod content;
mod contract;
mod demo;
mod explanations;
mod fleet;
mod further_signals;
mod guarantees;
mod kernel;
mod learned;
mod library;
mod original_faults;
mod pages;
mod params;
mod queries;
mod rankings;
mod shop;
mod spark;
mod text;
mod training;
