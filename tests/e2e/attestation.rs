//! A third party checks a Build with a JOSE library and the published keys.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

fn published_keys(api: &Api) -> Value {
    Reply::of(api.anonymous(Method::GET, "/.well-known/jwks.json")).ok()
}

fn signing_key_of(api: &Api, build: &Value) -> Value {
    inspect_builds(std::slice::from_ref(build), Some(&published_keys(api)))[0].header["kid"].clone()
}

#[test]
fn jose_verifies_the_attestation_and_javascript_recomputes_its_hashes() {
    let evm = Evm::dev();
    let body = batch(&evm.uniswap().approve_and_swap(ether(100), evm.me()));
    let builds = [evm.api.stage(&body).ok(), evm.build_body(&body)];
    let keys = published_keys(&evm.api);
    let inspected = inspect_builds(&builds, Some(&keys));

    for (build, seen) in builds.iter().zip(&inspected) {
        assert_eq!([&build["digest"], &seen.claims["digest"]], [&seen.digest; 2]);
        assert_eq!(
            [&seen.claims["status"], &seen.claims["exp"]],
            [&build["status"], &build["expiresAt"]]
        );
        assert_eq!(seen.header["kid"].text(), keys["keys"][0]["kid"]);
    }
    assert_eq!(inspected[0].claims.get("evidence"), None);
    assert_eq!(inspected[1].claims["evidence"], inspected[1].evidence);
    assert_eq!(keys["keys"][0].get("d"), None, "the private key is published");
}

#[test]
fn a_build_with_awkward_text_and_huge_amounts_survives_javascript() {
    let evm = Evm::dev();
    let description = "é \u{1F600} \u{2028} \u{202E} \u{7F} \0 \u{1B}[2J \"\\ </script> '; --";
    let body =
        batch(&[evm.uniswap().approve(U256::MAX), Call::payment(fresh_address(), ether(99))]);
    let build = evm.build_body(&body.with("/actions/0/description", description));
    assert_eq!(build["actions"][0]["label"], description);

    let seen = &inspect_builds(std::slice::from_ref(&build), None)[0];
    assert_eq!(build["digest"], seen.digest);
    let committed =
        evm.api.post_text(&evm.api.route("commit"), format!("{{\"build\":{}}}", seen.text)).ok();
    let stored = evm.api.refresh(&actions_of(&committed)[0]);
    assert_eq!(stored["request"]["transactions"][0]["label"], description);
}

#[test]
fn an_unsigned_attestation_is_refused() {
    let evm = Evm::dev();
    let build = evm.build(&[payment(1)]);
    let parts: Vec<_> = build["attestation"].text().split('.').collect();
    // {"alg":"none"}
    let no_algorithm = "eyJhbGciOiJub25lIn0";

    for header in [no_algorithm, parts[0]] {
        let unsigned = build.with("/attestation", format!("{header}.{}.", parts[1]));
        evm.api.commit(&unsigned).refused("build_invalid");
    }
}

#[test]
fn after_rotation_old_builds_commit_until_their_key_is_retired() {
    let mut evm = Evm::serve("");
    let (kept, lost) = (evm.build(&[payment(1)]), evm.build(&[payment(2)]));
    let old_key = signing_key_of(&evm.api, &kept);
    let wait_for_keys = |api: &Api, count: usize| {
        eventually("the keys", || {
            (published_keys(api)["keys"].items().len() == count).then_some(())
        });
    };

    evm.server.home.json("key rotate");
    wait_for_keys(&evm.api, 2);
    let newer = evm.build(&[payment(3)]);
    assert_ne!(signing_key_of(&evm.api, &newer), old_key);
    evm.api.commit(&kept).ok();

    evm.server.home.run(&format!("key retire {}", old_key.text())).ok();
    wait_for_keys(&evm.api, 1);
    let repeat = evm.api.commit(&kept).refused("build_invalid");
    assert!(repeat["message"].text().contains("look for its Actions"), "{repeat}");
    evm.api.commit(&lost).refused("build_invalid");

    evm.restart();
    evm.api.commit(&lost).refused("build_invalid");
    evm.api.commit(&newer).ok();
}

#[test]
fn only_their_owner_can_read_the_keys() {
    let evm = Evm::serve("");
    let home = &evm.server.home;
    let file = home.data_dir().join("attestation-keys.json");
    let mode = || file.metadata().unwrap().permissions().mode() & 0o777;

    assert_eq!(mode(), 0o600);
    home.json("key rotate");
    assert_eq!(mode(), 0o600);

    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    let complaint = home.run("serve").failed();
    assert!(
        complaint.contains("attestation-keys.json") && complaint.contains("600"),
        "{complaint}"
    );
}
