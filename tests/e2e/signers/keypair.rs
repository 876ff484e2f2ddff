//! Keypair files, signing on Surfpool.

use super::{Signing, assert_refused, save, with_evm_signer};
use crate::harness::{solana::*, *};

const TABLE: &str = "kind = 'solana-keypair'\npath = 'id.json'";

fn start(node: &Surfpool, wallet: &SvmWallet) -> Signing {
    let home = Home::configured(&format!("{}[[signer]]\n{TABLE}", svm_cluster(&node.url)));
    let mut file = vec![];
    solana_keypair::write_keypair(&wallet.key, &mut file).unwrap();
    save(&home, "id.json", str::from_utf8(&file).unwrap(), 0o600);
    Signing::start(home, &wallet.address.to_string(), json!("localnet"))
}

#[test]
fn a_keypair_file_signs_a_transfer() {
    let node = Surfpool::start();
    let (wallet, friend) = (SvmWallet::funded(&node), fresh_key());
    let signing = start(&node, &wallet);

    let transfer = native::transfer(wallet.address, friend, SOL);
    signing.api.wait_for(&signing.commit(&instruction_lane(&[&[transfer]])), "completed");
    assert_eq!(node.balance(friend), SOL);
    signing.assert_hides(&wallet.key.to_base58_string());
    signing.assert_hides(json!(wallet.key.secret_bytes()).to_string().trim_matches(['[', ']']));
}

#[test]
fn a_fee_payers_signature_is_kept_and_names_the_transaction() {
    let node = Surfpool::start();
    let (wallet, payer, friend) = (SvmWallet::funded(&node), SvmWallet::funded(&node), fresh_key());
    let (signing, before) = (start(&node, &wallet), node.balance(wallet.address));

    let transfer = native::transfer(wallet.address, friend, SOL);
    let offered = sign(compile(payer.address, &[transfer], &[], node.blockhash()), &payer.key);
    let done = signing.api.wait_for(&signing.commit(&complete_lane(&offered)), "completed");
    assert_eq!(done["result"]["legs"][0]["transactionId"], offered.signatures[0].to_string());
    assert_eq!((node.balance(friend), node.balance(wallet.address)), (SOL, before - SOL));
}

#[test]
fn a_keypair_file_that_is_open_to_others_or_damaged_stops_the_start() {
    let (node, key) = (Anvil::start(), Keypair::new());
    let home = with_evm_signer(&node.url, TABLE);
    let bytes = key.to_bytes().to_vec();
    let mismatched = [&bytes[..32], fresh_key().as_ref()].concat();
    let secret = format!("{},{},{}", bytes[0], bytes[1], bytes[2]);

    assert_refused(&home, "cannot read", &secret);
    for (numbers, mode, cause) in [
        (&bytes[..], 0o644, "chmod 600"),
        (&bytes[..32], 0o600, "64 numbers"),
        (&mismatched, 0o600, "damaged"),
    ] {
        save(&home, "id.json", &json!(numbers).to_string(), mode);
        assert_refused(&home, cause, &secret);
    }
    save(&home, "id.json", &key.to_base58_string(), 0o600);
    assert_refused(&home, "64 numbers", &key.to_base58_string());
}
