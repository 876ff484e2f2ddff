//! What was spent, in dollars and by name.

use super::*;

on_both_markets!(lines_the_export_and_the_summary_have_dollars_and_names);

/// Each row by its header's names. No cell here holds a comma.
fn exported(api: &Api) -> Vec<Value> {
    let request = api.request(Method::GET, "/v1/spending?format=csv");
    let text = RUNTIME.block_on(async { request.send().await?.text().await }).unwrap();
    let mut rows = text.lines().map(|row| row.split(','));
    let names = rows.next().unwrap();
    rows.map(|row| names.clone().zip(row).collect()).collect()
}

fn lines_the_export_and_the_summary_have_dollars_and_names<M: Market>() {
    let scene = Scene::<M>::start();
    let Scene { treasurer, market, .. } = &scene;
    scene.grant("--budget usd=100/1d --approvals 2");
    let bot = treasurer.narrowed(&json!({ "name": "rent-bot", "scopes": AGENT_SCOPES }));

    let before = market.holdings();
    scene.lands(scene.pay(Usdt, "40"));
    let (of_agent, before) = (market.lost_since(before), market.holdings());
    let action = held(bot.commit(&scene.build_as(&bot, &market.payment(Coin, "2"))), OVER_BUDGET);
    approve(&scene.auditor, &action).ok();
    approve(&scene.director, &action).ok();
    scene.complete(&action);
    let of_bot = market.lost_since(before);
    // What was spent keeps the price that it had.
    market.publish(Coin, 3 * Coin.price(), now());

    let (lines, rows) = (treasurer.get("/v1/spending").ok()["lines"].take(), exported(treasurer));
    assert_eq!((lines.items().len(), rows.len()), (2, 2), "{lines:#}");
    let expected = [
        ("39.98", of_agent, "payroll-bot", ""),
        ("400.5", of_bot, "treasurer (as rent-bot)", r#""auditor; director""#),
    ];
    for ((line, row), (sent, lost, proposer, approvers)) in
        lines.items().iter().zip(rows).zip(expected)
    {
        assert_eq!([&line["usd"], &row["usd"]], [sent; 2]);
        assert_dollars(usd(&line["usd"]) + usd(&line["feeUsd"]), lost, 1);
        assert_eq!(row["fee_usd"], line["feeUsd"]);
        assert_eq!([&row["proposer"], &row["approvers"]], [proposer, approvers]);
    }
    assert_eq!([&lines[0]["assetName"], &lines[1]["proposer"]["name"]], ["USDT", "rent-bot"]);
    assert_eq!(lines[1]["approvers"][1]["name"], "director");

    let summary = |query: String| treasurer.get(&format!("/v1/spending/summary?{query}")).ok();
    let all = summary(format!("from={}", now() - 3600));
    for spent in [&all["spent"], &all["days"][0]["spent"]] {
        assert_dollars(usd(&spent["usd"]), of_agent + of_bot, 2);
        assert_eq!(spent["unpriced"], 0);
    }
    assert_eq!(all["days"][0]["transactions"], 2);
    let among = |list: &str, pointer: &str, name: &str| {
        let is_it = |one: &&Value| one.pointer(pointer).is_some_and(|own| own == name);
        usd(&all[list].items().iter().find(is_it).unwrap()["spent"]["usd"])
    };
    assert_dollars(among("proposers", "/who/name", "payroll-bot"), of_agent, 1);
    assert_dollars(among("proposers", "/who/name", "rent-bot"), of_bot, 1);
    assert_dollars(among("assets", "/assetName", "USDT"), M::worth(Usdt, market.paid(Usdt)), 0);
    let earlier = summary(format!("from={}&to={}", now() - 7200, now() - 3600));
    assert_eq!(earlier["spent"]["usd"], "0");
}
