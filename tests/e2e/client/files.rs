//! `lockgate verify`, files as people save them, and a shell's manners.

use super::*;

/// As PowerShell's `>` writes it.
pub fn in_utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn verify_needs_no_server_and_says_what_is_wrong_with_a_build() {
    let evm = Evm::dev();
    let (shell, leg) = (Shell::new(&evm.api), Call::payment(fresh_address(), ether(2)));
    let body = json!({ "actions": [leg.action().with("/description", "café €")] });
    let (good, deadline) = (evm.build_body(&body), now() + 5);
    let builds = [
        (evm.build_body(&body.with("/actions/0/expires_at", deadline)), "expired", 7),
        (evm.build(&[Call::payment(leg.to, ether(1000))]), "failed", 5),
        (evm.api.stage(&body).ok(), "unsimulated", 5),
        (good.with("/actions/0/value", "1"), "tampered", 6),
        (good.with("/simulation/balanceChanges", json!([])), "tampered", 6),
        (good.with("/extra", 1), "tampered", 6),
        (good, "valid", 0),
    ];
    shell.save("keys.json", in_utf16(&evm.api.get("/.well-known/jwks.json").ok().to_string()));
    drop(evm);
    sleep_past(deadline);
    for (build, verdict, exit) in builds {
        shell.save("build.json", in_utf16(&format!("{build:#}")));
        let ran = shell.run("lockgate verify build.json --jwks keys.json");
        assert_eq!(ran.code, Some(exit), "{ran:?}");
        assert!(ran.stdout.contains(&format!("{}: ", verdict.to_uppercase())), "{ran:?}");
        let shows_payment = unwrapped(&ran.stdout).contains(&format!("Out -2 ETH to {}", leg.to));
        assert_eq!(shows_payment, matches!(verdict, "valid" | "expired"), "{ran:?}");
        let piped = shell.run("lockgate verify - --jwks keys.json --json < build.json").stdout;
        assert_eq!(serde_json::from_str::<Value>(&piped).unwrap()["verdict"], verdict);
    }
}

#[test]
fn json_and_toml_are_read_alike_however_they_were_saved() {
    let (server, payee) = (Home::empty().dev(""), fresh_address());
    let shell = Shell::new(&server.api("evm", server.ready["token"].text()));
    let action = json!({ "to": payee, "value": "1000000000000000001", "description": "é\nb" });
    let json = format!("{:#}", json!({ "actions": [action] }));
    let toml = format!(
        "[[actions]]\nto = '{payee}'\nvalue = 1000000000000000001\ndescription = '''é\nb'''"
    );
    let expected = shell.json(&format!("lockgate stage '{json}'"))["actions"].take();
    for (name, text) in [("body.json", json), ("body.toml", toml)] {
        for bytes in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), in_utf16(&text)] {
            shell.save(name, bytes);
            for source in [name.to_owned(), format!("- < {name}")] {
                assert_eq!(shell.json(&format!("lockgate stage {source}"))["actions"], expected);
            }
        }
    }
    let home = Home::empty();
    std::fs::write(home.path().join("lockgate.toml"), in_utf16("data_dir = 'data'\n")).unwrap();
    home.json("account create app");

    shell.save("latin.json", b"{\"a\": \"\xe9\"}");
    shell.save("twice.json", r#"{"actions": [], "actions": []}"#);
    for (arguments, cause) in [
        ("stage latin.json", "save it as UTF-8"),
        ("stage twice.json", "duplicate key"),
        ("simulate -", "standard input is empty"),
        ("simulate body.json", "holds no Build"),
        ("stage to=0x12 chain_id=1 --chain 2", "give it once"),
        ("actions show ../wallets", "is no id"),
        ("actions list --limit many", "--limit"),
    ] {
        let error = shell.refused(&format!("lockgate {arguments}"), 2);
        assert!(mentions(&error, cause), "{error}");
    }

    // The same server, under an address that is not a loopback one.
    let exposed = server.ready["url"].text().replace("127.0.0.1", "0.0.0.0");
    let error = shell.refused(&format!("lockgate wallets list --url {exposed}"), 2);
    assert!(mentions(&error, "--allow-http"), "{error}");
    let help = shell.run("lockgate run --help").ok();
    assert!(!help.contains(server.ready["token"].text()) && !help.contains("--token"));

    assert!(
        shell
            .run("lockgate completions bash | bash -n && lockgate completions zsh")
            .ok()
            .contains("accept-critical")
    );
    for command in ["catalog core", "completions bash"] {
        let ran = shell.run(&format!("(sleep 1; lockgate {command}; echo $? >&2) | true"));
        assert_eq!(ran.stderr, "141\n");
    }
}
