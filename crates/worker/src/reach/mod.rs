//! Where a plugin may connect. It is judged on the address that is dialled, so no name can lead elsewhere.

mod host;
mod public;

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

pub use self::host::Host;

pub struct Reach {
    pub allowed: Allowed,
    /// The server's own signers and database. Only listing its address opens one, since a name can be made to lead there.
    pub services: Vec<Host>,
}

pub enum Allowed {
    Public,
    /// For an author whose stand-in for a venue runs on the same machine.
    PublicAndLoopback,
    Listed(Vec<Host>),
}

impl Reach {
    /// Says why not, if the plugin may not connect to `address`. It may wait for the resolver.
    pub(crate) fn check(&self, address: SocketAddr) -> Result<(), &'static str> {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        match &self.allowed {
            Allowed::Listed(hosts) if hosts.iter().any(|host| host.spells(address)) => Ok(()),
            _ if self.services.iter().any(|service| service.may_be_at(address)) => {
                Err("it may be this server's signer or database")
            }
            Allowed::Listed(hosts) if hosts.iter().any(|host| host.leads_to(address)) => Ok(()),
            Allowed::Listed(_) => Err("it is not among the plugin's `hosts`"),
            Allowed::PublicAndLoopback if address.ip().is_loopback() => Ok(()),
            Allowed::Public | Allowed::PublicAndLoopback => public::check(address.ip()),
        }
    }

    /// The addresses of `name`, or `None` if the plugin has no business with it: a lookup can carry a message too.
    pub(crate) fn look_up(&self, name: &str) -> Option<Vec<IpAddr>> {
        let hosts = match &self.allowed {
            Allowed::Listed(hosts) if !hosts.iter().any(|host| host.is_named(name)) => return None,
            Allowed::Listed(hosts) => hosts.as_slice(),
            Allowed::Public | Allowed::PublicAndLoopback => &[],
        };
        let addresses = resolve(name);
        let named = hosts.iter().chain(&self.services).filter(|host| host.is_named(name));
        named.for_each(|host| host.remember(&addresses));
        Some(addresses)
    }
}

fn resolve(name: &str) -> Vec<IpAddr> {
    let found = (name, 0).to_socket_addrs().into_iter().flatten();
    found.map(|address| address.ip().to_canonical()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(texts: &[&str]) -> Vec<Host> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    fn admits(reach: &Reach, address: &str) -> bool {
        reach.check(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn a_list_replaces_the_public_addresses() {
        let allowed = Allowed::Listed(hosts(&["10.0.0.5:80", "localhost:81"]));
        let reach = Reach { allowed, services: vec![] };
        for address in ["10.0.0.5:80", "[::ffff:10.0.0.5]:80", "127.0.0.1:81"] {
            assert!(admits(&reach, address), "{address}");
        }
        for address in ["10.0.0.5:81", "127.0.0.1:80", "127.0.0.2:81", "0.0.0.0:81", "8.8.8.8:80"] {
            assert!(!admits(&reach, address), "{address}");
        }
        assert_eq!(reach.look_up("venue.example"), None);
    }

    #[test]
    fn a_service_of_the_servers_is_closed_until_its_address_is_listed() {
        let reach = |allowed| Reach { allowed, services: hosts(&["8.8.8.8:443", "localhost:81"]) };
        assert!(admits(&reach(Allowed::Public), "8.8.8.8:80"));
        assert!(!admits(&reach(Allowed::Public), "8.8.8.8:443"));
        assert!(!admits(&reach(Allowed::Listed(hosts(&["localhost:81"]))), "127.0.0.1:81"));
        assert!(admits(&reach(Allowed::Listed(hosts(&["127.0.0.1:81"]))), "127.0.0.1:81"));
    }

    #[test]
    fn a_service_that_has_just_moved_is_closed_at_both_addresses() {
        let reach =
            Reach { allowed: Allowed::PublicAndLoopback, services: hosts(&["localhost:81"]) };
        reach.services[0].remember(&["127.0.0.2".parse().unwrap()]);
        assert!(!admits(&reach, "127.0.0.1:81") && !admits(&reach, "127.0.0.2:81"));
        assert!(admits(&reach, "127.0.0.3:81"));
    }

    #[test]
    fn a_service_whose_name_has_no_address_closes_its_port() {
        // No resolver is asked for a label as long as this.
        let services = hosts(&[&format!("{}.invalid:81", "a".repeat(64))]);
        let reach = Reach { allowed: Allowed::PublicAndLoopback, services };
        assert!(!admits(&reach, "127.0.0.1:81") && admits(&reach, "127.0.0.1:82"));
    }
}
