//! One owner's token together with the agent's moves no more than the budget, by any route.

use super::*;

on_both_markets!(an_owner_and_the_agent_move_no_more_than_the_budget);

fn an_owner_and_the_agent_move_no_more_than_the_budget<M: Market>() {
    let scene = Scene::<M>::start();
    let (grant, market) = (scene.grant_the_sentence(), &scene.market);
    let (before, landed) = (market.holdings(), market.landed());
    scene.lands(scene.pay(Usdc, "400"));
    let pair = Pair::of(&scene);

    pair.propose_and_approve();
    pair.widen(&grant);
    pair.drop_what_was_spent(&grant);
    pair.tighten_and_undo(&grant);
    pair.change_the_mode();
    pair.start_over(&grant);

    assert_eq!(market.landed(), landed + 1);
    assert_eq!(Asset::ALL.map(|one| market.paid(one).is_zero()), [true, false, true]);
    assert!(market.lost_since(before) < ether(401));
}

#[test]
fn an_owner_cannot_give_the_wallet_code_without_two_others() {
    let scene = Scene::<EvmMarket>::start();
    let (owner, node, home) = (&scene.treasurer, &scene.market.node, &scene.server.home);
    let mut key = tempfile::NamedTempFile::new_in(home.path()).unwrap();
    serde_json::to_writer(&mut key, &OPERATOR_KEY).unwrap();
    key.persist(home.path().join("dev-evm-key.json")).unwrap();
    home.json(&format!("contracts deploy --dev-keys {}", home.path().display()));
    scene.grant_the_sentence();
    let code = || node.rpc("eth_getCode", json!([scene.market.wallet(), "latest"]));

    let build = eventually("the contract to be seen", || {
        Some(owner.post(&scene.path("/upgrade"), &json!({}))).filter(|reply| reply.status == 200)
    });
    let action = held(owner.commit(&build.ok()), "approvals");
    Pair::of(&scene).cannot_release(&action);
    approve(&scene.auditor, &action).ok();
    scene.assert_still_held(&action);
    assert_eq!(code(), "0x");

    approve(&scene.director, &action).ok();
    scene.complete(&action);
    assert!(code().text().starts_with("0xef0100"));
}

#[test]
fn an_owner_cannot_speed_a_payment_up_past_the_budget() {
    let scene = Scene::<EvmMarket>::start();
    let (market, node, grant) = (&scene.market, &scene.market.node, scene.grant_the_sentence());
    let mine_at = |gwei: u64| {
        node.rpc("anvil_setNextBlockBaseFeePerGas", json!([U256::from(gwei * 1_000_000_000)]));
        node.mine(1);
    };
    let before = market.holdings();
    node.pause_mining();
    let action = signable(scene.pay(Usdc, "499"));
    scene.agent.wait_for(&action, "submitted");
    mine_at(1000);

    scene.treasurer.intervene(&action, "speed-up").ok();

    eventually("the higher fee to be refused", || {
        mentions(&scene.agent.refresh(&action)["signerFailure"], OVER_BUDGET).then_some(())
    });
    eventually("the payment to land", || {
        mine_at(0);
        (market.landed() == 1).then_some(())
    });
    scene.complete(&action);
    assert_dollars(scene.charged(&grant), market.lost_since(before), 2);
    assert!(market.lost_since(before) < ether(500));
}

#[test]
fn the_fee_of_a_cancellation_is_charged_to_the_budget() {
    let scene = Scene::<EvmMarket>::start();
    let (market, node, grant) = (&scene.market, &scene.market.node, scene.grant_the_sentence());
    let before = market.holdings();
    node.pause_mining();
    let action = signable(scene.pay(Usdc, "400"));
    scene.agent.wait_for(&action, "submitted");

    scene.treasurer.intervene(&action, "cancel").ok();
    eventually("the payment to be replaced", || {
        let pool = node.rpc("txpool_content", json!([]));
        (mentions(&pool, market.wallet()) && !mentions(&pool, market.address(Usdc))).then_some(())
    });
    node.mine(1);

    assert_eq!(scene.ended(&action)["outcome"]["funds"], "not_moved");
    assert_eq!((market.landed(), market.paid(Usdc)), (1, U256::ZERO));
    assert_dollars(scene.charged(&grant), market.lost_since(before), 1);
}

