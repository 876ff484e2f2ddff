//! A `host:port`, and the addresses that it stands for.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    str::FromStr,
    time::{Duration, Instant},
};

use anyhow::{Context, Error, Result};
use parking_lot::Mutex;

/// A name may get another answer at each lookup, and a client goes on using the one that it got.
const REMEMBERED: Duration = Duration::from_secs(300);
const FRESH: Duration = Duration::from_secs(10);

pub struct Host {
    name: url::Host,
    port: u16,
    answers: Mutex<Answers>,
}

#[derive(Default)]
struct Answers {
    latest: Option<Instant>,
    /// When each address was last in one.
    seen: HashMap<IpAddr, Instant>,
}

impl FromStr for Host {
    type Err = Error;

    /// The refusal does not quote the text, which may be a URL with a key in it.
    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let (name, port) = text.trim().rsplit_once(':').filter(|_| !text.contains('*'))?;
            let name = url::Host::parse(name.trim_end_matches('.')).ok()?;
            let port = port.parse().ok().filter(|port| *port != 0)?;
            Some(Self { name, port, answers: Mutex::default() })
        };
        read().context(
            "must be a name or an address and a port, such as \"api.venue.example:443\", with no scheme, path or wildcard",
        )
    }
}

impl Host {
    pub(super) fn is_named(&self, name: &str) -> bool {
        matches!(&self.name, url::Host::Domain(own) if own.eq_ignore_ascii_case(name))
    }

    /// Whether it is written as this very address.
    pub(super) fn spells(&self, address: SocketAddr) -> bool {
        let own = match self.name {
            url::Host::Domain(_) => return false,
            url::Host::Ipv4(own) => own.into(),
            url::Host::Ipv6(own) => own.to_canonical(),
        };
        address == SocketAddr::new(own, self.port)
    }

    pub(super) fn leads_to(&self, address: SocketAddr) -> bool {
        let url::Host::Domain(name) = &self.name else { return self.spells(address) };
        if address.port() != self.port {
            return false;
        }
        if self.answers.lock().latest.is_none_or(|at| at.elapsed() >= FRESH) {
            self.remember(&super::resolve(name));
        }
        self.answers.lock().seen.contains_key(&address.ip())
    }

    /// For a host that must stay closed: no answer is trusted to be current, and without any it could be anywhere.
    pub(super) fn may_be_at(&self, address: SocketAddr) -> bool {
        let url::Host::Domain(name) = &self.name else { return self.spells(address) };
        if address.port() != self.port {
            return false;
        }
        self.remember(&super::resolve(name));
        let seen = &self.answers.lock().seen;
        seen.is_empty() || seen.contains_key(&address.ip())
    }

    /// A lookup that fails leaves what is known.
    pub(super) fn remember(&self, addresses: &[IpAddr]) {
        let mut answers = self.answers.lock();
        answers.latest = Some(Instant::now());
        answers.seen.retain(|_, at| addresses.is_empty() || at.elapsed() < REMEMBERED);
        answers.seen.extend(addresses.iter().map(|address| (*address, Instant::now())));
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_name_is_read_as_a_resolver_reads_it_and_anything_else_is_refused_unquoted() {
        assert!(" API.Venue.Example.:443 ".parse::<Host>().unwrap().is_named("api.venue.example"));
        for text in [
            "hunter2.example",
            "https://hunter2.example",
            "https://hunter2.example:443",
            "hunter2.example:443/v1",
            "user:hunter2@venue.example:443",
            "*.hunter2.example:443",
            "hunter2.example:0",
            "::1:80",
            ":443",
        ] {
            let refusal = text.parse::<Host>().err().expect(text).to_string();
            assert!(refusal.contains("and a port") && !refusal.contains("hunter2"), "{refusal}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_address_stands_for_itself_alone(ip: IpAddr, other: IpAddr, port in 1..u16::MAX) {
            let host: Host = SocketAddr::new(ip, port).to_string().parse().unwrap();
            let (ip, other) = (ip.to_canonical(), other.to_canonical());
            prop_assert!(host.leads_to((ip, port).into()));
            prop_assert!(!host.leads_to((ip, port + 1).into()));
            prop_assert_eq!(host.leads_to((other, port).into()), other == ip);
        }
    }
}
