//! Whatever a host sends, no call gets another's result and no key gets out.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    limits,
    response::{Heard, Response},
    secrets::Secrets,
};

fn hear(status: u16, body: Vec<u8>, ids: &[usize]) -> Heard {
    let secrets = Secrets::of(&format!("https://node.example/{KEY}").parse().unwrap());
    let calls = Vec::from_iter((0..8).map(|number| call(["read", "other"][number % 2], number)));
    let heard = Response { status, retry_after: None, body }.heard(&calls, ids, &secrets);

    let mut answered = Vec::from_iter(heard.answers.iter().map(|(id, _)| *id));
    answered.sort();
    assert!(answered.windows(2).all(|pair| pair[0] < pair[1]), "{heard:?}");
    assert!(answered.iter().all(|id| ids.contains(id)), "{heard:?}");
    assert_eq!(heard.shortfall.is_none(), answered.len() == ids.len(), "{heard:?}");
    assert!(!format!("{heard:?}").to_lowercase().contains(&KEY.to_lowercase()), "{heard:?}");
    for error in heard.answers.iter().filter_map(|(_, answer)| answer.as_ref().err()) {
        assert!(error.message.chars().count() <= limits::REASON_CHARS + 10);
        assert!(!error.message.contains(char::is_control));
        assert!(!(error.is_pruned() && error.is_unsupported()));
    }
    heard
}

fn status() -> impl Strategy<Value = u16> {
    prop_oneof![3 => Just(200), 1 => 200..600_u16, 2 => prop::sample::select(vec![400, 403, 413, 429, 500])]
}

fn ids() -> impl Strategy<Value = Vec<usize>> {
    prop::sample::subsequence(Vec::from_iter(0..8), 1..5)
}

fn words() -> impl Strategy<Value = String> {
    let known =
        [KEY, "batch of 0 or 2", "rate limit", "revert", "pruned", "not available", " ", "é\u{1b}"];
    let word = prop_oneof![
        prop::sample::select(known.to_vec()).prop_map(str::to_owned),
        ".{0,9}",
        "a{4090}"
    ];
    prop::collection::vec(word, 0..5).prop_map(|words| words.concat())
}

fn entry() -> impl Strategy<Value = Value> {
    let id = prop_oneof![5 => (0..9).prop_map(|id| json!(id)), 1 => Just(Value::Null), 1 => Just(json!("1"))];
    (id, 0..6, words(), words(), any::<f64>()).prop_map(|(id, shape, message, data, wait)| {
        match shape {
            0 | 1 => json!({ "id": id, "result": id, "error": null }),
            2 => json!({ "id": id, "error": { "code": -32000, "message": message, "data": data } }),
            3 => json!({ "id": id, "error": message }),
            4 => json!({ "id": id, "error": { "code": 429, "data": { "backoff_seconds": wait } } }),
            _ => json!({ "id": id, "message": message }),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_body_is_survived(
        status in status(),
        ids in ids(),
        body in prop_oneof![any::<Vec<u8>>(), words().prop_map(String::into_bytes)],
    ) {
        prop_assert!(hear(status, body, &ids).answers.iter().all(|(_, answer)| answer.is_err()));
    }

    #[test]
    fn a_result_goes_only_to_the_call_with_its_id(
        status in status(),
        ids in ids(),
        entries in prop::collection::vec(entry(), 0..5),
    ) {
        let body = if let [entry] = &entries[..] { entry.clone() } else { json!(entries) };
        for (id, answer) in hear(status, body.to_string().into_bytes(), &ids).answers {
            prop_assert!(answer.ok().is_none_or(|raw| raw.get() == id.to_string()));
        }
    }

    #[test]
    fn a_whole_reply_is_read_in_any_order_and_half_of_one_is_not(ids in ids().prop_shuffle(), cut in 1..20_usize) {
        let body = json!(Vec::from_iter(ids.iter().rev().map(|id| json!({ "id": id, "result": null }))));
        let mut body = body.to_string().into_bytes();
        prop_assert!(hear(200, body.clone(), &ids).shortfall.is_none());
        body.truncate(body.len() - cut);
        prop_assert!(hear(200, body, &ids).answers.is_empty());
    }
}

#[test]
fn a_reply_with_an_id_twice_answers_nothing() {
    let body =
        json!([{ "id": 0, "result": 0 }, { "id": 1, "result": 1 }, { "id": 0, "result": 1 }]);
    assert!(hear(200, body.to_string().into_bytes(), &[0, 1]).answers.is_empty());
}
