//! Names in a review, and its warnings of look-alikes.

use super::*;

/// Another address with the same first and last four digits.
fn poisoned(real: Address) -> Address {
    let mut fake = fresh_address();
    for place in [0, 1, 18, 19] {
        fake[place] = real[place];
    }
    fake
}

fn suspicions(review: &Value) -> Vec<&str> {
    let codes = review["critical"].items().iter().map(|finding| finding["code"].text());
    codes.filter(|code| code.starts_with("lookalike")).collect()
}

#[test]
fn a_review_names_only_what_is_listed_and_warns_of_what_merely_looks_like_it() {
    let ((evm, usdc), hosting, supplier) = (with_usdc(""), fresh_address(), fresh_address());
    let fake_usdc = labelled_token(&evm.node, evm.me(), "USD\u{421}");
    put(&evm.api, "hosting", hosting).ok();
    put(&evm.api, "rent", fresh_address()).ok();
    let review =
        |action: &Value| evm.api.get(&(action_path(action) + "/review")).ok()["review"].take();
    let review_of = |call: Call| review(&evm.commit(&[call]));
    let amount = U256::from(25_000_000);

    let honest = review_of(transfer(usdc, hosting, amount));
    assert_eq!(
        honest["names"]["contacts"],
        json!([{ "name": "hosting", "address": hosting.to_string() }])
    );
    assert_eq!(honest["names"]["assets"][0]["address"].address(), usdc);
    assert_eq!(honest["critical"], json!([]));

    let fake = poisoned(hosting);
    let imitated = review_of(transfer(fake_usdc, fake, amount));
    assert_eq!(suspicions(&imitated), ["lookalike_address", "lookalike_asset"]);
    assert_eq!([&imitated["names"]["contacts"], &imitated["names"]["assets"]], [&json!([]); 2]);
    assert!(
        [fake, hosting, fake_usdc, usdc].iter().all(|one| mentions(&imitated["critical"], one))
    );
    let approval = call!(usdc, "approve(address,uint256)", fake, amount);
    assert_eq!(suspicions(&review_of(approval)), ["lookalike_address"]);

    let pay_double = || Call::payment(poisoned(supplier), amount);
    assert_eq!(suspicions(&review_of(pay_double())), [""; 0]);
    let paid = evm.complete(&evm.commit(&[Call::payment(supplier, amount)]));
    assert_eq!(suspicions(&review(&paid)), [""; 0]);
    let (double, action) = (pay_double(), evm.commit(&[pay_double()]));
    assert_eq!(suspicions(&review(&evm.complete(&action))), ["lookalike_address"]);

    let [_, simulated] = over_mcp(
        &evm.api,
        [("evm_transfer", json!({ "to": double.to, "amount": "1" })), ("evm_simulate", json!({}))],
    );
    assert!(mentions(&simulated["warnings"], "is another address"), "{simulated:#}");
}

#[test]
fn a_review_warns_of_an_address_that_looks_like_the_wallets_own() {
    let evm = Evm::dev();
    let mut poisoned = evm.me();
    poisoned.0[10] ^= 1;
    let action = evm.commit(&[Call::payment(poisoned, ether(1))]);
    let review = evm.api.get(&format!("{}/review", action_path(&action))).ok();
    assert!(mentions(&review["review"]["critical"][0]["message"], "a wallet of yours"), "{review}");
}
