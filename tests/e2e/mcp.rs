//! The official TypeScript MCP client, over streamable HTTP and over `lockgate mcp`.

use aomi_sdk::{ToolReturn, host};

use crate::agent::script::assert_typed;
use crate::authority::scene::Scene;
use crate::harness::{solana::*, *};
use crate::messages::{token_domain, typed};

const SCOPES: &str = "mcp:pipeline,pipeline:execute";

#[derive(Clone, Copy)]
struct Client<'a> {
    api: &'a Api,
    app: &'a str,
    is_stdio: bool,
    /// `legacy` has sessions. `auto` takes the newest protocol, which has none.
    negotiation: &'a str,
}

impl<'a> Client<'a> {
    fn of(api: &'a Api) -> Self {
        Self { api, app: "default", is_stdio: false, negotiation: "legacy" }
    }

    /// Makes the calls on one connection.
    fn connect(self, calls: &[(&str, Value)]) -> Value {
        let Self { api, app, is_stdio, negotiation } = self;
        let binary = is_stdio.then_some(lockgate_binary());
        let job = json!({
            "url": api.url, "token": api.token, "app": app, "binary": binary, "negotiation": negotiation, "calls": calls,
        });
        serde_json::from_slice(&run_script("mcp-client.js", &[], &job.to_string())).unwrap()
    }

    fn call<const N: usize>(self, calls: [(&str, Value); N]) -> [Value; N] {
        let results = self.connect(&calls)["results"].take();
        std::array::from_fn(|index| {
            let content = results[index]["structuredContent"].clone();
            assert_eq!(results[index]["isError"] == true, content.get("error").is_some());
            content
        })
    }
}

fn token(evm: &Evm, scopes: &str) -> Api {
    let created = evm.server.home.json(&format!("token create --account app --scope {scopes}"));
    evm.api.with_token(created["token"].text())
}

fn with_plugin() -> Evm {
    let node = Anvil::start();
    let chain = evm_chain(node.chain_id, &[&node.url]);
    Evm::serve_from(
        node,
        Home::configured(&format!("{chain}confirmations = 1\n{}", plugin_table("relay"))),
    )
}

#[test]
fn a_transfer_completes_on_each_family_over_each_transport() {
    let (node, cluster) = (Anvil::start(), Surfpool::start());
    let chains =
        evm_chain(node.chain_id, &[&node.url]) + "confirmations = 1\n" + &svm_cluster(&cluster.url);
    let (evm, wallet) =
        (Evm::serve_from(node, Home::configured(&chains)), SvmWallet::funded(&cluster));
    evm.server.home.json(&format!("wallet link --account app {}", wallet.address));
    let api = token(&evm, SCOPES);

    for (is_stdio, negotiation) in
        [(false, "legacy"), (false, "auto"), (true, "legacy"), (true, "auto")]
    {
        let client = Client { is_stdio, negotiation, ..Client::of(&api) };
        let (payee, svm_payee) = (fresh_address(), fresh_key());
        let [_, simulated, on_evm, again, _, _, on_svm] = client.call([
            ("evm_transfer", json!({ "to": payee, "amount": "1.5" })),
            ("evm_simulate", json!({})),
            ("evm_commit_txs", json!({})),
            ("evm_commit_txs", json!({})),
            ("svm_transfer", json!({ "to": svm_payee.to_string(), "amount": "1.5" })),
            ("svm_simulate", json!({})),
            ("svm_commit_txs", json!({})),
        ]);
        assert_eq!(
            simulated["summary"]["assetsOut"][0]["amount"], "1500000000000000000",
            "{simulated}"
        );
        assert_eq!(again["actions"], on_evm["actions"]);
        let [on_evm, on_svm] = [on_evm, on_svm].map(|committed| {
            let action = evm.api.refresh(&committed["actions"][0]);
            assert_eq!(committed["actions"][0]["reviewUrl"], action["reviewUrl"]);
            action
        });
        evm.complete(&on_evm);
        evm.api
            .report_on_latest(&on_svm, &submitted(&wallet.execute(&cluster, &on_svm["request"])))
            .ok();
        evm.api.wait_for(&on_svm, "completed");

        let ended = client.call(
            [&on_evm, &on_svm].map(|action| ("lockgate_get_action", json!({ "id": action["id"] }))),
        );
        assert_eq!(ended.map(|action| action["state"].clone()), ["completed", "completed"]);
        assert_eq!(
            (evm.node.balance(payee), cluster.balance(svm_payee)),
            (ether(3) / U256::from(2), 3 * SOL / 2)
        );
    }
    assert_eq!(evm.api.actions().len(), 8);
}

