//! Where a plugin can connect. Every target is a listener of the test's own, on loopback.

use std::net::UdpSocket;

use super::scene::*;
use crate::harness::*;

const DENIED: &str = "PermissionDenied";
const REFUSED: &str = "Function not implemented";

/// With each client, and by each spelling of its address.
fn assert_out_of_reach(api: &Api, venue: &Venue) {
    let port = venue.port();
    for host in ["127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]", "localhost", "127.1", "2130706433"] {
        reach(api, "connect", format!("{host}:{port}")).refused("operation_failed");
    }
    let address = format!("127.0.0.1:{port}");
    failure(reach(api, "fetch", format!("http://{address}")), DENIED);
    failure(reach(api, "connect", &address), DENIED);
    failure(reach(api, "connect_by_hand", &address), DENIED);
    failure(reach(api, "fast_open", &address), REFUSED);
    failure(reach(api, "connect_unwatched", &address), "was cut short");
    assert!(!venue.was_reached());
}

fn fetch(api: &Api, venue: &Venue, url: &str) {
    std::thread::scope(|scope| {
        let call = scope.spawn(|| reach(api, "fetch", url).ok());
        Venue::answer(venue.next_request(), 7);
        assert_eq!(call.join().unwrap()["got"], 7);
    });
}

#[test]
fn by_default_nothing_on_this_machine_is_reached_whatever_the_client_or_the_name() {
    let (evm, venue) = (serve(&faulty()), Venue::open());
    // The name is resolved, and its address is what is refused.
    assert!(mentions(&reach(&evm.api, "look_up", "localhost").ok(), "127.0.0.1"));
    assert_out_of_reach(&evm.api, &venue);
    let cause =
        logged(&evm.server, &format!("faulty may not connect to 127.0.0.1:{}", venue.port()));
    assert!(cause.contains("not a public address") && cause.contains("`hosts`"), "{cause}");

    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    datagrams.set_nonblocking(true).unwrap();
    failure(reach(&evm.api, "datagram", datagrams.local_addr().unwrap()), REFUSED);
    assert!(datagrams.recv(&mut [0; 8]).is_err());
}

#[test]
fn hosts_opens_those_ports_and_no_other() {
    let [by_name, by_address, unlisted] = [(); 3].map(|()| Venue::open());
    let hosts =
        format!("hosts = ['LocalHost:{}', '127.0.0.1:{}']", by_name.port(), by_address.port());
    let evm = serve(&(faulty() + &hosts));
    let api = &evm.api;

    fetch(api, &by_name, &by_name.url());
    let address = format!("127.0.0.1:{}", by_address.port());
    fetch(api, &by_address, &format!("http://{address}"));
    for attempt in ["connect", "connect_by_hand", "connect_without_signals"] {
        reach(api, attempt, &address).ok();
        assert!(by_address.was_reached());
    }
    drop(by_address);
    failure(reach(api, "connect", &address), "ConnectionRefused");
    assert_out_of_reach(api, &unlisted);
}

#[test]
fn with_an_empty_list_a_plugin_cannot_even_look_a_name_up() {
    let evm = serve(&(faulty() + "hosts = []"));
    failure(reach(&evm.api, "look_up", "localhost"), "failed to lookup");
    logged(&evm.server, "faulty may not look up \"localhost\"");
}

#[test]
fn a_listed_name_that_leads_to_the_signer_does_not_open_it() {
    let signer = Venue::open();
    let table = format!(
        "[[signer]]\nkind = 'remote'\nurl = 'http://127.0.0.1:{}'\naddress = '{OPERATOR}'",
        signer.port()
    );
    let evm = serve(&(faulty() + &signer.hosts() + &table));
    failure(reach(&evm.api, "fetch", signer.url()), DENIED);
    logged(&evm.server, "it may be this server's signer or database");
    assert!(!signer.was_reached());
}

#[test]
fn a_bad_list_is_refused_unquoted() {
    let node = Anvil::start();
    for (hosts, cause) in [
        ("'hunter2.example:443'", "hosts: must be a list"),
        (
            "['a.example:443', 'https://b.example/hunter2']",
            "hosts[1]: must be a name or an address and a port",
        ),
    ] {
        let refusal = home(&node, &format!("{}hosts = {hosts}", faulty())).run("serve").failed();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
    }
}
