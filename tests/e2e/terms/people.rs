//! Tokens have names and belong to people, and the records say who did what.

use super::*;

#[test]
fn tokens_are_named_and_listed_and_actions_and_the_log_say_who() {
    let mut scene = Scene::<EvmMarket>::start();
    tokens_are_named_and_listed(&scene);
    actions_and_the_log_say_who(&scene);

    // A last use is written down in the background.
    let is_used = |token: &Value| token["name"] == "director" && token["lastUsedAt"].is_u64();
    eventually("a last use to be stored", || {
        let stored = scene.server.home.json("token list --account firm");
        stored.items().iter().any(is_used).then_some(())
    });
    scene.restart();
    assert!(scene.treasurer.get("/v1/tokens").ok()["tokens"].items().iter().any(is_used));
}

#[test]
fn tokens_are_named_and_listed_on_postgres() {
    tokens_are_named_and_listed(&Scene::on_postgres());
}

fn tokens_are_named_and_listed(scene: &Scene<EvmMarket>) {
    let Scene { treasurer, auditor, director, agent, .. } = scene;
    let child = agent.narrowed(&json!({ "name": "payslips", "scopes": AGENT_SCOPES }));
    let tokens = |api: &Api| api.get("/v1/tokens").ok()["tokens"].items().to_vec();
    let names = |api: &Api| {
        let mut names = Vec::from_iter(tokens(api).iter().map(|one| one["name"].text().to_owned()));
        names.sort();
        names
    };
    let last_use = || {
        let mut all = tokens(treasurer).into_iter();
        all.find(|one| one["name"] == "payslips").unwrap()["lastUsedAt"].as_u64()
    };

    assert_eq!(last_use(), None);
    let (began, me) = (now(), child.get("/v1/me").ok());
    assert!((began..=now()).contains(&last_use().unwrap()));
    assert_eq!(me["name"], "payslips");
    assert_eq!(me["person"], json!({ "id": id_of(agent), "name": "payroll-bot" }));

    assert_eq!(names(treasurer), ["auditor", "director", "payroll-bot", "payslips", "treasurer"]);
    assert_eq!(names(agent), ["payroll-bot", "payslips"]);
    assert_eq!(names(auditor), ["auditor"]);
    let listed = json!(tokens(treasurer));
    assert!([treasurer, agent, &child].iter().all(|api| !mentions(&listed, &api.token)));

    let rename = |by: &Api, token: &Api, name: &str| {
        send(by, Method::PATCH, &format!("/v1/tokens/{}", id_of(token)), &json!({ "name": name }))
    };
    rename(agent, agent, "treasurer").refused("insufficient_scope");
    rename(agent, director, "nobody").refused("not_found");
    rename(treasurer, director, "Auditor").invalid("name");
    rename(agent, &child, "bonuses").ok();
    assert_eq!(child.get("/v1/me").ok()["name"], "bonuses");
    let twin = "token create --account firm --name director --scope wallet:approve";
    assert!(scene.server.home.run(twin).failed().contains("another person"));
}

fn actions_and_the_log_say_who(scene: &Scene<EvmMarket>) {
    let policy = scene.policy();
    let mut people =
        Vec::from_iter(policy["approvers"].items().iter().map(|one| one["name"].text()));
    people.sort_unstable();
    assert_eq!(people, ["auditor", "director", "treasurer"]);
    scene.grant_the_sentence();
    let bot = scene.agent.narrowed(&json!({ "name": "rent-bot", "scopes": AGENT_SCOPES }));
    let build = scene.build_as(&bot, &scene.market.payment(Usdc, "600"));
    let action = held(bot.commit(&build), OVER_BUDGET);
    approve(&session_of(&scene.auditor), &action).ok();
    approve(&scene.director, &action).ok();

    let done = scene.complete(&action);
    let proposer = &done["proposedBy"];
    assert_eq!([&proposer["name"], &proposer["person"]["name"]], ["rent-bot", "payroll-bot"]);
    assert_eq!(proposer["token"], id_of(&bot));
    let by =
        |all: &[Value]| Value::from_iter(all.iter().map(|one| one["by"]["person"]["name"].clone()));
    assert_eq!(by(done["decisions"].items()), json!(["auditor", "director"]));
    for (kind, names) in [
        ("grant_created", json!(["treasurer"])),
        ("approvals_changed", json!(["treasurer"])),
        ("commit", json!(["payroll-bot"])),
        ("approval", json!(["auditor", "director"])),
    ] {
        assert_eq!(by(&scene.logged(kind)), names, "{kind}");
    }
}
