//! What the tests take from `node_modules`, and the scripts that they run with Node.js.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::{Value, json};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn tests_directory() -> PathBuf {
    repository().join("tests")
}

pub fn installed(path: &str) -> PathBuf {
    let path = repository().join("node_modules").join(path);
    assert!(path.exists(), "{} is missing: run `npm ci`", path.display());
    path
}

/// Runs a script from `tests/js` and returns what it prints.
pub fn run_script(name: &str, arguments: &[PathBuf], input: &str) -> Vec<u8> {
    let mut node = Command::new("node")
        .arg(tests_directory().join("js").join(name))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("the tests need Node.js");
    node.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = node.wait_with_output().unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A Build as JavaScript sees it.
#[derive(Deserialize)]
pub struct Inspected {
    /// The Build after a parse and a re-serialisation.
    pub text: String,
    pub digest: String,
    pub evidence: String,
    /// The attestation's header and payload, where keys were given to verify it.
    #[serde(default)]
    pub header: Value,
    #[serde(default)]
    pub claims: Value,
}

/// Hashes Builds in JavaScript. Given `jwks`, each attestation must also pass `jose`.
pub fn inspect_builds(builds: &[Value], jwks: Option<&Value>) -> Vec<Inspected> {
    let input = json!({ "builds": builds, "jwks": jwks }).to_string();
    serde_json::from_slice(&run_script("inspect-builds.js", &[], &input)).unwrap()
}
