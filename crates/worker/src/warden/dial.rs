//! Connects a worker's socket for it. The address that is checked is our own copy, so it is the one that is dialled.

use std::{
    io::Write,
    net::SocketAddr,
    os::{fd::OwnedFd, unix::net::UnixStream},
    sync::Arc,
};

use rustix::io::Errno;

use super::names;
use crate::{protocol::NAME_SERVICE_PORT, worker::Terms};

pub struct Request {
    pub socket: OwnedFd,
    pub address: SocketAddr,
    /// For the answer, which is 0 or an error's number.
    pub line: UnixStream,
}

impl Request {
    /// On a thread of its own, since a lookup or a connection may take long. A request that is dropped fails.
    pub fn serve(self, terms: &Arc<Terms>) {
        let Ok(turn) = Arc::clone(&terms.dialling).try_acquire_owned() else {
            return terms.output.warn("opens too many connections at once");
        };
        let terms = Arc::clone(terms);
        _ = std::thread::Builder::new().spawn(move || {
            self.answer(&terms);
            drop(turn);
        });
    }

    fn answer(self, terms: &Terms) {
        let Self { socket, address, mut line } = self;
        let is_lookup = address.port() == NAME_SERVICE_PORT;
        let dialled = if is_lookup { Ok(()) } else { dial(socket, address, terms) };
        let number = dialled.map_or_else(Errno::raw_os_error, |()| 0);
        // A worker that has filled the line must not hold this thread for good.
        let told = (line.set_write_timeout(Some(names::PATIENCE)))
            .and_then(|()| line.write_all(&number.to_ne_bytes()));
        if is_lookup && told.is_ok() {
            names::serve(line, terms);
        }
    }
}

fn dial(socket: OwnedFd, address: SocketAddr, terms: &Terms) -> Result<(), Errno> {
    if let Err(cause) = terms.reach.check(address) {
        terms.output.warn(&format!("may not connect to {address}: {cause}"));
        return Err(Errno::ACCESS);
    }
    rustix::net::connect(socket, &address)
}
