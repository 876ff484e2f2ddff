//! What releases wrote and published, kept in `tests/released`, against today's binary.
//!
//! Format 1 is commit `2a87b15`, and format 2 is `b2271a5`. Those files are never edited, and their keys and tokens are
//! for tests only. No test runs two releases on one database.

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
