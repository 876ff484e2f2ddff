//! Running Lockgate as a service: limits, probes, logs, metrics, stopping and `doctor`.

mod connections;
mod database;
mod database_path;
pub mod doctor;
mod logs;
mod metrics;
mod rate_limits;
mod readiness;
mod shutdown;

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use crate::harness::*;

const MCP: &str = "/v1/pipeline/mcp";

/// `lockgate serve` with these top-level settings, reaching anvil through a proxy.
fn proxied(settings: &str) -> (Evm, Proxy) {
    let node = Anvil::start();
    let proxy = Proxy::to(&node.url);
    let chain = evm_chain(node.chain_id, &[&proxy.url]);
    let home = Home::configured(&format!("{settings}\n{chain}confirmations = 1"));
    (Evm::serve_from(node, home), proxy)
}

/// A new token of the account `app`, from the operator.
fn token(evm: &Evm, scopes: &str) -> Api {
    let created = evm.server.home.json(&format!("token create --account app --scope {scopes}"));
    evm.api.with_token(created["token"].text())
}

fn tool_call(name: &str, arguments: Value) -> Value {
    let params = json!({ "name": name, "arguments": arguments });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
}

/// Makes the node slow. Returns what waits until a request is held there.
fn slow_down(proxy: &Proxy, delay: Duration) -> impl Fn() + use<> {
    let is_asked = Arc::new(AtomicBool::new(false));
    let asked = Arc::clone(&is_asked);
    proxy.meddle(
        move |_| if asked.swap(true, SeqCst) { Fate::Served } else { Fate::RequestLate(delay) },
    );
    move || eventually("the node to be asked", || is_asked.load(SeqCst).then_some(()))
}

/// A connection that a test writes by hand.
struct Socket(TcpStream);

impl Socket {
    fn to(api: &Api) -> Self {
        let stream = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self(stream)
    }

    fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).unwrap();
    }

    /// Sends a whole request with the token, and leaves the connection open.
    fn request(api: &Api, line: &str, body: &str) -> Self {
        let mut socket = Self::to(api);
        let (token, key, length) = (&api.token, rand::random::<u64>(), body.len());
        socket.send(&format!(
            "{line} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\n\
             idempotency-key: {key}\r\ncontent-length: {length}\r\n\r\n{body}"
        ));
        socket
    }

    /// Reads until `end`. `None` is a server that closed first.
    fn read_until(&mut self, end: &str) -> Option<String> {
        let (mut text, mut bytes) = (String::new(), [0; 4096]);
        while !text.contains(end) {
            match self.0.read(&mut bytes) {
                Ok(0) => return None,
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => return None,
                read => text += &String::from_utf8_lossy(&bytes[..read.unwrap()]),
            }
        }
        Some(text)
    }

    fn is_healthy(&mut self) -> bool {
        self.0.write_all(b"GET /health HTTP/1.1\r\nhost: test\r\n\r\n").is_ok()
            && self.read_until(r#"{"status":"ok"}"#).is_some()
    }

    /// Waits for the server to close it, unanswered.
    #[track_caller]
    fn assert_closed(mut self) {
        assert_eq!(self.read_until("HTTP/1.1"), None);
    }
}
