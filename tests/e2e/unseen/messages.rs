//! Typed data that gives more than an order does, and venues' own forms of it.

use alloy_primitives::Bytes;

use super::*;
use crate::messages::{body, personal, sign_with_viem, signed, typed};

fn domain(evm: &Evm, contract: Address) -> Value {
    json!({ "chainId": evm.node.chain_id, "verifyingContract": contract })
}

/// viem signs it, and Lockgate accepts the signature, so both have one hash.
#[track_caller]
fn sign(evm: &Evm, payload: &Value) -> (Value, Bytes) {
    let build = evm.build_body(&body(payload));
    let [output] = sign_with_viem(&evm.wallet, [payload]);
    let action = evm.api.report(&evm.commit_build(&build), &signed(&output.signature)).ok();
    assert_eq!(action["action"]["state"], "completed");
    (build, output.signature)
}

#[test]
fn a_positions_permit_is_an_approval_of_that_nft() {
    let evm = Evm::dev();
    let (manager, spender) =
        (UniswapV3::deploy(&evm.node, evm.me()).positions, deploy_weth(&evm.node));
    evm.node.transact(&call!(
        manager,
        "transferFrom(address,address,uint256)",
        OPERATOR,
        evm.me(),
        1
    ));
    let domain =
        domain(&evm, manager).with("/name", "Uniswap V3 Positions NFT-V1").with("/version", "1");
    let message = json!({ "spender": spender, "tokenId": 1, "nonce": 0, "deadline": DEADLINE });
    let permit = typed(
        "Permit(address spender,uint256 tokenId,uint256 nonce,uint256 deadline)",
        domain,
        message,
    );
    let (build, signature) = sign(&evm, &permit);
    let [r, s] = [0, 32].map(|at| B256::from_slice(&signature[at..at + 32]));
    let function = "permit(address,uint256,uint256,uint8,bytes32,bytes32)";
    evm.node.transact(&call!(manager, function, spender, 1, DEADLINE, signature[64], r, s));

    assert_warns(&build, &[]);
    let approval = &build["simulation"]["approvals"][0];
    assert_eq!([&approval["kind"], &approval["tokenId"]], ["token", "1"]);
    assert_eq!(
        approval["spender"].address(),
        evm.node.read_address(&call!(manager, "getApproved(uint256)", 1))
    );
}

#[test]
fn a_safe_transaction_is_decoded_and_its_delegate_call_is_critical() {
    let evm = Evm::dev();
    let (safe, payee, nobody) =
        (Safe::deploy(&evm.node, evm.me()).address, fresh_address(), Address::ZERO);
    let inner = transfer(deploy_token(&evm.node), payee, ether(9));
    let build = |operation: u8| {
        let encode_type = "SafeTx(address to,uint256 value,bytes data,uint8 operation,uint256 safeTxGas,uint256 baseGas,uint256 gasPrice,address gasToken,address refundReceiver,uint256 nonce)";
        let message = json!({
            "to": inner.to, "value": 0, "data": inner.data, "operation": operation, "safeTxGas": 0, "baseGas": 0,
            "gasPrice": 0, "gasToken": nobody, "refundReceiver": nobody, "nonce": 0,
        });
        evm.build_body(&body(&typed(encode_type, domain(&evm, safe), message)))
    };
    assert_warns(&build(1), &["delegate_call", "unmetered_message"]);
    let call = build(0);
    assert_warns(&call, &["unmetered_message"]);
    let args = call["report"]["steps"][0]["call"]["args"].items();
    assert!(args.contains(&json!({ "name": "call.to", "value": payee.to_string() })), "{args:?}");
}

#[test]
fn a_sign_in_as_someone_else_is_a_warning() {
    let evm = Evm::dev();
    let text = |account: Address| {
        format!(
            "venue.example wants you to sign in with your Ethereum account:\n{account}\n\nNonce: 1"
        )
    };
    assert_warns(&evm.build_body(&body(&personal(&text(evm.me())))), &[]);
    assert_warns(&evm.build_body(&body(&personal(&text(fresh_address())))), &["foreign_account"]);
    let login = typed(
        "SignIn(address account)",
        domain(&evm, fresh_address()),
        json!({ "account": fresh_address() }),
    );
    assert_warns(&evm.build_body(&body(&login)), &["unmetered_message", "foreign_account"]);
}

#[test]
fn a_type_with_a_colon_and_a_bulk_listing_of_64_are_signed_as_viem_hashes_them() {
    let evm = Evm::dev();
    let withdrawal = typed(
        "Venue:Withdraw(string amount,uint64 time)",
        domain(&evm, Address::ZERO),
        json!({ "amount": "1.5", "time": 7 }),
    );
    sign(&evm, &withdrawal);

    let encode_type = "BulkOrder(OrderComponents[2][2][2][2][2][2] tree)\
        ConsiderationItem(uint8 itemType,address token,uint256 identifierOrCriteria,uint256 startAmount,uint256 endAmount,address recipient)\
        OfferItem(uint8 itemType,address token,uint256 identifierOrCriteria,uint256 startAmount,uint256 endAmount)\
        OrderComponents(address offerer,address zone,OfferItem[] offer,ConsiderationItem[] consideration,uint8 orderType,uint256 startTime,uint256 endTime,bytes32 zoneHash,uint256 salt,bytes32 conduitKey,uint256 counter)";
    let large = U256::MAX.to_string();
    let item = json!({ "itemType": 2, "token": fresh_address(), "identifierOrCriteria": large, "startAmount": ether(1).to_string(), "endAmount": ether(1).to_string() });
    let order = json!({
        "offerer": evm.me(), "zone": fresh_address(), "offer": [item], "consideration": vec![item.with("/recipient", evm.me()); 3],
        "orderType": 0, "startTime": 1, "endTime": DEADLINE, "zoneHash": B256::ZERO, "salt": large, "conduitKey": B256::ZERO, "counter": 0,
    });
    let tree = (0..6).fold(order, |half, _| json!([half, half]));
    sign(&evm, &typed(encode_type, domain(&evm, fresh_address()), json!({ "tree": tree })));
}
