//! Replicas: separate processes, each with a directory of its own, on one real PostgreSQL.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use lockgate_test_postgres::Postgres;
use rustix::process::Signal;
use tokio::task::JoinHandle;

use super::api::HTTP;
use super::process::Process;
use super::{Api, Home, Json, RUNTIME, Server, at_once, now};

impl Home {
    /// Starts a database and names it in the configuration.
    pub fn on_postgres(&self) -> Postgres {
        let (database, file) = (Postgres::start(), self.path().join("lockgate.toml"));
        let settings = std::fs::read_to_string(&file).unwrap();
        std::fs::write(file, format!("database = {:?}\n{settings}", database.url())).unwrap();
        database
    }

    /// Two more servers, from copies of the configuration and the wallets' keys but not of the data directory.
    pub fn replicas(&self) -> [Server; 2] {
        let start = |_| {
            let mut copy = Home::empty();
            copy.environment.clone_from(&self.environment);
            let entries = std::fs::read_dir(self.path()).unwrap().map(Result::unwrap);
            for file in entries.filter(|entry| entry.path().is_file()) {
                std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
            }
            copy.serve()
        };
        at_once(2, start).try_into().ok().unwrap()
    }
}

impl Server {
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    /// Starts it again with a clock that is so many seconds ahead. `faketime` must be on `PATH`.
    pub fn skew(&mut self, seconds: i64) {
        let offset = format!("{seconds:+}");
        let mut ask = std::process::Command::new("faketime");
        let library =
            Process::spawn(ask.args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])).finish().ok();
        self.home.environment.extend([
            ("LD_PRELOAD", library.trim().to_owned()),
            ("FAKETIME", offset),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".to_owned()),
        ]);
        self.restart();
    }

    /// How many seconds its clock is ahead, by the date on an answer.
    pub fn clock_offset(&self) -> i64 {
        let reply = self.api("evm", "").get("/health");
        let date = httpdate::parse_http_date(reply.header("date").unwrap()).unwrap();
        let theirs = date.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs();
        theirs.cast_signed() - now().cast_signed()
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }
}

impl Api {
    /// The same client, of another server.
    pub fn at(&self, server: &Server) -> Self {
        server.api(self.family, &self.token)
    }
}

/// A load balancer without stickiness: no two requests in a row reach the same server. It does not stream.
pub struct Balancer {
    url: String,
    server: JoinHandle<()>,
}

type Rota = Arc<Mutex<Vec<String>>>;

impl Balancer {
    pub fn before(first: &Server, others: &[Server]) -> Self {
        let urls = [first].into_iter().chain(others).map(|one| one.ready["url"].text().to_owned());
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let rota = Rota::new(Mutex::new(urls.collect()));
        let routes = axum::Router::new().fallback(forward).with_state(rota);
        Self { url, server: RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() }) }
    }

    /// The same client, of all the servers in turn.
    pub fn for_client(&self, api: &Api) -> Api {
        Api { url: self.url.clone(), ..api.clone() }
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn forward(
    State(rota): State<Rota>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, HeaderMap, Bytes) {
    let url = {
        let mut rota = rota.lock().unwrap();
        rota.rotate_left(1);
        format!("{}{uri}", rota[0])
    };
    let reply = HTTP.request(method, url).headers(headers).body(body).send().await.unwrap();
    let (status, mut headers) = (reply.status(), reply.headers().clone());
    headers.remove("transfer-encoding");
    (status, headers, reply.bytes().await.unwrap())
}
