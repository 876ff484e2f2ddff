//! Black-box tests of the `lockgate` binary against real nodes, contracts and clients.
//! They share one test binary because each binary links every dependency.

#![cfg(test)]

mod harness;

mod actions;
mod agent;
mod anchor;
mod aomi_wire;
mod apps;
mod assets;
mod attestation;
mod attestation_keys;
mod audit_chain;
mod authority;
mod client;
mod commit;
mod compatibility;
mod confirmations;
mod control;
mod database;
mod decoding;
mod demo;
mod dev;
mod drift;
mod environment;
mod example_plugins;
mod examples;
mod forks;
mod gas_limits;
mod generated_clients;
mod guards;
mod hosted;
mod http;
mod idempotency;
mod input;
mod limits;
mod mcp;
#[cfg(target_os = "linux")]
mod memory_cap;
mod messages;
mod names;
mod node_faults;
mod node_traffic;
mod operations;
mod other_chains;
mod package;
mod page;
mod peers;
mod providers;
mod real_nodes;
mod references;
mod replacements;
mod replicas;
mod results;
mod rollup_fees;
mod round_trips;
mod schemathesis;
mod several_chains;
mod signers;
mod smart;
mod spending;
mod startup;
mod svm_evidence;
mod svm_wallets;
mod swap;
mod tampering;
mod terms;
mod tokens;
mod tools;
mod unseen;
mod wallet_batches;
mod webhooks;
mod workers;
