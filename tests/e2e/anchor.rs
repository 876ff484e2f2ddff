//! Instructions encoded from an Anchor IDL are the ones that Anchor's own clients make.

use serde::Deserialize;

use crate::harness::{solana::*, *};

const MARKET: &str = include_str!("../idls/market.json");
const MARKET_PROGRAM: Key = Key::from_str_const("Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS");
const LEGACY_VAULT: &str = include_str!("../idls/legacy-vault.json");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Anchor {
    calls: Vec<Value>,
    idl_account: String,
    published: Vec<u8>,
}

fn ask_anchor(svm: &Svm, idl: &str, program: Key) -> Anchor {
    let idl: Value = serde_json::from_str(idl).unwrap();
    let input =
        json!({ "idl": idl, "program": program.to_string(), "wallet": svm.me().to_string() });
    serde_json::from_slice(&run_script("anchor-calls.js", &[], &input.to_string())).unwrap()
}

fn body(program: Key, encode: &Value) -> Value {
    let entry = json!({ "program_id": program.to_string(), "encode": encode });
    json!({ "kind": "instructions", "instructions": [{ "instructions": [entry] }] })
}

fn home_with(node: &Surfpool, files: &[(&str, &str)]) -> Home {
    let home = Home::configured(&format!("{}idl_dir = \"idls\"", svm_cluster(&node.url)));
    let folder = home.path().join("idls");
    std::fs::create_dir(&folder).unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
    home
}

fn serve_with(files: &[(&str, &str)]) -> Svm {
    let node = Surfpool::start();
    let home = home_with(&node, files);
    Svm::serve_from(node, home)
}

fn assert_encodes_as_anchor(svm: &Svm, program: Key, anchor: &Anchor) {
    assert!(anchor.calls.len() >= 40);
    for call in &anchor.calls {
        let encode = &call["encode"];
        let as_text = encode
            .with("/args", encode["args"].to_string())
            .with("/account_pubkeys", encode["account_pubkeys"].to_string());
        for encode in [encode, &as_text] {
            let staged = svm.api.stage(&body(program, encode)).ok();
            for part in ["data_base64", "accounts"] {
                assert_eq!(staged["actions"][0]["instruction"][part], call[part], "{encode}");
            }
        }
    }
}

#[test]
fn an_idl_file_as_windows_saves_it_encodes_as_anchor_does() {
    let svm = serve_with(&[("market.json", &format!("\u{feff}{MARKET}").replace('\n', "\r\n"))]);

    assert_encodes_as_anchor(&svm, MARKET_PROGRAM, &ask_anchor(&svm, MARKET, MARKET_PROGRAM));
}

#[test]
fn a_legacy_idl_on_the_chain_encodes_as_anchor_does() {
    let (svm, program) = (Svm::serve(""), fresh_key());
    let anchor = ask_anchor(&svm, LEGACY_VAULT, program);
    let (account, first) = (anchor.idl_account.parse().unwrap(), &anchor.calls[0]["encode"]);
    svm.api.stage(&body(program, first)).invalid("does not exist");
    svm.node.set_account(account, fresh_key(), &anchor.published);
    svm.api.stage(&body(program, first)).invalid("idl_dir");

    svm.node.set_account(account, program, &anchor.published);
    assert_encodes_as_anchor(&svm, program, &anchor);
}

#[test]
fn an_idl_in_the_program_metadata_account_is_preferred_to_an_older_one() {
    let metadata = Key::from_str_const("ProgM6JCCvbYkfKqJYHePx4xxSUSqJp7rh8Lyv7nk7S");
    let (svm, program) = (Svm::serve(""), MARKET_PROGRAM);
    let anchor = ask_anchor(&svm, MARKET, program);
    let seed = [&b"idl"[..], &[0; 13]].concat();
    let (account, _) = Key::find_program_address(&[program.as_ref(), &seed], &metadata);
    // As `anchor idl init` leaves it: mutable, canonical, and UTF-8 JSON in zlib.
    let publish = |owner, source: u8| {
        let (length, packed) = anchor.published[40..].split_at(4);
        let kind = [1, 2, 1, source];
        let parts: [&[u8]; 9] =
            [&[2], program.as_ref(), &[0; 32], &[1, 1], &seed, &kind, length, &[0; 5], packed];
        svm.node.set_account(account, owner, &parts.concat());
    };
    let stage = || svm.api.stage(&body(program, &anchor.calls[0]["encode"]));

    publish(fresh_key(), 0);
    stage().invalid("does not exist");
    publish(metadata, 1);
    stage().invalid("a URL");

    publish(metadata, 0);
    let older = ask_anchor(&svm, LEGACY_VAULT, program);
    svm.node.set_account(older.idl_account.parse().unwrap(), program, &older.published);
    assert_encodes_as_anchor(&svm, program, &anchor);
}

#[test]
fn an_encoded_instruction_is_simulated_and_lands() {
    let system = json!({ "instructions": [{
        "name": "transfer",
        "discriminator": [2, 0, 0, 0],
        "accounts": [{ "name": "from", "signer": true, "writable": true }, { "name": "to", "writable": true }],
        "args": [{ "name": "lamports", "type": "u64" }],
    }] });
    let svm = serve_with(&[(&format!("{}.json", native::SYSTEM), &system.to_string())]);
    let payee = fresh_key();
    let encode = json!({ "instruction": "transfer", "args": [SOL], "account_pubkeys": { "to": payee.to_string() } });
    let (body, entry) = (body(native::SYSTEM, &encode), "/instructions/0/instructions/0");

    let action = svm.api.commit_one(&svm.api.build(&body).ok());
    svm.send(&action);
    assert_eq!(svm.node.balance(payee), SOL);

    let changed =
        |place: &str, value: Value| svm.api.stage(&body.with(&format!("{entry}/{place}"), value));
    changed("encode/args", json!(["1.5"]))
        .invalid("instructions[0].instructions[0].encode.args.lamports");
    changed("encode/instruction", json!("send")).invalid("the IDL has transfer");
    changed("data_base64", json!("AA==")).invalid("give only one");
    let further =
        json!({ "pubkey": fresh_key().to_string(), "is_signer": false, "is_writable": false });
    let staged = changed("accounts", json!([further])).ok();
    assert_eq!(staged["actions"][0]["instruction"]["accounts"][2], further);
}

#[test]
fn a_file_that_cannot_serve_as_an_idl_stops_the_start_by_name() {
    let node = Surfpool::start();
    for (text, cause) in [("{\"instructions\": 1}", "instructions"), (LEGACY_VAULT, "ADDRESS.json")]
    {
        let printed = home_with(&node, &[("vault.json", text)]).run("serve").failed();
        assert!(printed.contains("vault.json") && printed.contains(cause), "{printed}");
    }
}