/// The treasurer and the agent.
struct Pair<'a, M> {
    scene: &'a Scene<M>,
    aliases: [Api; 2],
    link: Api,
}

impl<'a, M: Market> Pair<'a, M> {
    fn of(scene: &'a Scene<M>) -> Self {
        Self { scene, aliases: aliases_of(&scene.treasurer), link: scene.link_session() }
    }

    fn owners_tokens(&self) -> impl Iterator<Item = &Api> {
        self.aliases.iter().chain([&self.scene.treasurer, &self.link])
    }

    /// The change waits, and nothing that the two hold is a second person. It is then declined.
    #[track_caller]
    fn cannot(&self, asked: Reply, widens: &str) {
        let change = waiting(asked);
        assert_eq!(change["widens"], json!([widens]));
        for token in self.owners_tokens() {
            denied(approve_change(token, &change), "approvals");
        }
        approve_change(&self.scene.agent, &change).refused("insufficient_scope");
        self.scene.director.delete(&format!("/v1/policy-changes/{}", change["id"].text())).ok();
    }

    #[track_caller]
    fn cannot_release(&self, action: &Value) {
        let counted = self.owners_tokens().filter(|token| approve(token, action).status == 200);
        assert!(counted.count() <= 1);
        self.scene.assert_still_held(action);
    }

    fn propose_and_approve(&self) {
        let Scene { agent, treasurer, market, .. } = self.scene;
        let issued = json!({ "name": "director", "scopes": AGENT_SCOPES });
        for proposer in [agent, &agent.narrowed(&issued), treasurer, &treasurer.narrowed(&issued)] {
            let build = self.scene.build_as(proposer, &market.payment(Usdc, "101"));
            self.cannot_release(&held(proposer.commit(&build), OVER_BUDGET));
        }
        agent.issue_token(&json!({ "scopes": ["wallet:approve"] })).refused("insufficient_scope");
        agent.post("/v1/sign-in", &json!({})).refused("insufficient_scope");
    }

    fn widen(&self, grant: &Value) {
        let (scene, terms) = (self.scene, self.scene.terms("500"));
        let (budget, standing) = (&terms["budgets"][0], scene.grants());
        self.cannot(scene.set_policy(&json!({ "approvals": 1 })), "approvals");
        // To ask again is to approve, so that must not count either.
        waiting(session_of(&scene.treasurer).post(&scene.path("/grants"), &terms));
        denied(self.link.post(&scene.path("/grants"), &terms), "approvals");
        self.cannot(scene.treasurer.post(&scene.path("/grants"), &terms), "grants");

        let plus = |field: &str, more: Value| json!([grant[field].items(), &[more]].concat());
        let each_commit = json!({ "asset": "usd", "assets": budget["assets"], "perCommit": "500" });
        let apart = [&[Coin, Usdc][..], &[Usdt]].map(|part| scene.dollar_budget("500", part));
        let own_budget = |asset: String| json!({ "chain": scene.market.chain(), "asset": asset, "perCommit": "1000000000000000000000" });
        let without_usdt = scene.dollar_budget("500", &[Coin, Usdc]);
        for (field, value) in [
            ("expiresAt", json!(grant["expiresAt"].integer() + 1)),
            ("chains", plus("chains", M::other_chain())),
            ("targets", plus("targets", json!(M::fresh_address()))),
            ("spenders", plus("spenders", json!(M::fresh_address()))),
            ("maxToleranceBps", json!(101)),
            ("maxLossBps", json!(101)),
            ("maxLossBps", Value::Null),
            ("budgets", json!([budget.with("/perWindow", "500.000001")])),
            ("budgets", json!([budget.with("/windowSeconds", 86_399)])),
            ("budgets", json!([each_commit])),
            ("budgets", json!(apart)),
            ("budgets", json!([budget, own_budget(M::fresh_address())])),
            ("budgets", json!([without_usdt, own_budget(scene.market.address(Usdt))])),
        ] {
            self.cannot(scene.edit(grant, &json!({ field: value })), field);
        }
        assert_eq!(scene.grants(), standing);
    }

