use std::fs::File;
use std::time::UNIX_EPOCH;

use super::scene::*;
use crate::harness::*;

#[test]
fn a_plugin_that_cannot_be_served_is_refused_by_name() {
    let node = Anvil::start();
    let secrets = |name: &str, table: &str| plugin_table(name) + "secrets = " + table;
    for (table, cause) in [
        (plugin_table("needs_interface"), "interface: time_travel_v1"),
        (
            plugin_table("needs_hook"),
            "\"needs-hook/trading\" requires the host hook \"value_at_risk\"",
        ),
        (plugin_table("needs_newer_host"), "FFI version mismatch: plugin=2, host=1"),
        (plugin_table("faulty"), "requires the secret \"FAULTY_KEY\""),
        (secrets("faulty", "{ FAULTY_KEI = '${VENUE_KEY}' }"), "declares no secret \"FAULTY_KEI\""),
        (secrets("faulty", "{ FAULTY_KEY = '${UNSET}' }"), "variable \"UNSET\" is not set"),
        (secrets("faulty", "{ FAULTY_KEY = '${SHORT}' }"), "\"FAULTY_KEY\" has fewer than 6"),
        (secrets("faulty", "{ FAULTY_KEY = '${A_TOOL}' }"), "also in a name or a skill"),
        (secrets("faulty", "{ FAULTY_KEY = 'hunter2' }"), "must be \"${NAME}\""),
        (secrets("faulty", "'hunter2'"), "secrets: must be a table"),
        (
            secrets("bystander", "{ ACCOUNT_KEY = '${VENUE_KEY}' }"),
            "user's own secret \"ACCOUNT_KEY\"",
        ),
        (faulty() + "workers = 0", "workers: must be from 1 to 64"),
        (faulty() + "timeout = 5", "unknown field `timeout`"),
        ("[[plugin]]\nfile = 'absent.so'".to_owned(), "absent.so: cannot read the file"),
        ("[[plugin]]\nfile = '.'".to_owned(), "it is not a file"),
        (
            "[[plugin]]\nfile = 'lockgate.toml'\nallow_unconfined = true".to_owned(),
            "failed to dlopen",
        ),
    ] {
        let mut home = home(&node, &table);
        home.environment.extend([("SHORT", "abc".to_owned()), ("A_TOOL", "misbehave".to_owned())]);
        let refusal = home.run("serve").failed();
        assert!(refusal.contains(cause), "`{cause}` is not in: {refusal}");
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn the_operator_can_share_a_users_own_secret() {
    let keys = "secrets = { ACCOUNT_KEY = '${VENUE_KEY}' }\nshare_user_secrets = true";
    let evm = serve(&(plugin_table("bystander") + keys));
    let seen = invoke(&evm.api, "bystander/secrets", json!({})).ok();
    assert_eq!(seen["secrets"], json!(["ACCOUNT_KEY"]));
}

#[test]
fn a_file_that_changed_since_the_start_is_not_run() {
    let node = Anvil::start();
    let home = home(&node, &faulty().replace(plugin("faulty").to_str().unwrap(), "copy.so"));
    let copy = home.path().join("copy.so");
    std::fs::copy(plugin("faulty"), &copy).unwrap();
    let mut evm = Evm::serve_from(node, home);

    File::open(copy).unwrap().set_modified(UNIX_EPOCH).unwrap();

    failure(
        invoke(&evm.api, "faulty/count", json!({})),
        "did not start: the plugin's file has changed",
    );
    evm.restart();
    assert_eq!(count(&evm.api)["calls"], 1);
}
