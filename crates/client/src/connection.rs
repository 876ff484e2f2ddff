//! Where the server is, and the token for it.

use url::{Host, Url};

use crate::{
    api::Api,
    failure::{Failure, Result},
};

// The token comes from LOCKGATE_TOKEN alone, since other users can read a process's arguments.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Connection {
    /// The server; its token comes from LOCKGATE_TOKEN
    #[arg(long, global = true, env = "LOCKGATE_URL", hide_env_values = true)]
    url: Option<String>,
    /// Send the token unencrypted to a host other than this one
    #[arg(long, global = true)]
    allow_http: bool,
}

impl Connection {
    pub fn open(&self) -> Result<Api> {
        let url = self.url.as_deref().ok_or_else(|| {
            Failure::input("give the server's address with --url or LOCKGATE_URL")
        })?;
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Failure::input("--url must start with http:// or https://"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Failure::input("--url takes no user or password; use LOCKGATE_TOKEN"));
        }
        if url.scheme() == "http" && !is_loopback(&url) && !self.allow_http {
            return Err(Failure::input(format!(
                "{} would get the token unencrypted; use https, or give --allow-http",
                url.origin().ascii_serialization()
            )));
        }
        let token = std::env::var("LOCKGATE_TOKEN").unwrap_or_default();
        match token.trim() {
            "" => Err(Failure::input("set LOCKGATE_TOKEN to a token for the server")),
            token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Api::new(url, token),
            _ => Err(Failure::input("LOCKGATE_TOKEN holds something other than one token")),
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
