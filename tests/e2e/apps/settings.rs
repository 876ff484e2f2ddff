//! A plugin's `chain`, `env` and `state`.

use super::*;

const KEY: &str = "hunter2-hunter2";

fn told(api: &Api) -> Value {
    api.post(&href("bystander", "surroundings"), &json!({})).ok()
}

#[test]
fn steps_that_name_no_chain_go_to_the_plugins_unless_the_caller_selects_another() {
    let (node, other, home) = (Anvil::start(), Anvil::with(&["--chain-id", "4242"]), Home::empty());
    home.configure(&format!(
        "{}{}confirmations = 1\n{}chain = 4242\n{}",
        evm_chain(node.chain_id, &[&node.url]),
        evm_chain(4242, &[&other.url]),
        plugin_table("relay"),
        relay_in(&home, "common"),
    ));
    let (evm, payee) = (Evm::serve_from(node, home), fresh_address());
    other.set_balance(evm.me(), ether(1));
    let paying = |step: Value| {
        relayed(ToolReturn::with_route(0, aomi_sdk::RouteStep::on_return("stage_tx", step)))
    };
    let step = pay(payee, 7).with("/chain_id", Value::Null);
    let request = json!({ "operation": href(APP, "relay"), "arguments": paying(step.clone()) });
    let chain_of = |request: &Value| evm.api.build(request).ok()["actions"][0]["chain_id"].take();
    assert_eq!(chain_of(&request.with("/chain", 31337)), 31337);
    assert_eq!(chain_of(&request.with("/arguments", paying(step.with("/chain_id", 31337)))), 31337);
    let without = evm.api.build(&request.with("/operation", href("common", "relay")));
    assert!(mentions(&without.refused("operation_failed"), "set the plugin's `chain`"));
    let order = json!({ "nonce": 1, "legs": [] });
    assert_eq!(evm.api.post(&href(APP, "typed"), &order).ok()["domain"]["evm"]["chain_id"], 4242);

    let action = evm.api.commit_one(&evm.api.build(&request).ok());
    evm.api.report(&action, &submitted(&evm.wallet.execute(&other, &action["request"]))).ok();
    evm.api.wait_for(&action, "completed");
    assert_eq!([other.balance(payee), evm.node.balance(payee)], [U256::from(7), U256::ZERO]);
}

#[test]
fn a_plugin_gets_its_own_env_and_state_and_what_came_from_a_variable_stays_private() {
    let node = Anvil::start();
    let mut home = Home::configured(&format!(
        "{}{}env = {{ VENUE_URL = 'https://test.venue.example/${{KEY}}', RETRIES = 3 }}\n\
         state = {{ api_key = '${{KEY}}', limits = [1, true], domain.venue.region = 'eu' }}\n{}",
        evm_chain(node.chain_id, &[&node.url]),
        plugin_table("bystander"),
        plugin_table("relay"),
    ));
    home.environment.push(("KEY", KEY.to_owned()));
    let evm = Evm::serve_from(node, home);
    let (told, evm_domain) =
        (told(&evm.api), json!({ "address": evm.me().to_string(), "chain_id": 31337 }));
    assert_eq!(
        told["env"],
        json!({ "VENUE_URL": "https://test.venue.example/[redacted]", "RETRIES": "3" })
    );
    let domain = json!({ "venue": { "region": "eu" }, "evm": evm_domain });
    assert_eq!(
        told["state"],
        json!({ "api_key": "[redacted]", "limits": [1, true], "domain": domain })
    );
    let backwards = String::from_iter(KEY.chars().rev());
    assert_eq!(told["backwards"].text().matches(&backwards).count(), 2);
    assert!(!evm.server.output().contains(KEY));
    let others = evm.api.post(&href(APP, "typed"), &json!({ "nonce": 1, "legs": [] })).ok();
    assert_eq!(others["domain"].keys(), ["evm"]);
}

#[test]
fn dev_gives_plugins_the_variables_that_it_is_told_to() {
    let options = format!(
        "--plugin {} --plugin-env VENUE_URL=http://test?a=$b$$",
        plugin("bystander").display()
    );
    let server = Home::empty().dev(&options);
    let api = server.api("evm", server.ready["token"].text());
    assert_eq!(told(&api)["env"], json!({ "VENUE_URL": "http://test?a=$b$$" }));
}

#[test]
fn a_setting_that_cannot_hold_stops_the_server_and_is_named() {
    let node = Anvil::start();
    for (setting, named) in [
        ("chain = 1", "chain: this server has no chain 1"),
        ("chain = 'base'", "expected a chain id"),
        ("chain = [31337, '31337']", "at most one chain id"),
        (&format!("env = '{KEY}'"), "env: must be a table"),
        (&format!("env = {{ A = ['{KEY}'] }}"), "\"A\" must be text"),
        ("env = { A = '${UNSET}' }", "UNSET is not set"),
        ("env = { 'A=B' = 'c' }", "letters, digits"),
        ("env = { LD_PRELOAD = 'x.so' }", "before it is confined"),
        ("state = { domain.evm.address = '0x0' }", "the caller's wallets"),
    ] {
        let tables = evm_chain(node.chain_id, &[&node.url]) + &plugin_table("bystander") + setting;
        let refusal = Home::configured(&tables).run("serve").failed();
        assert!(refusal.contains(named) && !refusal.contains(KEY), "{setting}: {refusal}");
    }
}