#[test]
fn a_skill_is_read_whole_by_a_client_that_cuts_instructions() {
    let node = Anvil::start();
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let home = Home::configured(&format!("{chain}[[skill]]\nfile = 'SKILL.md'"));
    let body = "Check the roster. ".repeat(300) + "Pay on Fridays only.";
    let skill = format!("---\nname: payroll\ndescription: Pays the staff\n---\n\n{body}");
    std::fs::write(home.path().join("SKILL.md"), skill).unwrap();
    let evm = Evm::serve_from(node, home);
    let (api, read) = (token(&evm, SCOPES), "lockgate_read_skills");

    let active =
        Client { app: "default&skills=payroll", ..Client::of(&api) }.connect(&[(read, json!({}))]);
    assert!(active["instructions"].text()[..2048].contains(read));
    assert!(active["tools"].items().iter().any(|tool| tool["name"] == read));
    let whole = &active["results"][0]["structuredContent"];
    assert!(whole["instructions"].text().contains(&body) && whole["skills"][0]["active"] == true);

    let [listed, one, none] = Client { is_stdio: true, ..Client::of(&api) }.call([
        (read, json!({})),
        (read, json!({ "skill": "payroll" })),
        (read, json!({ "skill": "lottery" })),
    ]);
    assert_eq!(
        listed["skills"],
        json!([{ "id": "payroll", "description": "Pays the staff", "active": false }])
    );
    assert!(!mentions(&listed, "Fridays") && one["instructions"].text().contains(&body));
    assert_eq!(none["error"]["code"], "not_found");
}

#[test]
fn a_foreign_origin_is_refused_whatever_its_token_or_method() {
    let evm = Evm::serve("cors_origins = ['https://app.example']");
    let api = token(&evm, SCOPES);
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    let from = |api: &Api, method, origin: &str| {
        Reply::of(api.request(method, "/v1/pipeline/mcp").header("origin", origin).json(&list))
    };
    for origin in
        ["https://evil.example", "null", "http://app.example", "https://app.example.evil.example"]
    {
        from(&api, Method::POST, origin).refused("policy_denied");
        from(&api.with_token("none"), Method::GET, origin).refused("policy_denied");
    }
    for origin in ["https://app.example", &api.url] {
        assert!(!from(&api, Method::POST, origin).ok()["result"]["tools"].items().is_empty());
    }
}

