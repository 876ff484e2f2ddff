//! The real `lockgate` binary: its directory, its commands and a running server.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::process::{Finished, Process};
use super::{Api, Json};

/// What an app's backend holds.
pub const APP_SCOPES: &str =
    "pipeline:catalog,pipeline:execute,agent:read,agent:actions:resolve,tokens:issue";

/// A directory in which `lockgate` runs, and which outlives its restarts.
pub struct Home {
    directory: TempDir,
    pub environment: Vec<(&'static str, String)>,
}

impl Home {
    pub fn empty() -> Self {
        Self { directory: TempDir::new().unwrap(), environment: Vec::new() }
    }

    /// With a `lockgate.toml` of `settings`, on a free port.
    pub fn configured(settings: &str) -> Self {
        let home = Self::empty();
        home.configure(settings);
        home
    }

    pub fn configure(&self, settings: &str) {
        let file = format!("listen = \"127.0.0.1:0\"\ndata_dir = \"data\"\n{settings}");
        std::fs::write(self.path().join("lockgate.toml"), file).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path().join("data")
    }

    /// The files of the data directory that hold `text`.
    pub fn files_containing(&self, text: &str) -> Vec<PathBuf> {
        let files = std::fs::read_dir(self.data_dir()).unwrap().map(|entry| entry.unwrap().path());
        files
            .filter(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(text))
            .collect()
    }

    /// Runs a command to its end. Arguments are separated by spaces.
    pub fn run(&self, arguments: &str) -> Finished {
        self.spawn(arguments).finish()
    }

    /// Runs a command that must succeed, with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json")).ok()).unwrap()
    }

    /// Creates an account with a `manual` wallet, and returns a token with an app's scopes.
    pub fn open_account(&self, name: &str, wallet: &str) -> String {
        self.json(&format!("account create {name}"));
        self.json(&format!("wallet link --account {name} {wallet}"));
        let token = self.json(&format!("token create --account {name} --scope {APP_SCOPES}"));
        token["token"].text().to_owned()
    }

    pub fn serve(self) -> Server {
        Server::start(self, "serve --json".to_owned())
    }

    pub fn dev(self, options: &str) -> Server {
        Server::start(self, format!("dev --listen 127.0.0.1:0 --data-dir data --json {options}"))
    }

    fn spawn(&self, arguments: &str) -> Process {
        let mut command = Command::new(lockgate_binary());
        command.args(arguments.split_whitespace()).current_dir(self.path());
        // The developer's own LOCKGATE_* settings and HTTP proxy must not reach a test.
        Process::spawn(command.env_clear().envs(self.environment.iter().cloned()))
    }
}

pub struct Server {
    /// Declared before `home`, so that the process ends before its directory goes.
    pub process: Process,
    pub home: Home,
    /// The line that the server prints once it is ready.
    pub ready: Value,
    arguments: String,
}

impl Server {
    fn start(home: Home, arguments: String) -> Self {
        let mut process = home.spawn(&arguments);
        let ready = wait_until_ready(&mut process);
        Self { process, home, ready, arguments }
    }

    pub fn api(&self, family: &'static str, token: &str) -> Api {
        Api { url: self.ready["url"].text().to_owned(), token: token.to_owned(), family }
    }

    /// Everything that this run has printed or logged.
    pub fn output(&self) -> String {
        self.process.output()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        self.process.signal(signal);
    }

    /// Waits for the server to end by itself.
    pub fn wait(&mut self) -> Finished {
        self.process.wait()
    }

    /// Kills the server and starts it again, on another port.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = self.home.spawn(&self.arguments);
        self.ready = wait_until_ready(&mut self.process);
    }
}

fn wait_until_ready(process: &mut Process) -> Value {
    // A JSON log's lines are objects too.
    let is_ready = |line: &Value| line["url"].is_string();
    process.wait_for_line(|line| serde_json::from_str(line).ok().filter(is_ready))
}

/// An `[[evm]]` table of the configuration. More of its keys may follow it.
pub fn evm_chain(id: u64, urls: &[&str]) -> String {
    format!("[[evm]]\nid = {id}\nrpc = {urls:?}\n")
}

/// The one that cargo built for these tests, unless `LOCKGATE_BIN` names another, such as a release build.
pub fn lockgate_binary() -> &'static str {
    static BINARY: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let named = std::env::var("LOCKGATE_BIN").unwrap_or(env!("CARGO_BIN_EXE_lockgate").into());
        super::repository().join(named).to_str().unwrap().to_owned()
    });
    &BINARY
}
