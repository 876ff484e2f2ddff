//! Keystores that `cast wallet` wrote.

use std::process::Command;

use super::{Signing, assert_refused, save, with_evm_signer};
use crate::harness::*;

const PASSWORD: &str = " correct $horse battery ";
const FROM_FILE: &str = "kind = 'keystore'\npath = 'wallet'\npassword_file = 'password'";

/// Writes the file `wallet`, and returns what it holds.
fn import(home: &Home, wallet: &Wallet) -> Value {
    let mut cast = Command::new(repository().join("node_modules/@foundry-rs/cast/bin.mjs"));
    cast.args(["wallet", "import", "wallet", "--unsafe-password", PASSWORD, "--private-key"]);
    cast.arg(wallet.key.to_bytes().to_string()).arg("--keystore-dir").arg(home.path());
    Process::spawn(&mut cast).finish().ok();
    serde_json::from_slice(&std::fs::read(home.path().join("wallet")).unwrap()).unwrap()
}

fn start(home: Home, node: &EvmPeer, wallet: &Wallet) -> Signing {
    node.set_balance(wallet.address, ether(10));
    Signing::start(home, &wallet.address.to_string(), json!(node.chain_id))
}

#[test]
fn a_keystore_signs_with_a_password_from_the_environment() {
    let (node, wallet) = (Anvil::start(), Wallet::random());
    let table = "kind = 'keystore'\npath = 'wallet'\npassword = '${WALLET_PASSWORD}'";
    let mut home = with_evm_signer(&node.url, table);
    home.environment.push(("WALLET_PASSWORD", PASSWORD.into()));
    import(&home, &wallet);

    let signing = start(home, &node, &wallet);
    let sent = signing.pay(&node);
    assert_eq!((sent["from"].address(), sent["type"].text()), (wallet.address, "0x2"));
    signing.assert_hides(PASSWORD.trim());
    signing.assert_hides(&format!("{:x}", wallet.key.to_bytes()));
}

#[test]
fn files_saved_on_windows_sign_a_legacy_transaction_for_one_chain_only() {
    let (node, wallet) = (Anvil::with(&["--hardfork", "berlin"]), Wallet::random());
    let home = with_evm_signer(&node.url, FROM_FILE);
    // With the capital and the bare address that ethers writes.
    let keystore = import(&home, &wallet).with("/address", format!("{:x}", wallet.address));
    let text = format!("\u{feff}{keystore:#}").replace("\"crypto\"", "\"Crypto\"");
    save(&home, "wallet", &text.replace('\n', "\r\n"), 0o644);
    save(&home, "password", &format!("\u{feff}{PASSWORD}\r\n"), 0o600);

    let sent = start(home, &node, &wallet).pay(&node);
    assert_eq!((sent["from"].address(), sent["type"].text()), (wallet.address, "0x0"));
    assert_eq!((sent["v"].amount().to::<u64>() - 35) / 2, node.chain_id);
}

#[test]
fn a_wrong_password_an_open_password_file_or_a_damaged_keystore_stops_the_start() {
    let (node, wallet) = (Anvil::start(), Wallet::random());
    let home = with_evm_signer(&node.url, FROM_FILE);
    let keystore = import(&home, &wallet).with("/address", wallet.address);

    save(&home, "password", "incorrect horse", 0o600);
    assert_refused(&home, "does not open with this password", "horse");
    save(&home, "password", PASSWORD, 0o640);
    assert_refused(&home, "chmod 600", "horse");

    save(&home, "password", PASSWORD, 0o600);
    let key = format!("{:x}", wallet.key.to_bytes());
    for (damaged, cause) in [
        (json!(key), "not a version-3 keystore"),
        (keystore.with("/crypto/cipherparams/iv", "00"), "not a version-3 keystore"),
        (keystore.with("/crypto/kdfparams/dklen", 16), "not a version-3 keystore"),
        (keystore.with("/crypto/cipher", "aes-128-cbc"), "not a version-3 keystore"),
        (keystore.with("/crypto/cipherparams/iv", "00".repeat(16)), "restore a backup"),
    ] {
        save(&home, "wallet", &damaged.to_string(), 0o600);
        assert_refused(&home, cause, &key);
    }
}
