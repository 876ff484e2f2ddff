//! A server with the `faulty` plugin, and a venue for it to call.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use crate::harness::*;

/// JSON escapes it, so it has more than one spelling.
pub const KEY: &str = "hunter2\"/key";

/// The `[[plugin]]` table of `faulty`, with its secret. More keys may follow it.
pub fn faulty() -> String {
    plugin_table("faulty") + "secrets = { FAULTY_KEY = '${VENUE_KEY}' }\n"
}

pub fn home(node: &EvmPeer, plugins: &str) -> Home {
    let mut home = Home::configured(&(evm_chain(node.chain_id, &[&node.url]) + plugins));
    home.environment.push(("VENUE_KEY", KEY.to_owned()));
    home
}

pub fn serve(plugins: &str) -> Evm {
    let node = Anvil::start();
    let home = home(&node, plugins);
    Evm::serve_from(node, home)
}

/// `tool` is `APP/TOOL`.
pub fn invoke(api: &Api, tool: &str, arguments: Value) -> Reply {
    api.post(&format!("/v1/pipeline/apps/{}", tool.replace('/', "/operations/")), &arguments)
}

pub fn count(api: &Api) -> Value {
    invoke(api, "faulty/count", json!({})).ok()
}

pub fn misbehave(api: &Api, fault: &str) -> Reply {
    invoke(api, "faulty/misbehave", json!({ "fault": fault }))
}

pub fn reach(api: &Api, attempt: &str, target: impl ToString) -> Reply {
    invoke(api, "faulty/reach", json!({ "attempt": attempt, "target": target.to_string() }))
}

/// The message of a call that failed, which must hold `cause`.
#[track_caller]
pub fn failure(reply: Reply, cause: &str) -> String {
    let message = reply.refused("operation_failed")["message"].text().to_owned();
    assert!(message.contains(cause), "`{cause}` is not in: {message}");
    message
}

/// The rest of the first line of the server's log that holds `text`.
#[track_caller]
pub fn logged(server: &Server, text: &str) -> String {
    eventually(text, || Some(server.output().split_once(text)?.1.split_once('\n')?.0.to_owned()))
}

/// An HTTP server that answers when the test says.
pub struct Venue(TcpListener);

impl Venue {
    pub fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    /// By name, so that the plugin has to resolve it.
    pub fn url(&self) -> String {
        format!("http://localhost:{}/", self.port())
    }

    /// The key of a plugin's table that lets it be reached.
    pub fn hosts(&self) -> String {
        format!("hosts = ['localhost:{}']\n", self.port())
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn was_reached(&self) -> bool {
        self.0.accept().is_ok()
    }

    pub fn next_request(&self) -> TcpStream {
        let (stream, _) = eventually("a plugin to call the venue", || self.0.accept().ok());
        stream.set_nonblocking(false).unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream
    }

    pub fn answer(mut request: TcpStream, body: u32) {
        write!(request, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}").unwrap();
    }
}
