//! Which addresses are public: those of the internet, less this machine's own networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use if_addrs::IfAddr;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, d: u8, bits: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), bits)
}

const fn v6(a: u16, b: u16, bits: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), bits)
}

/// IANA's special-purpose blocks, multicast and the reserved rest.
const SPECIAL_V4: [Ipv4Net; 15] = [
    v4(0, 0, 0, 0, 8),
    v4(10, 0, 0, 0, 8),
    v4(100, 64, 0, 0, 10),
    v4(127, 0, 0, 0, 8),
    // It looks public, and is the host of each machine on Azure.
    v4(168, 63, 129, 16, 32),
    v4(169, 254, 0, 0, 16),
    v4(172, 16, 0, 0, 12),
    v4(192, 0, 0, 0, 24),
    v4(192, 0, 2, 0, 24),
    v4(192, 88, 99, 0, 24),
    v4(192, 168, 0, 0, 16),
    v4(198, 18, 0, 0, 15),
    v4(198, 51, 100, 0, 24),
    v4(203, 0, 113, 0, 24),
    v4(224, 0, 0, 0, 3),
];

const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Documentation, and tunnels that could end at any IPv4 address.
const SPECIAL_V6: [Ipv6Net; 4] =
    [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3fff, 0, 20)];
/// A network without IPv4 reaches an IPv4 address by putting this before it.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

pub(super) fn check(ip: IpAddr) -> Result<(), &'static str> {
    if !is_on_the_internet(ip) {
        return Err("it is not a public address; list it in the plugin's `hosts`");
    }
    // From here, a firewall does not stand before a service on the machine's own public address.
    let networks = own_networks().ok_or("this machine's own addresses cannot be listed")?;
    if networks.iter().any(|network| network.contains(&ip)) {
        return Err("it is on this machine's own network; list it in the plugin's `hosts`");
    }
    Ok(())
}

fn is_on_the_internet(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => !SPECIAL_V4.iter().any(|block| block.contains(&ip)),
        IpAddr::V6(ip) if NAT64.contains(&ip) => {
            is_on_the_internet(Ipv4Addr::from_bits(ip.to_bits() as u32).into())
        }
        IpAddr::V6(ip) => {
            GLOBAL_V6.contains(&ip) && !SPECIAL_V6.iter().any(|block| block.contains(&ip))
        }
    }
}

fn own_networks() -> Option<Vec<IpNet>> {
    let network = |interface: if_addrs::Interface| match interface.addr {
        IfAddr::V4(own) => IpNet::new(own.ip.into(), own.prefixlen).ok(),
        IfAddr::V6(own) => IpNet::new(own.ip.into(), own.prefixlen).ok(),
    };
    if_addrs::get_if_addrs().ok()?.into_iter().map(network).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn each_block_ends_where_iana_says() {
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
                      198.20.0.0 223.255.255.255 2606:4700::1111 2001:200::1 64:ff9b::808:808";
        let special = "0.0.0.0 100.127.255.255 168.63.129.16 169.254.169.254 198.19.255.255 240.0.0.1 \
                       :: ::1 ::7f00:1 fd00:ec2::254 fe80::1 ff02::1 2002:7f00:1:: 2001::1 \
                       64:ff9b::a00:1 64:ff9b:1::808:808";
        for (addresses, expected) in [(public, true), (special, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_on_the_internet(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn the_machines_networks_are_read_with_their_masks() {
        assert!(own_networks().unwrap().contains(&"127.0.0.1/8".parse().unwrap()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 8192, ..Default::default() })]

        #[test]
        fn nothing_that_the_standard_library_calls_special_is_public(bits: u32) {
            let ip = Ipv4Addr::from_bits(bits);
            if ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.is_multicast() {
                prop_assert!(!is_on_the_internet(ip.into()));
            }
        }
    }
}
