//! What releases wrote and published, kept in `tests/released`, against today's binary.

mod openapi;
mod store;

use std::path::PathBuf;

use crate::harness::*;

fn released(name: &str) -> PathBuf {
    repository().join("tests/released").join(name)
}

fn released_json(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(released(name)).unwrap()).unwrap()
}
