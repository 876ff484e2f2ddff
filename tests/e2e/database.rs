//! Backup, restore and retention, as an operator runs them.

use lockgate_test_postgres::Postgres;

use crate::harness::*;

fn on(postgres: &Postgres) -> String {
    format!("database = {:?}", postgres.url())
}

fn new_token(home: &Home) -> String {
    let token =
        home.json("token create --account app --scope pipeline:execute,agent:actions:resolve");
    token["token"].text().to_owned()
}

#[test]
fn after_a_restore_no_old_token_works_and_every_wallet_is_locked_until_its_advice_is_followed() {
    for in_place in [false, true] {
        let mut evm = Evm::serve("");
        let issued = evm.api.narrowed(&json!({ "scopes": ["pipeline:execute"] }));
        evm.server.kill();
        let home = &evm.server.home;
        home.json(&format!("wallet link --account app {} --approvals 2", evm.me()));
        home.json("store backup backup.db");
        if !in_place {
            std::fs::remove_dir_all(home.data_dir()).unwrap();
        }
        let advice = home
            .run(if in_place { "store restore --in-place" } else { "store restore backup.db" })
            .ok();
        evm.restart();
        let home = &evm.server.home;

        for old in [&evm.api, &issued.at(&evm.server)] {
            old.get("/v1/me").refused("unauthorized");
        }
        let api = evm.api.with_token(&new_token(home));
        let commit = || api.commit(&api.build(&batch(&[payment(1)])).ok());
        assert_eq!(commit().refused("policy_denied")["details"]["rule"], "mode");

        assert!(advice.contains("lockgate token create"), "{advice}");
        let unlock = advice.lines().last().unwrap().trim().strip_prefix("lockgate ").unwrap();
        assert!(unlock.ends_with("--approvals 2"), "{advice}");
        assert_eq!(home.json(unlock)["mode"], "manual");
        commit().ok();
    }
}

#[test]
fn a_backup_of_a_running_server_restores_its_history_and_offers_nothing_a_second_time() {
    let postgres = Postgres::start();
    let evm = Evm::serve(&on(&postgres));
    let early = evm.build(&[payment(1)]);
    let completed = evm.complete(&evm.commit_build(&early));
    let (open, late) = (evm.commit(&[payment(2)]), evm.build(&[payment(3)]));
    let file = evm.server.home.path().join("backup.db");
    assert_eq!(evm.server.home.json("store backup backup.db")["actions"], 2);
    evm.complete(&open);
    evm.complete(&evm.commit_build(&late));
    evm.server.home.json("key rotate");
    let of_a_later_key = evm.build(&[payment(5)]);
    evm.complete(&evm.commit_build(&of_a_later_key));

    let chain = evm_chain(evm.node.chain_id, &[&evm.node.url]);
    let home = Home::configured(&format!("{chain}confirmations = 1"));
    let restore = format!("store restore {}", file.display());
    assert_eq!(home.json(&restore)["stoppedActions"], json!([open["id"]]));
    assert!(home.run(&restore).failed().contains("has accounts already"));
    home.json(&format!("wallet link --account app {} --mode manual", evm.me()));
    let (token, server) = (new_token(&home), home.serve());
    let api = server.api("evm", &token);

    assert_eq!(api.commit_one(&early)["outcome"], completed["outcome"]);
    let stopped = api.refresh(&open);
    assert_eq!(stopped["state"], "failed");
    assert!(stopped["outcome"]["reason"].text().contains("may have been sent"));
    for forgotten in [&late, &of_a_later_key] {
        let refusal = api.commit(forgotten).refused("idempotency_conflict");
        assert!(refusal["message"].text().contains("may have run"));
    }
    let new = api.build(&batch(&[payment(4)])).ok();
    api.commit(&new.with("/toleranceBps", 9_999)).refused("build_invalid");
    assert_eq!(api.commit_one(&new)["state"], "pending");
}

#[test]
fn a_database_that_other_tools_put_back_gets_the_same_precautions() {
    let postgres = Postgres::start();
    let mut evm = Evm::serve(&on(&postgres));
    let open = evm.commit(&[payment(1)]);
    let (halfway, late) = (evm.commit(&[payment(2), payment(3)]), evm.build(&[payment(4)]));
    evm.api.report(&halfway, &submitted(&evm.send(&halfway)[..1])).ok();
    let mistyped = Home::configured("");
    for command in ["store restore --in-place", "store backup file"] {
        assert!(mistyped.run(command).failed().contains("no accounts"));
    }

    assert!(evm.server.home.run("store restore --in-place").ok().contains(open["id"].text()));
    evm.api.token = new_token(&evm.server.home);
    evm.restart();
    assert_eq!(evm.api.refresh(&open)["state"], "failed");
    let stopped = evm.api.wait_for(&halfway, "failed");
    assert!(stopped["outcome"]["reason"].text().contains("may have been sent"));
    // The lock does not hide that it may have run.
    assert!(
        evm.api.commit(&late).refused("idempotency_conflict")["message"]
            .text()
            .contains("may have run")
    );
}

#[test]
fn retention_removes_an_old_action_and_still_says_that_its_build_ran() {
    let postgres = Postgres::start();
    let mut evm = Evm::serve(&format!("{}\nretention_days = 30", on(&postgres)));
    let builds = [1, 2].map(|wei| evm.build(&[payment(wei)]));
    let actions = builds.each_ref().map(|build| evm.complete(&evm.commit_build(build)));
    for (build, days) in builds.iter().zip([31, 29]) {
        let (digest, seconds) = (build["digest"].text(), days * 86_400_u64);
        postgres.query(&format!(
            "UPDATE commits SET committed_at = committed_at - {seconds} WHERE digest = '{digest}';
             UPDATE actions SET changed_at = changed_at - {seconds}000 WHERE digest = '{digest}'"
        ));
    }
    evm.restart();

    let listed = || evm.api.get("/v1/actions").ok()["actions"].take();
    let kept = eventually("a sweep", || Some(listed()).filter(|kept| kept.items().len() == 1));
    assert_eq!(kept[0]["id"], actions[1]["id"]);
    let refusal = evm.api.commit(&builds[0]).refused("idempotency_conflict");
    assert!(refusal["message"].text().contains("do not pay again"));
}

#[test]
fn a_key_that_was_retired_after_a_move_does_not_return_with_a_restore() {
    let (postgres, home) = (Postgres::start(), Home::configured(""));
    home.json("account create shop");
    let first = home.json("key list")[0]["kid"].take();
    home.configure(&on(&postgres));
    home.json("store move");
    assert_eq!(home.json("key rotate")[1]["kid"], first);
    let second = home.json(&format!("key retire {}", first.text()))[0]["kid"].take();
    home.json("store backup backup.db");

    postgres.query("CREATE DATABASE restored");
    home.configure(&format!("database = {:?}", postgres.url_of("restored")));
    assert!(home.run("store move").failed().contains("moved before"));
    assert!(home.json("key list").items().iter().all(|key| key["kid"] != first));

    // The key file that the move left behind is still in `data_dir`.
    for database in [postgres.url_of("restored"), "sqlite:restored.db".into()] {
        home.configure(&format!("database = {database:?}"));
        home.json("store restore backup.db");
        let keys = home.json("key list");
        assert_eq!(keys.items()[1..], [json!({ "kid": second, "signing": false })]);
        assert_ne!(keys[0]["kid"], first);
    }
}