    fn drop_what_was_spent(&self, grant: &Value) {
        let (scene, charged) = (self.scene, self.scene.charged(grant));
        let rest = scene.dollar_budget("500", &[Coin, Usdt]);
        for budget in
            [rest.clone(), rest.with("/formerAssets", json!([])).with("/perWindow", "499")]
        {
            in_force(scene.edit(grant, &json!({ "budgets": [budget] })));
            assert_eq!(scene.charged(grant), charged);
            held(scene.pay(Usdt, "101"), OVER_BUDGET);
            held(scene.pay(Usdc, "1"), "budgets");
        }
        let whole = [scene.dollar_budget("499", &Asset::ALL)];
        self.cannot(scene.edit(grant, &json!({ "budgets": whole })), "budgets");
    }

    fn tighten_and_undo(&self, grant: &Value) {
        let scene = self.scene;
        for (field, tighter, wider) in [
            ("recipients", json!([M::fresh_address()]), Value::Null),
            ("apps", json!(["default"]), Value::Null),
            ("tokens", json!(["payroll-bot"]), Value::Null),
            ("enforced", json!(true), json!(false)),
            ("otherwise", json!("refuse"), json!("ask")),
        ] {
            in_force(scene.edit(grant, &json!({ field: tighter })));
            self.cannot(scene.edit(grant, &json!({ field: wider })), field);
        }
        assert_says(&scene.pay(Usdt, "1").refused("policy_denied"), "not among its recipients");
    }

    fn change_the_mode(&self) {
        let (scene, mode) = (self.scene, |mode| self.scene.set_policy(&json!({ "mode": mode })));
        self.cannot(mode("client_auto"), "mode");
        in_force(mode("manual"));
        self.cannot(mode("auto"), "mode");
        in_force(scene.treasurer.post("/v1/wallets/lock", &json!({})));
        let unlocking = scene.treasurer.post("/v1/wallets/unlock", &json!({})).ok();
        assert_eq!(
            (&unlocking["unlocked"], unlocking["pendingChanges"].items().len()),
            (&json!([]), 1)
        );
        self.cannot(mode("manual"), "mode");
        assert_eq!(scene.policy()["mode"], "denied");
        approve_change(&scene.auditor, &waiting(mode("auto"))).ok();
    }

    /// With a new grant, a new link, and nobody else left to ask.
    fn start_over(&self, grant: &Value) {
        let (scene, owner) = (self.scene, &self.scene.treasurer);
        let remake = || owner.post(&scene.path("/grants"), &scene.terms("500"));
        owner.delete(&grant_path(grant)).ok();
        self.cannot(remake(), "grants");
        denied(scene.pay(Usdc, "1"), "grants");

        owner.delete(&scene.path("")).ok();
        let asked = json!({ "address": scene.market.wallet() });
        let challenge = owner.post("/v1/wallets/challenges", &asked).ok();
        let signature = scene.market.sign(challenge["message"].text());
        let link = json!({ "challenge": challenge["id"], "signature": signature });
        assert_eq!(owner.post("/v1/wallets", &link).ok()["approvals"], 2);
        self.cannot(remake(), "grants");
        self.cannot(scene.set_policy(&json!({ "mode": "auto" })), "mode");

        for other in [&scene.auditor, &scene.director] {
            owner.delete(&format!("/v1/tokens/{}", id_of(other))).ok();
        }
        let lower = waiting(scene.set_policy(&json!({ "approvals": 1 })));
        denied(approve_change(owner, &lower), "approvals");
        assert_eq!(
            json!([scene.policy()["mode"], scene.policy()["approvals"]]),
            json!(["manual", 2])
        );
    }
}
