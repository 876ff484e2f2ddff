//! Editing a grant, tying it to tokens, and what an owner is told on making one.

use super::*;

on_both_markets!(an_edit_keeps_what_was_spent_and_a_tie_covers_only_its_tokens);

fn an_edit_keeps_what_was_spent_and_a_tie_covers_only_its_tokens<M: Market>() {
    let mut scene = Scene::<M>::start();
    let (grant, before) =
        (scene.grant("--budget usd=500/1d --for payroll-bot --ask"), scene.market.holdings());
    assert_eq!(grant["tokens"], json!([id_of(&scene.agent)]));
    let pay_as = |api: &Api| api.commit(&scene.build_as(api, &scene.market.payment(Usdc, "100")));
    let child = scene.agent.narrowed(&json!({ "scopes": AGENT_SCOPES }));
    let namesake =
        scene.treasurer.narrowed(&json!({ "name": "payroll-bot", "scopes": AGENT_SCOPES }));
    scene.lands(pay_as(&scene.agent));
    scene.lands(pay_as(&child));
    for other in [&scene.treasurer, &namesake] {
        denied(pay_as(other), "tokens");
    }
    assert_eq!(scene.treasurer.actions().len(), 2);
    for unclear in ["payroll-bot", "nobody"] {
        scene.edit(&grant, &json!({ "tokens": [unclear] })).invalid("tokens[0]");
    }

    let (shell, spent) = (Shell::new(&scene.treasurer), scene.market.lost_since(before));
    let edit = format!("lockgate grants edit {} --budget", grant["id"].text());
    for (budget, over) in [("usd=300/1d", "100"), ("usd=600/7d", "400")] {
        assert_eq!(shell.json(&format!("{edit} {budget}"))["id"], grant["id"]);
        assert_dollars(scene.charged(&grant), spent, 4);
        held(scene.pay(Usdc, over), OVER_BUDGET);
    }
    scene.treasurer.delete(&grant_path(&grant)).ok();

    // What was spent under a budget of tokens counts in dollars too, if it had a price.
    let market = &scene.market;
    scene.configure(
        &[market.priced(Coin), market.priced(Usdc), market.asset_table(Usdt, "")].concat(),
    );
    scene.restart();
    let grant = scene.grant("--budget native=1/1d --budget USDC=100/1d --budget USDT=100/1d");
    let before = scene.market.holdings();
    scene.lands(scene.pay(Usdc, "30"));
    scene.lands(scene.pay(Usdt, "20"));
    let in_dollars = |assets| json!({ "budgets": [scene.dollar_budget("100", assets)] });
    scene.edit(&grant, &in_dollars(&Asset::ALL)).invalid("while it had no price");
    in_force(scene.edit(&grant, &in_dollars(&[Coin, Usdc])));
    let priced = scene.market.lost_since(before) - M::worth(Usdt, scene.market.paid(Usdt));
    assert_dollars(scene.charged(&grant), priced, 3);
}

/// The messages of this kind of advice.
fn advice(grant: &Value, kind: &str) -> Value {
    let of_kind = grant["advice"].items().iter().filter(|one| one["kind"] == kind);
    of_kind.map(|one| one["message"].clone()).collect()
}

#[test]
fn a_grant_says_what_is_missing_and_what_it_adds_and_a_draft_writes_nothing() {
    let scene = Scene::<EvmMarket>::start();
    let (owner, terms) = (&scene.treasurer, scene.terms("500"));
    let draft =
        |query: &str, body: &Value| owner.post(&scene.path(&format!("/grant-drafts{query}")), body);
    let first = owner.post(&scene.path("/grants"), &terms).ok();
    assert_eq!(first["advice"], json!([]));
    let (log, standing) = (scene.audit(""), scene.grants());

    for (terms, lacks) in [
        (terms.with("/budgets/0", scene.dollar_budget("500", &[Usdc])), "cannot pay a fee"),
        (terms.with("/budgets/0/assets/1/asset", fresh_address()), "has no price"),
        (terms.with("/maxLossBps", 100), "names no venue"),
        (terms.with("/targets", [scene.market.venue()]), "neither paid nor approved"),
        (terms.with("/recipients", json!([])), "nobody may be paid"),
        (terms.with("/tokens", ["director"]), "custody:delegate"),
        (terms.with("/chains", [31337, 4242]), "does not serve"),
    ] {
        assert_says(&advice(&draft("", &terms).ok()["grant"], "missing"), lacks);
    }
    let edits = format!("?edits={}", first["id"].text());
    for (dollars, widens) in [("499", json!([])), ("501", json!(["budgets"]))] {
        let drafted = draft(&edits, &json!({ "budgets": scene.terms(dollars)["budgets"] })).ok();
        assert_eq!(drafted["grant"]["budgets"][0]["left"], dollars);
        assert_eq!(drafted["widens"], widens);
    }
    draft("", &terms.with("/budgets/0/assets", json!([]))).invalid("budgets[0].assets");
    assert_eq!((scene.audit(""), scene.grants()), (log, standing));

    in_force(scene.set_policy(&json!({ "mode": "manual" })));
    let create = format!("lockgate grants create {} --budget usd=250.5/1d", scene.market.wallet());
    let said = Shell::new(owner).run(&create).ok();
    let said = json!(Vec::from_iter(said.split_whitespace()).join(" "));
    for words in ["mode is manual", first["id"].text(), "Together they allow $750.5"] {
        assert_says(&said, words);
    }
}