#[test]
fn tools_follow_the_tokens_scopes_and_ids_belong_to_their_session() {
    let evm = with_plugin();
    let api = token(&evm, SCOPES);
    let listed = Client { app: "evm-core", ..Client::of(&api) }.connect(&[]);
    assert!(listed["instructions"].text().contains("data from chains"));
    listed["tools"].items().iter().for_each(|tool| assert_typed(&tool["inputSchema"]));
    let hints = |name: &str| {
        let tool = listed["tools"].items().iter().find(|tool| tool["name"] == name).unwrap();
        ["readOnlyHint", "destructiveHint"].map(|hint| tool["annotations"][hint] == true)
    };
    assert_eq!(["evm_call", "lockgate_get_action"].map(hints), [[true, false]; 2]);
    assert_eq!(["evm_stage_tx", "evm_simulate"].map(hints), [[false, false]; 2]);
    assert_eq!(["evm_commit_txs", "evm_commit_message", "relay"].map(hints), [[false, true]; 3]);

    let stage = ("evm_stage_tx", payment(1).action());
    let reader = token(&evm, "mcp:pipeline,pipeline:catalog");
    let seen = Client::of(&reader).connect(std::slice::from_ref(&stage));
    assert!(seen["tools"].items().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    assert_eq!(seen["results"][0]["structuredContent"]["error"]["code"], "insufficient_scope");
    evm.api.post("/v1/pipeline/mcp", &json!({})).refused("insufficient_scope");
    api.with_token("none").post("/v1/pipeline/mcp", &json!({})).refused("unauthorized");
    let [elsewhere] =
        Client { app: "default&chain=8453", ..Client::of(&api) }.call([stage.clone()]);
    assert_eq!(elsewhere["error"]["code"], "unsupported_chain");
    api.post("/v1/pipeline/mcp?app=nothing", &json!({})).refused("not_found");

    for is_stdio in [false, true] {
        let client = Client { is_stdio, ..Client::of(&api) };
        let [staged, early] = client.call([stage.clone(), ("evm_commit_txs", json!({}))]);
        assert_eq!(
            (&staged["ids"], &early["error"]["code"]),
            (&json!([1]), &json!("build_not_simulated"))
        );
        let [foreign] = client.call([("evm_simulate", json!({ "ids": [1] }))]);
        assert_eq!(foreign["error"]["code"], "not_found");
    }
    assert!(evm.api.actions().is_empty());
}

#[test]
fn refused_ids_are_not_revived_and_paid_ones_are_never_called_unknown() {
    let evm = with_plugin();
    let api = token(&evm, SCOPES);
    let client = Client { negotiation: "auto", ..Client::of(&api) };
    let set_mode = |mode: &str| {
        evm.server.home.json(&format!("wallet link --account app --mode {mode} {}", evm.me()))
    };
    let pay = || {
        [
            ("evm_stage_tx", payment(1).action()),
            ("evm_simulate", json!({})),
            ("evm_commit_txs", json!({})),
        ]
    };
    set_mode("denied");
    let [.., refused] = client.call(pay());
    assert_eq!(refused["error"]["code"], "policy_denied");
    set_mode("manual");
    let [revived, discarded] =
        client.call([("evm_commit_txs", json!({})), ("evm_discard_tx", json!({ "ids": [1] }))]);
    assert_eq!(
        (&revived["error"]["code"], &discarded["discarded"]),
        (&json!("invalid_request"), &json!([1]))
    );
    assert!(evm.api.actions().is_empty());

    client.connect(&[(); 5].map(|()| pay()).concat());
    let [old] = client.call([("evm_commit_txs", json!({ "ids": [2] }))]);
    assert!(old["error"]["message"].text().contains("may be paid"), "{old}");
    assert_eq!(evm.api.actions().len(), 5);
}

#[test]
fn ids_that_a_restore_dropped_are_said_to_be_in_doubt() {
    let mut evm = Evm::serve("");
    let secret = token(&evm, SCOPES).token;
    let complaints = |evm: &Evm, secret: &str| {
        let api = evm.api.with_token(secret);
        let commits = [json!({ "ids": [1] }), json!({})].map(|ids| ("evm_commit_txs", ids));
        let answers = Client { negotiation: "auto", ..Client::of(&api) }.call(commits);
        answers.map(|answer| answer["error"]["message"].text().contains("may have been sent"))
    };
    assert_eq!(complaints(&evm, &secret), [false; 2]);
    Client { negotiation: "auto", ..Client::of(&evm.api.with_token(&secret)) }.call([
        ("evm_stage_tx", payment(1).action()),
        ("evm_simulate", json!({})),
        ("evm_commit_txs", json!({})),
    ]);
    assert_eq!(evm.api.actions().len(), 1);

    evm.server.home.json("store restore --in-place");
    evm.restart();
    assert_eq!(complaints(&evm, &token(&evm, SCOPES).token), [true; 2]);
}

#[test]
fn a_route_yields_ids_and_its_next_build_gets_new_ones() {
    let (evm, payee) = (with_plugin(), fresh_address());
    let api = token(&evm, SCOPES);
    let client = Client { app: "evm-core", negotiation: "auto", ..Client::of(&api) };
    let pay = |wei: u64| Call::payment(payee, U256::from(wei)).action();
    let route = ToolReturn::route(0).next(|next| {
        next.add::<host::StageTx>(pay(1));
        next.add::<host::StageTx>(pay(2));
        next.add::<host::CommitTxs>(json!({}));
        next.add::<host::StageTx>(pay(4));
    });
    let [staged, reordered, partial, _, committed] = client.call([
        ("relay", json!({ "routes": route.build().routes })),
        ("evm_simulate", json!({ "ids": [2, 1] })),
        ("evm_simulate", json!({ "ids": [1] })),
        ("evm_simulate", json!({ "ids": [1, 2] })),
        ("evm_commit_txs", json!({ "ids": [1, 2] })),
    ]);
    assert_eq!((&staged["ids"], staged.get("build")), (&json!([1, 2]), None));
    assert_eq!(
        [&reordered, &partial].map(|refusal| &refusal["error"]["code"]),
        ["invalid_request"; 2]
    );
    let action = evm.complete(&evm.api.refresh(&committed["actions"][0]));
    eventually("a continuation", || evm.api.poll(&action, 1000).get("continuation").map(drop));

    let ask = ("lockgate_get_action", json!({ "id": action["id"] }));
    let [first, second, committed] =
        client.call([ask.clone(), ask, ("evm_commit_txs", json!({ "ids": [3] }))]);
    assert_eq!([&first["nextBuild"]["ids"], &second["nextBuild"]["ids"]], [&json!([3]); 2]);
    evm.complete(&evm.api.refresh(&committed["actions"][0]));
    assert_eq!(evm.node.balance(payee), U256::from(7));
}

#[test]
fn a_session_and_its_staged_ids_hold_across_replicas_behind_a_balancer() {
    let node = Anvil::start();
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let home = Home::configured(&format!("{chain}confirmations = 1"));
    let _database = home.on_postgres();
    let evm = Evm::serve_from(node, home);
    let others = evm.server.home.replicas();
    let balancer = Balancer::before(&evm.server, &others);
    let api = balancer.for_client(&token(&evm, SCOPES));

    for negotiation in ["legacy", "auto"] {
        let payee = fresh_address();
        let pay = |coins: &str| ("evm_transfer", json!({ "to": payee, "amount": coins }));
        let [_, _, simulated, committed, again] =
            Client { negotiation, ..Client::of(&api) }.call([
                pay("1"),
                pay("2"),
                ("evm_simulate", json!({})),
                ("evm_commit_txs", json!({})),
                ("evm_commit_txs", json!({})),
            ]);
        assert_eq!(simulated["ids"], json!([1, 2]));
        assert_eq!(again["actions"][0]["id"].text(), committed["actions"][0]["id"].text());
        evm.complete(&evm.api.refresh(&committed["actions"][0]));
        assert_eq!(evm.node.balance(payee), ether(3));
    }
    assert_eq!(evm.api.actions().len(), 2);
}

#[test]
fn a_model_that_reconnects_does_not_pay_again_unless_it_insists() {
    let scene = Scene::evm();
    scene.grant(&scene.terms(5));
    let created =
        "token create --account dev --scope mcp:pipeline,pipeline:execute,custody:delegate";
    let api = scene.agent.with_token(scene.server.home.json(created)["token"].text());
    let (client, transfer) = (Client::of(&api), json!({ "to": scene.payee, "amount": "1" }));
    let pay = |transfer: &Value| {
        [
            ("evm_transfer", transfer.clone()),
            ("evm_simulate", json!({})),
            ("evm_commit_txs", json!({})),
        ]
    };
    let [_, simulated, first] = client.call(pay(&transfer));
    assert_eq!(simulated["policy"]["would"], "sign");
    scene.agent.wait_for(&first["actions"][0], "completed");

    let [stage, simulate, commit] = pay(&transfer);
    let insist = ("evm_commit_txs", json!({ "ids": [1], "again": true }));
    let [_, simulated, refused, _, second] =
        client.call([stage, simulate, commit, ("evm_simulate", json!({ "ids": [1] })), insist]);
    assert!(mentions(&simulated["repeats"], first["actions"][0]["id"].text()));
    assert_eq!(refused["error"]["code"], "repeated_payment");
    assert!(mentions(&refused, "again"));
    scene.agent.wait_for(&second["actions"][0], "completed");

    let named = transfer.with("/reference", "inv-1");
    let [.., third] = client.call(pay(&named));
    assert_eq!(scene.agent.wait_for(&third["actions"][0], "completed")["reference"], "inv-1");
    let [by_tool, _, _, by_simulating, unnamed, stale, _, too_much, _, regrouped, renamed] = client
        .call([
            ("evm_transfer", named),
            ("evm_transfer", transfer.with("/amount", "3")),
            ("evm_simulate", json!({})),
            ("evm_simulate", json!({ "reference": "inv-1" })),
            ("evm_simulate", json!({})),
            ("evm_commit_txs", json!({})),
            ("evm_simulate", json!({ "reference": "inv-2" })),
            ("evm_simulate", json!({})),
            ("evm_transfer", transfer.with("/amount", "0.1")),
            ("evm_simulate", json!({ "ids": [1, 2] })),
            ("evm_simulate", json!({ "reference": "inv-3" })),
        ]);
    assert_eq!(
        [&unnamed["error"]["code"], &stale["error"]["code"]],
        ["duplicate_reference", "build_not_simulated"]
    );
    assert_eq!(renamed["error"], regrouped["error"]);
    assert!(mentions(&regrouped["error"], "were simulated as"), "{regrouped}");
    assert_eq!(
        [&by_tool["error"]["code"], &by_simulating["error"]["code"]],
        ["duplicate_reference"; 2]
    );
    assert_eq!(
        (&too_much["policy"]["would"], &too_much["references"]),
        (&json!("refuse"), &json!(["inv-2"]))
    );
    assert!(mentions(&too_much["policy"]["reason"], "is left"));
    assert_eq!(scene.balance(&scene.payee), ether(3));
}

#[test]
fn a_commit_without_ids_does_not_sweep_in_an_earlier_draft() {
    let evm = Evm::serve("");
    let (api, payee) = (token(&evm, SCOPES), fresh_address());
    let transfer = |amount| ("evm_transfer", json!({ "to": payee, "amount": amount }));
    let [_, _, second, both, swept, _, _, committed] = Client::of(&api).call([
        transfer("10"),
        ("evm_simulate", json!({})),
        transfer("1"),
        ("evm_simulate", json!({})),
        ("evm_commit_txs", json!({})),
        ("evm_discard_tx", json!({ "ids": [1] })),
        ("evm_simulate", json!({})),
        ("evm_commit_txs", json!({})),
    ]);
    assert_eq!(second["alsoStaged"][0]["ids"], json!([1]));
    assert_eq!(both["includesEarlierDrafts"], second["alsoStaged"]);
    assert!(mentions(&swept["error"]["message"], "drafted earlier"), "{swept}");
    evm.complete(&evm.api.refresh(&committed["actions"][0]));
    assert_eq!((evm.node.balance(payee), evm.api.actions().len()), (ether(1), 1));
}

#[test]
fn a_model_learns_what_it_holds_what_it_may_still_spend_and_what_it_has_paid() {
    for scene in [Scene::evm(), Scene::svm()] {
        scene.grant(&scene.terms(5).with("/otherwise", "ask"));
        let began = now();
        let paid = scene
            .lands(scene.commit(&scene.payment(&scene.payee, 2, None).with("/reference", "rent")));
        let held = actions_of(&scene.pay(4).ok())[0].clone();
        let created = format!("token create --account dev --scope {SCOPES}");
        let api = scene.agent.with_token(scene.server.home.json(&created)["token"].text());
        let [wallet, all, rent, none] = Client::of(&api)
            .call([
                ("lockgate_get_wallet", json!({})),
                ("lockgate_get_payments", json!({})),
                ("lockgate_get_payments", json!({ "reference": "rent" })),
                ("lockgate_get_payments", json!({ "to": "2020-01-31" })),
            ])
            .map(|answer| answer["wallets"][0].clone());

        let decimals = if scene.is_evm() { 18 } else { 9 };
        let base_units = |shown: &Value| {
            let number = shown.text().split(' ').next().unwrap();
            alloy_primitives::utils::parse_units(number, decimals).unwrap().get_absolute()
        };
        assert_eq!(
            base_units(&wallet["holdings"][0]["coin"]["amount"]),
            scene.balance(&scene.wallet)
        );
        let budget = &wallet["grants"][0]["budgets"][0];
        assert_eq!(base_units(&budget["left"]), scene.left(0));
        let seconds = std::process::Command::new("date")
            .args(["+%s", "-d", budget["someReturnsAt"].text()])
            .output();
        let returns: u64 =
            String::from_utf8(seconds.unwrap().stdout).unwrap().trim().parse().unwrap();
        assert!((began + 3600..=now() + 3601).contains(&returns), "{budget}");

        let line = &all["newestFirst"][0];
        assert_eq!([&line["amount"], &line["to"], &line["reference"]], ["2", &scene.payee, "rent"]);
        assert_eq!(all["underWay"][0]["id"], held["id"]);
        assert!(mentions(&all["underWay"][0]["pays"], &scene.payee));
        assert_eq!(
            [&rent["actions"][0]["id"], &rent["actions"][0]["funds"]],
            [&paid["id"], &json!("moved")]
        );
        assert_eq!(none["newestFirst"], json!([]));
    }
}

#[test]
fn a_payment_by_message_is_guarded_as_any_other() {
    let evm = Evm::serve("");
    let (api, token, payee) =
        (token(&evm, SCOPES), evm.node.deploy(compiled("StandardToken"), &[]), fresh_address());
    let types = "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)";
    let ask = |nonce: u8, more: (&str, Value)| {
        let message = json!({
            "from": evm.me(), "to": payee, "value": 2, "validAfter": 0, "validBefore": 9, "nonce": B256::repeat_byte(nonce),
        });
        let domain = token_domain(token).with("/chainId", evm.node.chain_id);
        (
            "evm_commit_message",
            json!({ "typed_data": typed(types, domain, message)["typed_data"], more.0: more.1 }),
        )
    };
    let [first, repeated, insisted, named, used] = Client::of(&api).call([
        ask(1, ("again", json!(false))),
        ask(2, ("again", json!(false))),
        ask(3, ("again", json!(true))),
        ask(4, ("reference", json!("call-4"))),
        ask(5, ("reference", json!("call-4"))),
    ]);
    assert_eq!(
        [&first["status"], &insisted["status"], &named["status"]],
        ["committed"; 3],
        "{first}"
    );
    assert_eq!(
        [&repeated["error"]["code"], &used["error"]["code"]],
        ["repeated_payment", "duplicate_reference"]
    );
}
