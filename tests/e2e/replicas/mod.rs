//! Three real servers on one real PostgreSQL. `agent`, `apps` and `mcp` have their own cases on replicas.

mod access;
mod faults;
mod requests;
mod scene;
mod takeover;

use scene::Cluster;

use crate::harness::*;
