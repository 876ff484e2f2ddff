//! Webhooks over TLS, to Node's own HTTPS server.

use std::process::Command;

use super::*;

#[test]
fn an_event_goes_only_to_a_receiver_whose_certificate_is_trusted_and_for_its_name() {
    let (authority, stranger) = (Authority::found(), Authority::found());
    let mut tables = String::new();
    let mut receivers = [
        ("honest", &authority, "IP:127.0.0.1"),
        ("misnamed", &authority, "DNS:other.test"),
        ("untrusted", &stranger, "IP:127.0.0.1"),
    ]
    .map(|(name, issuer, subject)| {
        let script = repository().join("tests/js/https-receiver.js");
        let mut receiver = Process::spawn(Command::new("node").arg(script).args(issuer.issue(subject)));
        let port = receiver.wait_for_line(|line| line.strip_prefix("port ").map(str::to_owned));
        tables += &format!("[[webhook]]\nname = '{name}'\nurl = 'https://127.0.0.1:{port}'\nsecret = '${{SECRET}}'\n");
        receiver
    });
    let node = Anvil::start();
    let mut home = home(&node, &tables);
    home.environment.push(("SSL_CERT_FILE", authority.root().display().to_string()));
    let evm = Evm::serve_from(node, home);

    evm.commit(&[payment(1)]);

    receivers[0].wait_for_line(|line| line.starts_with("received ").then_some(()));
    for (name, receiver) in ["misnamed", "untrusted"].iter().zip(&receivers[1..]) {
        let is_refusal = |line: &str| line.contains(name) && line.contains("certificate");
        eventually("a refusal", || evm.server.output().lines().any(is_refusal).then_some(()));
        assert!(!receiver.output().contains("received"));
    }
}
