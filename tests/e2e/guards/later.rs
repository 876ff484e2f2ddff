//! Guards are asked again at commit, at an owner's approval, at release and before each hosted signature.

use super::*;

fn allowing(contracts: Value) -> Value {
    json!({ "evm": { "chain_ids": [31337, 4242], "contracts": contracts } })
}

/// A server that signs for anvil's own account, with anvil as the signer, under a grant that asks the owner.
struct Hosted {
    server: Server,
    api: Api,
    node: EvmPeer,
}

impl Hosted {
    fn start(table: &Value) -> Self {
        let node = Anvil::start();
        let signer = format!("kind = 'remote'\nurl = '{}'\naddress = '{OPERATOR}'", node.url);
        let home = home_on(&node, &format!("{HOUSE}[[signer]]\n{signer}"), table);
        home.json("account create app");
        home.json(&format!("wallet link --account app {OPERATOR} --mode auto"));
        let scopes = "pipeline:execute,agent:actions:resolve,custody:delegate,wallet:admin";
        let token = home.json(&format!("token create --account app --scope {scopes}"));
        let server = home.serve();
        let api = server.api("evm", token["token"].text());
        let budgets = [json!({ "chain": 31337, "asset": "native", "perCommit": ether(1) })];
        let grant = json!({
            "expiresAt": now() + 3600, "chains": [31337], "budgets": budgets, "otherwise": "ask",
        });
        api.post(&format!("/v1/wallets/{OPERATOR}/grants"), &grant).ok();
        Self { server, api, node }
    }

    fn commit(&self, body: &Value) -> Value {
        self.api.commit_one(&self.api.build(body).ok())
    }

    fn approve(&self, action: &Value) -> Reply {
        let revision = json!({ "revision": action["revision"] });
        self.api.post(&format!("{}/approve", action_path(action)), &revision)
    }

    fn restart_with(&mut self, table: &Value) {
        save(&self.server.home, "house.json", table);
        self.server.restart();
        self.api = self.server.api("evm", &self.api.token);
    }
}

#[test]
fn over_the_confirm_cap_no_grant_signs_and_the_owner_cannot_approve_what_a_guard_refuses() {
    let mut hosted = Hosted::start(&json!({ "limits": { "confirm_cap": 10 } }));
    let calls = [payment(1), payment(2), payment(3)];
    let [small, large, unsaid] = [(0, Some(10)), (1, Some(11)), (2, None)]
        .map(|(at, usd)| hosted.commit(&batch(&calls[at..=at]).with("/actions/0/usd_amount", usd)));
    hosted.api.wait_for(&small, "completed");
    assert_eq!([&large["held"]["rule"], &unsaid["held"]["rule"]], ["findings"; 2]);

    hosted.restart_with(&json!({ "limits": { "confirm_cap": 10, "hard_cap": 11 } }));
    assert_refused(hosted.approve(&unsaid), "house", "no usd_amount");
    hosted.approve(&large).ok();
    hosted.api.wait_for(&large, "completed");
    assert_eq!(calls.map(|call| hosted.node.balance(call.to)), [1, 2, 0].map(U256::from));
}

#[test]
fn a_leg_that_a_new_guard_refuses_is_not_signed() {
    let calls = [payment(1), payment(2)];
    let mut hosted = Hosted::start(&allowing(json!({})));
    hosted.node.pause_mining();
    let action = hosted.commit(&batch(&calls));
    hosted.api.wait_for(&action, "submitted");

    hosted.restart_with(&allowing(json!({ "FIRST": calls[0].to })));
    let ended = eventually("the Action to fail", || {
        hosted.node.mine(1);
        Some(hosted.api.refresh(&action)).filter(|action| action["state"] != "submitted")
    });
    assert!(mentions(&ended["outcome"]["reason"], "house refuses it: in step 2"), "{ended:#}");
    assert_eq!(calls.map(|call| hosted.node.balance(call.to)), [1, 0].map(U256::from));
}

#[test]
fn a_new_guard_stops_a_reviewed_build_and_a_queued_action() {
    let (node, other) = (Anvil::start(), Anvil::with(&["--chain-id", "4242"]));
    let settings = evm_chain(4242, &[&other.url]) + HOUSE;
    let home = home_on(&node, &settings, &allowing(json!({})));
    let mut evm = Evm::serve_from(node, home);
    other.set_balance(evm.me(), ether(1));
    let calls = [payment(1), payment(2)];
    let body = batch(&calls).with("/actions/0/chain_id", 31337).with("/actions/1/chain_id", 4242);
    let reviewed = evm.build_body(&body);
    let committed = evm.api.commit(&evm.build_body(&body)).ok();
    let [first, second] = actions_of(&committed) else { panic!("not two Actions: {committed:#}") };

    save(&evm.server.home, "house.json", allowing(json!({ "FIRST": calls[0].to })));
    evm.restart();
    assert_refused(evm.api.commit(&reviewed), "house", "in step 2");
    evm.complete(first);
    let ended = evm.api.wait_for(second, "failed");
    assert!(mentions(&ended, "house refuses it: in step 2"), "{ended:#}");
}
