//! Records that a server of format 2's shape stored as it ran, in every flow and at every stage.

use super::*;

const STORED: &str = include_str!("../../../../../tests/released/2/records.jsonl");

fn stored() -> impl Iterator<Item = Value> {
    STORED.lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn callers_are_told_what_they_were_told_and_of_an_ended_action_also_its_funds() {
    for old in stored() {
        let record = upgraded(old.clone(), "", &[]).unwrap();
        let (mut now, then) = (json!(record.action()), &old["action"]);
        if !record.state().is_open() {
            let outcome = now["outcome"].as_object_mut().unwrap();
            assert!(outcome.remove("funds").is_some() && outcome.contains_key("reason"), "{then}");
            outcome.retain(|field, _| field != "reason" || then["outcome"]["reason"].is_string());
        }
        let waits = now.as_object_mut().unwrap().remove("waitsFor").is_some();
        assert_eq!(waits, !record.action().has_ended());
        now.as_object_mut().unwrap().retain(|_, value| *value != json!({}));
        if let Some(held) = now.get_mut("held") {
            assert_eq!(held.as_object_mut().unwrap().remove("approvals"), Some(json!(1)));
        }
        assert_eq!(now, *then);
    }
}

#[test]
fn an_open_action_goes_on_from_where_it_stood() {
    for old in stored() {
        let record = upgraded(old.clone(), "", &[]).unwrap();
        assert_eq!(
            (json!(record.authority()), json!(record.is_sent_by_us())),
            (old["authority"].clone(), old["is_hosted"].clone())
        );
        for (index, leg) in record.legs().iter().enumerate() {
            let (then, place) = (&old["legs"][index], json!(leg.place()));
            let last = then["signed"].as_array().and_then(|signed| signed.last());
            assert_eq!(last.map_or(&Value::Null, |last| &last["envelope"]["nonce"]), &place);
            assert_eq!(
                json!(leg.sightings.first().and_then(|one| one.place)),
                then["sightings"][0]["nonce"]
            );
            assert_eq!(
                (json!(leg.fee_cap), json!(leg.expected)),
                (old["fee_caps"][index].clone(), old["expected"][index].clone())
            );
        }
        assert_eq!(
            json!(record.watch().and_then(|watch| watch.baseline.place)),
            old["baseline"]["nonce"]
        );
        let then = record.terms.created_at;
        if record.state().is_open() {
            assert!(!record.transition().observe(vec![], then).changes_anything(), "{old}");
        }
    }
}

#[test]
fn a_doubt_that_was_only_prose_becomes_the_funds() {
    let old = stored()
        .find(|old| old["action"]["state"] == "rejected" && old["authority"]["by"] == "key_holder");
    let (mut old, asked) = (old.unwrap(), ["leg_1".to_owned()]);
    let rejecter = old["token"].as_str().unwrap().to_owned();
    let funds = |old: &Value, committer: &str, asked: &[String]| {
        upgraded(old.clone(), committer, asked).unwrap().action().outcome.unwrap().funds.unwrap()
    };
    assert_eq!(funds(&old, &rejecter, &[]), Funds::NotMoved);
    assert_eq!(funds(&old, &rejecter, &asked), Funds::Unknown);
    assert_eq!(funds(&old, "another", &[]), Funds::Unknown);
    old["action"]["outcome"]["reason"] = json!(RESTORED);
    assert_eq!(funds(&old, &rejecter, &[]), Funds::Unknown);
}

#[test]
fn a_damaged_record_is_an_error() {
    let mut short = stored().next().unwrap();
    short["steps"]["end"] = json!(9);
    for damaged in [
        short,
        json!(null),
        json!([]),
        json!({ "legs": [1], "chain": 1, "baseline": {}, "action": { "request": { "payloads": [1] } } }),
    ] {
        assert!(upgraded(damaged, "", &[]).is_err());
    }
}
