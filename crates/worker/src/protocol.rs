//! What the server and a worker say to each other: one line of JSON for each message. A worker's standard input is a
//! socket, on which it sends descriptors back for the server to connect.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use aomi_sdk::DynToolCallCtx;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A worker's command line is this word, its [`Setup`] and the plugin's file.
pub const SUBCOMMAND: &str = "plugin-worker";
/// Unless this variable is 0, our allocator starts by reserving more address space than a worker may have.
#[cfg(target_os = "linux")]
pub const ARENA_RESERVE: &str = "MIMALLOC_ARENA_RESERVE";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setup {
    pub memory_mb: u32,
    pub allow_unconfined: bool,
}

/// The worker's first message, sent before any code of the plugin has run.
#[derive(Serialize, Deserialize)]
pub struct Confinement {
    /// What could not be applied, and why.
    pub gaps: Vec<String>,
}

/// The worker's second message: the manifest, or why there is none.
pub type Loaded = Result<Value, String>;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub arguments: Value,
    pub context: DynToolCallCtx,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Value(Value),
    Failed(String),
    /// The tool gave no answer of its own, and the plugin's state cannot be relied on.
    Broken(String),
}

/// A connection to this port, at any address, is one to the server's own name service.
pub const NAME_SERVICE_PORT: u16 = 53;

/// A socket's address in a fixed number of bytes: whether it is IPv6, the port, and the address as IPv6.
#[derive(Default)]
pub struct Destination(pub [u8; Self::BYTES]);

impl Destination {
    pub const BYTES: usize = 19;
}

impl From<SocketAddr> for Destination {
    fn from(address: SocketAddr) -> Self {
        let mut bytes = [0; Self::BYTES];
        let [is_v6, high, low, ip @ ..] = &mut bytes;
        (*is_v6, [*high, *low]) = (address.is_ipv6().into(), address.port().to_be_bytes());
        *ip = match address.ip() {
            IpAddr::V4(v4) => v4.to_ipv6_mapped().octets(),
            IpAddr::V6(v6) => v6.octets(),
        };
        Self(bytes)
    }
}

impl From<Destination> for SocketAddr {
    fn from(Destination([is_v6, high, low, ip @ ..]): Destination) -> Self {
        let ip = Ipv6Addr::from(ip);
        let ip = if is_v6 == 0 { ip.to_canonical() } else { ip.into() };
        Self::new(ip, u16::from_be_bytes([high, low]))
    }
}

pub fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
