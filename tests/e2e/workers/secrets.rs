use super::scene::*;
use crate::harness::*;

fn backwards(text: &str) -> String {
    text.chars().rev().collect()
}

#[test]
fn a_secret_reaches_its_own_app_and_comes_out_nowhere() {
    let evm = serve(&(faulty() + &plugin_table("bystander")));
    let api = &evm.api;

    let leaked = invoke(api, "faulty/leak", json!({})).ok();
    let expected = json!({ "backwards": backwards(KEY), "in": ["<[redacted]>"], "[redacted]": 1 });
    assert_eq!(leaked, expected);
    let error = failure(misbehave(api, "error"), "the venue refused [redacted]");
    assert!(!error.contains(char::is_control), "{error:?}");
    let huge = failure(misbehave(api, "huge_error"), "[redacted]");
    assert!(huge.len() < 4096 && !huge.contains("hunt"), "{huge}");
    misbehave(api, "print_long_line").ok();
    failure(misbehave(api, "panic"), "panicked");

    let other = invoke(api, "bystander/secrets", json!({})).ok();
    assert_eq!(other["secrets"], json!([]));
    assert!(!mentions(&other, "VENUE_KEY"), "{other}");
    #[cfg(target_os = "linux")]
    assert_eq!(other["variables"], json!([]));

    assert_eq!(logged(&evm.server, "the key is "), "[redacted]");
    assert_eq!(logged(&evm.server, "panicking with "), "[redacted]");
    logged(&evm.server, "after the long line");
    assert!(!evm.server.output().contains("hunt"));
    assert!(evm.server.home.files_containing("hunter2").is_empty());
}

#[test]
fn dev_takes_declared_secrets_from_its_environment() {
    let mut home = Home::empty();
    let plugins =
        ["faulty", "bystander"].map(|name| format!("--plugin {}", plugin(name).display()));
    let refusal = home.run(&format!("dev --listen 127.0.0.1:0 {}", plugins[0])).failed();
    assert!(refusal.contains("requires the secret \"FAULTY_KEY\" in the environment"), "{refusal}");

    // The plugin's author has left this one in a tool's description.
    home.environment.push(("FAULTY_KEY", " built-in-key\r\n".to_owned()));
    home.environment.push(("ACCOUNT_KEY", "the developer's own".to_owned()));
    let server = home.dev(&plugins.join(" "));
    let api = server.api("evm", server.ready["token"].text());

    assert_eq!(invoke(&api, "faulty/leak", json!({})).ok()["backwards"], backwards("built-in-key"));
    assert_eq!(
        invoke(&api, "bystander/secrets", json!({})).ok()["secrets"],
        json!(["ACCOUNT_KEY"])
    );
    let descriptor = api.get("/v1/pipeline/apps/faulty/operations/leak").ok();
    assert_eq!(descriptor["description"], "Repeats its secret, as in Bearer [redacted].");
}
