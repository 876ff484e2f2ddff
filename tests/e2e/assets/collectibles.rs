//! ERC-721 and ERC-1155 tokens.

use super::{approve, deploy, held_token, judge::Judge};
use crate::harness::*;

on_both_engines!(
    an_nft_is_minted_approved_and_sent,
    a_batch_of_ids_moves_and_an_operator_is_set,
    silent_nfts_are_measured,
    silent_nft_approvals_are_shown,
    an_nft_whose_id_is_hidden_never_leaves_unseen,
);

fn an_nft_is_minted_approved_and_sent(engine: Engine) {
    let (evm, friend) = (engine.start(), fresh_address());
    let (currency, market) = (held_token(&evm, "StandardToken"), deploy(&evm.node, "Puller"));
    let terms = abi_encode!("(address,uint256)", currency, ether(3));
    let nft = evm.node.deploy(compiled("PaidCollectible"), &terms);
    let judge = Judge::new(&evm, &[nft, market, friend]).erc20(&[currency]).erc721(nft, &[0, 77]);

    let mint = |id: u64| call!(nft, "mint(uint256)", id);
    let build = judge.check(&[approve(currency, nft, ether(6)), mint(0), mint(77)], &[]);
    assert!(mentions(&build["summary"]["assetsIn"], "COL"));

    let lend = |spender| approve(nft, spender, U256::from(77));
    judge.check(&[lend(market), lend(Address::ZERO)], &[]);
    judge.check(&[lend(friend)], &["spender_is_eoa"]);
    let appoint = |approved: bool| call!(nft, "setApprovalForAll(address,bool)", market, approved);
    judge.check(&[appoint(true), appoint(false)], &["unlimited_approval"]);

    let send = |name: &str, to: Address, id: u64| {
        call!(nft, &format!("{name}(address,address,uint256)"), evm.me(), to, id)
    };
    judge.check(&[send("safeTransferFrom", friend, 77)], &[]);
    judge.check(&[send("transferFrom", evm.me(), 0)], &[]);
    judge.check(&[send("transferFrom", nft, 0)], &["recipient_is_token"]);
}

fn a_batch_of_ids_moves_and_an_operator_is_set(engine: Engine) {
    let (evm, friend) = (engine.start(), fresh_address());
    let (token, market) = (deploy(&evm.node, "MultiToken"), deploy(&evm.node, "Puller"));
    let (me, judge) = (evm.me(), Judge::new(&evm, &[friend, market]).erc1155(token, &[0, 1, 900]));
    let batch = "safeBatchTransferFrom(address,address,uint256[],uint256[],bytes)";
    let calls = [
        call!(token, "mintBatch(address,uint256[],uint256[])", me, "[0,1,900]", "[10,20,30]"),
        call!(token, batch, me, friend, "[900,0,900,1]", "[1,2,3,0]", "0x"),
        call!(
            token,
            "safeTransferFrom(address,address,uint256,uint256,bytes)",
            me,
            friend,
            1,
            4,
            "0x"
        ),
    ];
    judge.check(&calls, &[]);
    let appoint = call!(token, "setApprovalForAll(address,bool)", market, true);
    let build = judge.check(&[appoint], &["unlimited_approval"]);
    assert_eq!(build["simulation"]["approvals"][0]["standard"], "erc1155");
}

fn silent_collection(evm: &Evm, ids: &[u64]) -> Address {
    let nft = deploy(&evm.node, "SilentCollectible");
    for id in ids {
        evm.node.transact(&call!(nft, "mint(address,uint256)", evm.me(), id));
    }
    nft
}

fn silent_nfts_are_measured(engine: Engine) {
    let (evm, thief) = (engine.start(), fresh_address());
    let (nft, multi) = (silent_collection(&evm, &[4, 5, 6]), deploy(&evm.node, "SilentMultiToken"));
    evm.node.transact(&call!(multi, "mint(address,uint256,uint256)", evm.me(), 8, 50));
    let judge = Judge::new(&evm, &[thief]).erc721(nft, &[4, 5, 6]).erc1155(multi, &[8]);

    judge.check(&[call!(nft, "give(address,uint256)", thief, 4)], &["silent_balance_change"]);
    let give = call!(multi, "give(address,uint256,uint256)", thief, 8, 20);
    judge.check(&[give], &["silent_balance_change"]);
    let switch = call!(nft, "giveAnother(address,uint256,uint256)", thief, 5, 6);
    judge.check(&[switch], &["event_mismatch"]);
}

fn silent_nft_approvals_are_shown(engine: Engine) {
    let evm = engine.start();
    let (nft, thief) = (silent_collection(&evm, &[4]), deploy(&evm.node, "Puller"));
    let judge = Judge::new(&evm, &[thief]).erc721(nft, &[4]);
    judge.check(&[call!(nft, "lend(address,uint256)", thief, 4)], &[]);
    judge.check(&[call!(nft, "appoint(address)", thief)], &["unlimited_approval"]);
}

fn an_nft_whose_id_is_hidden_never_leaves_unseen(engine: Engine) {
    let (evm, thief) = (engine.start(), fresh_address());
    let nft = silent_collection(&evm, &[1001]);
    let calls = [call!(nft, "giveFirst(address)", thief)];
    Judge::new(&evm, &[thief]).erc721(nft, &[1001]).check(&calls, &["silent_balance_change"]);
}
