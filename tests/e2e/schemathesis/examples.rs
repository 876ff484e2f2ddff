//! Requests that the server will serve: no generator can guess an id, a signature or an attestation.

use alloy_signer::SignerSync;

use crate::harness::{solana::*, *};

/// Opens the account `name`, and returns its token with what `hooks.py` mixes in.
pub fn prepare(server: &Server, node: &EvmPeer, cluster: &Surfpool, name: &str) -> Value {
    let (me, my_key) = (fresh_address(), SvmWallet::funded(cluster).address);
    node.set_balance(me, ether(100));
    let token = all_scopes_token(&server.home, name, &[me.to_string(), my_key.to_string()]);
    let (evm, svm) = (server.api("evm", &token), server.api("svm", &token));
    let coin = deploy_token(node);
    let pay = batch(&[payment(1)]);
    let built = |body: &Value| {
        eventually("a Build on the latest block", || {
            let build = evm.build(body).ok();
            (simulated_block(&build, node.chain_id) == node.head()).then_some(build)
        })
    };

    let data = json!({ "signature": "approve(address,uint256)", "args": [OPERATOR, "5"] });
    let approve = json!({ "actions": [{ "to": coin, "data": data, "description": "Allow" }] });
    let message =
        json!({ "message": { "payload": { "kind": "evm_personal", "message": "Hello" } } });
    let transfer = [native::transfer(my_key, fresh_key(), SOL)];
    let complete = complete_lane(&compile(my_key, &transfer, &[], cluster.blockhash()));
    let (mut bodies, mut builds) = (vec![], vec![]);
    for body in [&pay, &approve, &message, &instruction_lane(&[&transfer]), &complete] {
        let (family, build) = match body.get("kind") {
            None => ("evm", built(body)),
            Some(_) => ("svm", svm.build(body).ok()),
        };
        bodies.push(json!({ "path": { "family": family }, "body": body }));
        builds.push(json!({ "path": { "family": family }, "body": { "build": build } }));
    }
    let send = json!({ "to": fresh_address(), "amount": "0.5" });
    let mut operations = bodies.clone();
    operations
        .push(bodies[0].with("/body", json!({ "operation": "evm_transfer", "arguments": send })));

    let [read, prompted, answered] = [(); 3].map(|()| evm.commit_one(&built(&pay))["id"].take());
    let answer = |result: Value| json!({ "path": { "id": answered }, "body": { "revision": 1, "result": result } });
    let turn = json!({ "message": "Hello", "sessionId": "kept", "userState": { "evm": { "address": me } } });
    let [turn_id, _] = ["kept", "doomed"].map(|session| {
        let mut page =
            evm.post_text("/v1/agent/chat", turn.with("/sessionId", session).to_string()).ok();
        page["events"][0]["turn_id"].take()
    });
    let budget =
        json!({ "chain": node.chain_id, "asset": "native", "perWindow": "5", "windowSeconds": 60 });
    let terms = json!({ "expiresAt": now() + 3600, "chains": [node.chain_id], "apps": ["default"], "budgets": [budget] });
    let grant = evm.post(&format!("/v1/wallets/{me}/grants"), &terms).ok();
    let tool = |name: &str, body: Value| json!({ "path": { "app": "default", "operation": name }, "body": body });
    let mcp = |method: &str, params: Value| json!({ "body": { "jsonrpc": "2.0", "id": 1, "method": method, "params": params } });
    let wrap = json!({ "contract": "0x4200000000000000000000000000000000000006", "wei": "5", "usd_amount": 1 });

    // What could end the token or lock its wallets is done as another account.
    let [locked, unlinked] = [(); 2].map(|()| fresh_address().to_string());
    let spare = all_scopes_token(
        &server.home,
        &format!("{name}-spare"),
        &[locked.clone(), unlinked.clone()],
    );
    let (other, newcomer) = (evm.with_token(&spare), Wallet::random());
    let challenge =
        other.post("/v1/wallets/challenges", &json!({ "address": newcomer.address })).ok();
    let signature = newcomer.key.sign_message_sync(challenge["message"].text().as_bytes()).unwrap();
    let issued = other.issue_token(&json!({ "scopes": ["agent:read"] })).ok();

    let shared = fresh_address();
    server.home.json(&format!("wallet link --account {name}-spare {shared} --approvals 2"));
    // No example names this token: Schemathesis would go on to revoke it, which ends the changes that it asked for.
    let second =
        server.home.json(&format!("token create --account {name}-spare --scope wallet:admin"));
    let [to_approve, to_decline] = [1, 2].map(|hours| {
        let (path, terms) = (
            format!("/v1/wallets/{shared}/grants"),
            terms.with("/expiresAt", now() + hours * 3600),
        );
        evm.with_token(second["token"].text()).post(&path, &terms).body["pendingChanges"][0]["id"]
            .take()
    });
    let kept = evm.post(&format!("/v1/wallets/{me}/grants"), &terms).ok();

    let mut examples = json!({
        "stage": bodies, "build": operations, "simulate": builds, "commit": builds,
        "invoke_read": [{ "path": { "family": "evm", "read": "balance" }, "body": { "address": me } }],
        "post_result": [answer(rejected()), answer(submitted(&[B256::repeat_byte(1)]))],
        "approve": [{ "body": { "revision": 1 } }],
        "record_prompt": [{ "path": { "id": prompted }, "body": { "revision": 1, "attempt": 1, "pin": "0" } }],
        "get_label": [{ "query": { "chain": node.chain_id, "asset": coin } }],
        "start_turn": [{ "body": turn.with("/sessionId", "more") }],
        "interrupt_turn": [{ "body": { "turnId": turn_id } }],
        "post_turn_result": [{ "body": { "revision": 1, "result": rejected() } }],
        "get_session": [{ "path": { "id": "kept" } }],
        "edit_session": [{ "path": { "id": "kept" }, "body": { "title": "Rent" } }],
        "delete_session": [{ "path": { "id": "doomed" } }],
        "create_challenge": [{ "body": { "address": fresh_address() } }],
        "create_grant": [{ "body": terms }],
        "draft_grant": [{ "body": terms }],
        "get_grant": [{ "path": { "id": kept["id"] } }],
        "edit_grant": [{ "path": { "id": kept["id"] }, "body": { "maxLossBps": 100, "budgets": [budget] } }],
        "revoke_grant": [{ "path": { "id": grant["id"] } }],
        "issue_token": [{ "body": { "scopes": ["agent:read"], "apps": ["default"], "expiresAt": now() + 3600 } }],
    });
    examples["describe_app_operation"] =
        json!([{ "path": { "app": "default", "operation": "evm_transfer" } }]);
    let named =
        |name: &str| json!({ "path": { "name": name }, "body": { "address": fresh_address() } });
    Reply::of(evm.request(Method::PUT, "/v1/address-book/doomed").json(&named("")["body"])).ok();
    examples["put_contact"] = json!([named("hosting")]);
    examples["delete_contact"] = json!([{ "path": { "name": "doomed" } }]);
    examples["get_spending"] = json!([{ "query": { "from": "2020-01-01", "token": "native" } }]);
    examples["invoke_skill_operation"] = json!([{ "body": wrap }]);
    examples["invoke_app_operation"] = json!([
        tool("evm_transfer", send.clone()),
        tool("evm_stage_tx", approve["actions"][0].clone()),
        tool("evm_simulate", json!({ "ids": [1] })),
        tool("evm_commit_txs", json!({ "ids": [1] })),
        tool("evm_get_token_holdings", json!({ "tokens": [coin] })),
        tool("svm_transfer", send.with("/to", fresh_key().to_string())),
        tool("svm_get_account_info", json!({ "address": my_key.to_string() })),
    ]);
    examples["mcp"] = json!([
        mcp("tools/list", json!({})),
        mcp("tools/call", json!({ "name": "evm_transfer", "arguments": send })),
    ]);
    let idle =
        all_scopes_token(&server.home, &format!("{name}-idle"), &[fresh_address().to_string()]);
    json!({
        "token": token,
        "idle": { "token": idle, "operations": ["lock_wallets", "unlock_wallets"] },
        "path": {
            "family": "evm", "app": "wrapper", "skill": "wrapper%2Fwrapping", "operation": "wrap", "read": "context",
            "id": read, "actionId": read, "leg": "leg_1", "sessionId": "kept", "address": me, "name": "hosting",
        },
        "examples": examples,
        "spare": { "token": spare, "examples": {
            "set_policy": [{ "path": { "address": locked }, "body": { "mode": "denied" } }],
            "unlink_wallet": [{ "path": { "address": unlinked } }],
            "link_wallet": [{ "body": { "challenge": challenge["id"], "signature": signature.to_string() } }],
            "approve_change": [{ "path": { "id": to_approve } }],
            "decline_change": [{ "path": { "id": to_decline } }],
            "name_token": [{ "path": { "id": issued["id"] }, "body": { "name": "reader" } }],
            "revoke_token": [{ "path": { "id": issued["id"] } }],
        } },
    })
}
