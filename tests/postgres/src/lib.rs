//! A real PostgreSQL server that belongs to one test. `initdb`, `pg_ctl` and `psql` must be on `PATH`.

use std::{
    net::{TcpListener, TcpStream},
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::{Child, Command},
    time::Duration,
};

use tempfile::TempDir;

/// Tests look for it in logs and errors.
pub const PASSWORD: &str = "pg-hunter2";

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    directory: TempDir,
    pub port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        std::fs::write(directory.path().join("password"), PASSWORD).unwrap();
        if rustix::process::geteuid().is_root() {
            chown(&directory, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let server = Self { directory, port: free_port() };
        let options = "--no-sync --username=lockgate --pwfile=password --auth=scram-sha-256 \
                       --encoding=UTF8 --locale=C --wal-segsize=1";
        succeed(server.command("initdb").args(options.split_whitespace()));
        server.resume();
        server
    }

    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://lockgate:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    /// Ends every process with no checkpoint, so that the next start recovers from the log.
    pub fn crash(&self) {
        succeed(self.command("pg_ctl").args(["stop", "--mode=immediate"]));
    }

    pub fn resume(&self) {
        let options =
            format!("-h 127.0.0.1 -p {} -k '' -B 16MB -c track_commit_timestamp=on", self.port);
        succeed(self.command("pg_ctl").args(["start", "--log=log", "-o", &options]));
    }

    /// Restarts it with this certificate and key.
    pub fn offer_tls(&self, files: &[PathBuf; 2]) {
        for (file, name) in files.iter().zip(["server.crt", "server.key"]) {
            let copy = self.directory.path().join("data").join(name);
            std::fs::copy(file, &copy).unwrap();
            if rustix::process::geteuid().is_root() {
                chown(copy, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        self.query("ALTER SYSTEM SET ssl = on");
        self.crash();
        self.resume();
    }

    /// PgBouncer before it, with these settings. `pgbouncer` must be on `PATH`.
    pub fn behind_pooler(&self, settings: &str) -> Pooler {
        let (port, server) = (free_port(), self.port);
        let file = format!("pooler-{port}.ini");
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={server}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n{settings}\n"
        );
        std::fs::write(self.directory.path().join(&file), settings).unwrap();
        std::fs::write(
            self.directory.path().join("users"),
            format!("\"lockgate\" \"{PASSWORD}\"\n"),
        )
        .unwrap();
        let mut process =
            self.command("pgbouncer").args(["--quiet", &file]).spawn().expect("pgbouncer");
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(process.try_wait().unwrap(), None, "PgBouncer has ended");
            std::thread::sleep(Duration::from_millis(10));
        }
        Pooler { url: format!("postgres://lockgate:{PASSWORD}@127.0.0.1:{port}/postgres"), process }
    }

    /// A line for each row, with `|` between its values.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        succeed(Command::new("psql").args([&self.url(), "-XAtq", "-c", sql])).trim_end().to_owned()
    }

    /// All that it has logged, through any restart.
    pub fn log(&self) -> String {
        let log = std::fs::read(self.directory.path().join("log")).unwrap();
        String::from_utf8_lossy(&log).into_owned()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.directory).env("PGDATA", self.directory.path().join("data"));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // It may have been left crashed.
        drop(self.command("pg_ctl").args(["stop", "--mode=immediate"]).output());
    }
}

pub struct Pooler {
    pub url: String,
    process: Child,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Below the ports that the system hands out, so that it is still free after a crash.
pub fn free_port() -> u16 {
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(|| rand::random_range(10_000..32_000)).find(is_free).unwrap()
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
