//! Plain messages under a grant, on both families.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

fn only_listed_and_awaited_messages_are_signed(family: &'static str) {
    let scene = Scene::with_plugin(family, "sign_messages", None);
    let ask = |texts: [&str; 2], awaited: usize| {
        let (tool, messages) = if scene.is_evm() {
            ("evm_commit_message", texts.map(|text| json!({ "message": text })))
        } else {
            let encoded = |text| json!({ "message_base64": BASE64_STANDARD.encode(text) });
            ("svm_sign_data", texts.map(encoded))
        };
        let arguments = json!({ "tool": tool, "messages": messages, "awaited": awaited });
        scene.operate("sign-messages", "ask", arguments)
    };
    let texts = ["Sign in to venue.example: 1", "Sign in to venue.example: 2"];
    let listed = json!([{ "startsWith": "Sign in to venue.example:", "unmetered": true }]);
    scene.grant(&scene.terms(0).with("/messages", listed));

    for awaited in [0, 1] {
        scene.denied(scene.agent.commit(&ask(texts, awaited)), "venue");
    }
    scene.denied(scene.agent.commit(&ask([texts[0], "Sign in to bank.example"], 2)), "messages");

    let build = ask(texts, 2);
    let action = scene.delegate(&build);
    let result = scene.continued(&action);
    assert_eq!(result["echo"], json!({ "signature_0": "[withheld]", "signature_1": "[withheld]" }));
    for (index, text) in texts.into_iter().enumerate() {
        let received = String::from_iter(result["backwards"][index].text().chars().rev());
        assert_eq!(received, scene.sign(text));
        scene.assert_withheld(&build, &received);
    }
    assert_eq!(scene.audited_signatures(&action).len(), 2);
}

#[test]
fn only_listed_and_awaited_evm_messages_are_signed() {
    only_listed_and_awaited_messages_are_signed("evm");
}

#[test]
fn only_listed_and_awaited_solana_messages_are_signed() {
    only_listed_and_awaited_messages_are_signed("svm");
}
