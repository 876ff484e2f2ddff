//! Rewrites a record of format 1 or 2. Those held the API's Action whole, and each fact of a leg in a list of its own.

use serde::{Deserialize, de::Error};
use serde_json::{Value, from_value, json};

use super::{ActionRecord, FORMAT, Outcome, funds};

/// Callers are told all that they were told before, and of an ended Action also its funds. For those it takes
/// the token that committed it, and the legs that a wallet was `asked` for.
pub fn upgraded(old: Value, committer: &str, asked: &[String]) -> serde_json::Result<ActionRecord> {
    let (action, request, result) =
        (&old["action"], &old["action"]["request"], &old["action"]["result"]);
    let is_signed_only = request["type"] == "sign";
    let (signer_failure, send_failure) = (&action["signerFailure"], &action["sendFailure"]);
    let execution = match (old["authority"]["by"] == "key_holder", is_signed_only) {
        (true, false) => json!({ "wallet_sends": { "simulation": request["simulation"] } }),
        (true, true) => json!({ "wallet_signs": {
            "is_hosted": old["is_hosted"], "outputs": list(&result["outputs"]), "send_failure": send_failure,
        } }),
        (false, false) => json!({ "hosted": {
            "authority": old["authority"], "simulation": request["simulation"],
            "signer_failure": signer_failure, "send_failure": send_failure,
        } }),
        (false, true) => json!({ "venue": {
            "authority": old["authority"], "signer_failure": signer_failure, "withheld": old["withheld"],
        } }),
    };
    let rejected = (result["status"] == "rejected").then_some(&result["reason"]);
    let has_ended = !super::ActionState::deserialize(&action["state"])?.is_open();
    let leg = |(index, call)| {
        let leg = &old["legs"][index];
        let sightings =
            list(&leg["sightings"]).iter().map(|one| with(one, json!({ "place": one["nonce"] })));
        let signed = list(&leg["signed"])
            .iter()
            .map(|one| with(one, json!({ "place": one["envelope"]["nonce"] })));
        let declined = json!({ "id": super::leg_id(index), "status": "rejected" });
        let report = if rejected.is_some() { &declined } else { &leg["report"] };
        let (expected, reviewed) = (&old["expected"][index], &old["reviewed"][index]);
        json!({
            "call": call, "expected": expected, "reviewed": Some(reviewed).filter(|one| *one != expected),
            "expected_fee": old["expected_fees"][index], "fee_cap": old["fee_caps"][index], "report": report,
            "is_unanswered": has_ended && list(&leg["sightings"]).is_empty() && asked.contains(&super::leg_id(index)),
            "sightings": Vec::from_iter(sightings), "signed": Vec::from_iter(signed), "displaced": list(&leg["displaced"]),
        })
    };
    let baseline = with(&old["baseline"], json!({ "place": old["baseline"]["nonce"] }));
    let reasons = [&old["abandoned"], &old["withdrawn"], &action["outcome"]["reason"]];
    let is_restored = reasons
        .into_iter()
        .chain(list(&old["legs"]).iter().map(|leg| &leg["report"]["reason"]))
        .any(|reason| mentions(reason, funds::RESTORED));
    let mut record: ActionRecord = from_value(json!({
        "format": FORMAT,
        "terms": {
            "id": action["id"], "digest": action["digest"], "wallet": action["wallet"], "chain": old["chain"],
            "first_step": old["steps"]["start"], "tolerance_bps": old["tolerance_bps"],
            "needs_finalized": old["needs_finalized"], "created_at": action["created_at"],
        },
        "execution": execution,
        "legs": Vec::from_iter(calls(&old).into_iter().enumerate().map(leg)),
        "baseline": baseline,
        "expires_at": action["expires_at"],
        "halts": {
            "rejected": rejected, "is_decline_in_doubt": rejected.is_some() && old["token"] != committer,
            "abandoned": old["abandoned"], "withdrawn": old["withdrawn"], "is_restored": is_restored,
        },
        "blocks": list(&old["blocks"]), "actual": old["actual"],
        "revision": action["revision"], "state": action["state"], "actor": old["token"],
        "route": old["route"], "continuation": action["continuation"],
    }))?;
    if record.steps() != std::ops::Range::deserialize(&old["steps"])? {
        return Err(Error::custom("its request does not have one call for each step"));
    }
    let mut told = Option::<Outcome>::deserialize(&action["outcome"])?;
    if !record.state.is_open() {
        record.tell_outcome();
        let Outcome { funds, reason, .. } = record.outcome.take().unwrap_or_default();
        let told = told.get_or_insert_default();
        (told.funds, told.reason) = (funds, told.reason.take().or(reason));
    }
    Ok(ActionRecord { outcome: told, ..record })
}

fn list(items: &Value) -> &[Value] {
    items.as_array().map_or(&[], Vec::as_slice)
}

/// Whatever is no object stays as it is.
fn with(object: &Value, added: Value) -> Value {
    match (object.clone(), added) {
        (Value::Object(own), Value::Object(added)) => own.into_iter().chain(added).collect(),
        (other, _) => other,
    }
}

fn mentions(text: &Value, words: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(words))
}

fn calls(old: &Value) -> Vec<Value> {
    let request = &old["action"]["request"];
    let each = |kind: &str, calls| list(calls).iter().map(|call| json!({ kind: call })).collect();
    match request["type"].as_str() {
        Some("execute_evm") => each("evm", &request["transactions"]),
        Some("execute_svm") => each("svm", &request["transactions"]),
        _ if request["executionKind"] == "transaction" => each("svm", &old["to_sign"]),
        // The messages' descriptions were kept only as they are shown, joined into one.
        _ => {
            let payloads = list(&request["payloads"]);
            let descriptions = request["description"].as_str().unwrap_or_default();
            let message = |(payload, description)| {
                let message = json!({ "kind": "message", "signer": request["signer"], "payload": payload, "description": description });
                json!({ "message": with(&old["chain"], message) })
            };
            payloads.iter().zip(descriptions.splitn(payloads.len(), "; ")).map(message).collect()
        }
    }
}
