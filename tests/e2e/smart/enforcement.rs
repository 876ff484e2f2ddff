//! What holds for every kind of account: the chain keeps a batch to its review, and lands all of it or none.

use super::scene::*;
use crate::harness::*;

on_kinds!(a_contract_that_turns_after_signing_gets_nothing:
    delegated = Delegated, erc7821 = Erc7821, own_wallet = OwnWallet, sponsored = Sponsored,
    unsponsored = Unsponsored, module = Module, proposed = Proposed);
on_kinds!(forty_payments_land_in_one_transaction_or_not_at_all:
    delegated = Delegated, own_wallet = OwnWallet, sponsored = Sponsored, module = Module, proposed = Proposed);
on_kinds!(a_swap_is_measured_alike_on_the_nodes_engine_under_amsterdam: delegated = Delegated, module = Module, proposed = Proposed);

struct Market {
    shop: Address,
    goods: Address,
    savings: Address,
}

impl Market {
    /// No step, grant or list names the savings. Only an old approval ties them to the shop.
    fn open(smart: &Smart) -> Self {
        let node = &smart.node;
        let (goods, savings) = (deploy_token(node), deploy_token(node));
        let shop =
            node.deploy(compiled("Turncoat"), &abi_encode!("(address,address)", goods, savings));
        node.transact(&transfer(goods, shop, ether(100)));
        node.transact(&transfer(savings, smart.me(), ether(100)));
        smart.behind_its_back(&call!(savings, "approve(address,uint256)", shop, U256::MAX));
        smart.grant(&[], json!({ "targets": [shop], "enforced": true }));
        Self { shop, goods, savings }
    }

    fn buy(&self) -> [Call; 1] {
        [call!(self.shop, "buy()").paying(ether(3))]
    }

    fn turn(&self, smart: &Smart, trick: u8) {
        smart.node.transact(&call!(self.shop, "turn(uint8)", trick));
    }
}

/// The coin, with what is deposited of it for user operations.
fn coin(smart: &Smart) -> U256 {
    let has_deposit = smart.kind == Kind::Unsponsored;
    let deposit =
        has_deposit.then(|| smart.node.token_balance(SmartAccount::ENTRY_POINT, smart.me()));
    smart.node.balance(smart.me()) + deposit.unwrap_or_default()
}

fn a_contract_that_turns_after_signing_gets_nothing(kind: Kind) {
    let smart = Smart::start(kind);
    let market = Market::open(&smart);
    let tokens =
        || [market.goods, market.savings].map(|token| smart.node.token_balance(token, smart.me()));
    let pays_own_fee =
        matches!(kind, Kind::Delegated | Kind::Erc7821 | Kind::OwnWallet | Kind::Unsponsored);
    let mut fees = U256::ZERO;
    for (trick, asset) in
        [(1, "coin".to_owned()), (2, market.goods.to_string()), (3, market.savings.to_string())]
    {
        market.turn(&smart, 0);
        let before = coin(&smart);
        let ended = smart.run_with(&smart.build(&market.buy()), || market.turn(&smart, trick));

        assert_eq!(
            [&ended["state"], &ended["outcome"]["funds"]],
            ["failed", "not_moved"],
            "{ended:#}"
        );
        let reason = &ended["outcome"]["reason"];
        assert!(mentions(reason, "worse than was reviewed") && mentions(reason, asset), "{reason}");
        assert_eq!(
            (before - coin(&smart), fee_of(&ended).is_zero()),
            (fee_of(&ended), !pays_own_fee)
        );
        assert_eq!(tokens(), [U256::ZERO, ether(100)]);
        fees += fee_of(&ended);
    }

    market.turn(&smart, 0);
    let before = coin(&smart);
    let bought = assert_as_simulated(smart.run_with(&smart.build(&market.buy()), || {}));
    assert_eq!(
        (before - coin(&smart), tokens()),
        (ether(1) + fee_of(&bought), [ether(1), ether(100)])
    );
    if !matches!(kind, Kind::OwnWallet | Kind::Proposed) {
        assert_eq!(smart.spent_coin(), ether(1) + fees + fee_of(&bought));
    }
}

fn forty_payments_land_in_one_transaction_or_not_at_all(kind: Kind) {
    let smart = Smart::start(kind);
    let (node, token) = (&smart.node, deploy_token(&smart.node));
    node.transact(&transfer(token, smart.me(), ether(100)));
    smart.grant(&[token], json!({}));
    let payees: Vec<_> = (0..39).map(|_| fresh_address()).collect();
    let payroll = |till| {
        let mut calls =
            Vec::from_iter(payees.iter().map(|payee| transfer(token, *payee, ether(1))));
        calls.insert(30, Call::payment(till, ether(1)));
        smart.build(&calls)
    };
    let paid = || Vec::from_iter(payees.iter().map(|payee| node.token_balance(token, *payee)));
    let tills = [0, 1].map(|_| node.deploy(compiled("Till"), &[]));

    let ended =
        smart.run_with(&payroll(tills[0]), || _ = node.transact(&call!(tills[0], "close()")));
    assert_eq!([&ended["state"], &ended["outcome"]["funds"]], ["failed", "not_moved"], "{ended:#}");
    assert!(mentions(&ended["outcome"], "Till: closed"), "{ended:#}");
    assert_eq!(paid(), [U256::ZERO; 39]);

    let ended = assert_as_simulated(smart.run_with(&payroll(tills[1]), || {}));
    assert_eq!((paid(), node.balance(tills[1])), (vec![ether(1); 39], ether(1)));
    let legs = ended["outcome"]["legs"].items();
    assert!(
        legs.len() == 40 && legs.iter().all(|leg| leg["transactionId"] == legs[0]["transactionId"])
    );
    let receipt = node.rpc("eth_getTransactionReceipt", json!([legs[0]["transactionId"]]));
    assert_eq!(
        receipt["logs"].items().iter().filter(|log| log["address"].address() == token).count(),
        39
    );

    let lines = smart.owner.get("/v1/spending?limit=100").ok();
    let sent = lines["lines"]
        .items()
        .iter()
        .filter(|line| line["kind"] == "sent" && line["status"] == "measured");
    assert_eq!(sent.count(), 40, "{lines:#}");
}

fn a_swap_is_measured_alike_on_the_nodes_engine_under_amsterdam(kind: Kind) {
    let smart = Smart::start_with(kind, Fork::Amsterdam, "engine = 'eth_simulateV1'");
    let dex = UniswapV2::deploy(&smart.node, smart.me());
    smart
        .grant(&[dex.sold], json!({ "targets": [dex.sold, dex.router], "spenders": [dex.router] }));
    let build = smart.build(&dex.approve_and_swap(ether(10), smart.me()));
    assert_eq!(build["report"]["findings"], json!([]));
    assert_as_simulated(smart.run_with(&build, || {}));
    let gained = smart.node.token_balance(dex.bought, smart.me());
    assert_eq!(changes(&build), [inflow(2, dex.bought, gained), outflow(2, dex.sold, ether(10))]);
}

#[test]
fn an_enforced_swap_uses_the_gas_that_was_shown_and_less_than_two_transactions() {
    let smart = Smart::start(Kind::Delegated);
    let dex = UniswapV2::deploy(&smart.node, smart.me());
    smart
        .grant(&[dex.sold], json!({ "targets": [dex.sold, dex.router], "spenders": [dex.router] }));
    let swap = dex.approve_and_swap(ether(10), smart.me());
    let gas = |action: Value| {
        let legs = action["outcome"]["legs"].items().iter();
        legs.filter_map(|leg| leg.get("gasUsed")).map(Json::amount).sum::<U256>()
    };
    let apart = || {
        let build = smart.agent.build(&batch(&swap).with("/execution", "plain_key")).ok();
        assert_eq!(
            build["report"]["execution"],
            json!({ "kind": "plain_key", "atomic": false, "enforced": false })
        );
        gas(smart.complete(&smart.agent.commit_one(&build)))
    };
    // The first also opens the wallet's balance of what it buys.
    apart();

    let build = smart.build(&swap);
    let enforced = gas(smart.complete(&smart.agent.commit_one(&build)));
    assert_eq!(build["simulation"]["gas"]["units"].amount(), enforced);
    let apart = apart();
    assert!(enforced <= apart, "{enforced} beside {apart}");
}

#[test]
fn a_contract_that_robs_only_batches_fails_their_simulation() {
    let smart = Smart::start(Kind::Module);
    let market = Market::open(&smart);
    market.turn(&smart, 4);
    let build = smart.agent.build(&batch(&market.buy())).ok();
    assert!(failure_reason(&build).starts_with("as one batch (safe_module)"), "{build:#}");
    smart.agent.commit(&build).refused("simulation_failed");
}

#[test]
fn a_token_that_stops_paying_without_a_revert_undoes_the_other_payments() {
    let smart = Smart::start(Kind::Delegated);
    let (node, payee) = (&smart.node, fresh_address());
    let token = node.deploy(compiled("FreezableToken"), &[]);
    node.transact(&transfer(token, smart.me(), ether(10)));
    smart.grant(&[token], json!({}));
    let build = smart.build(&[Call::payment(payee, ether(1)), transfer(token, payee, ether(10))]);
    let ended = smart.run_with(&build, || _ = node.transact(&call!(token, "freeze()")));
    assert_eq!((ended["outcome"]["funds"].text(), node.balance(payee)), ("not_moved", U256::ZERO));
}

#[test]
fn a_batch_that_is_mined_after_its_deadline_does_nothing() {
    let smart = Smart::start(Kind::Proposed);
    let time = || {
        smart.node.rpc("eth_getBlockByNumber", json!(["latest", false]))["timestamp"]
            .amount()
            .to::<u64>()
    };
    let (payee, deadline) = (fresh_address(), time().max(now()) + 40);
    let body = batch(&[Call::payment(payee, ether(1))]).with("/actions/0/expires_at", deadline);
    let build = smart.agent.build(&body).ok();
    let ended = smart.run_with(&build, || {
        // Each block is at least a second after the last.
        while time() < deadline {
            smart.node.mine(1);
        }
    });
    assert!(mentions(&ended["outcome"]["reason"], "expires_at had passed"), "{ended:#}");
    assert_eq!(
        (ended["outcome"]["funds"].text(), smart.node.balance(payee)),
        ("not_moved", U256::ZERO)
    );
}

#[test]
fn a_price_that_has_moved_before_the_commit_is_drift() {
    let smart = Smart::start(Kind::Delegated);
    let dex = UniswapV2::deploy(&smart.node, smart.me());
    let build = smart.build(&dex.approve_and_swap(ether(10), smart.me()));
    dex.move_price(&smart.node, 200);
    smart.agent.commit(&build).refused("simulation_drift");
}

#[test]
fn a_step_to_the_zero_address_is_in_no_batch() {
    let hidden = |smart: &Smart| {
        let takeover = SmartAccount::batch_of(smart.me(), &[payment(1)]);
        smart.agent.build(&batch(&[Call { to: Address::ZERO, ..takeover }]))
    };
    let refusal = hidden(&Smart::start(Kind::Erc7821)).refused("simulation_failed");
    assert!(mentions(&refusal, "zero address"), "{refusal}");
    assert_eq!(hidden(&Smart::start(Kind::OwnWallet)).ok()["report"]["batches"], Value::Null);
}

on_kinds!(it_holds_on_a_plan_without_traces:
    delegated = Delegated, sponsored = Sponsored, module = Module, proposed = Proposed);

fn it_holds_on_a_plan_without_traces(kind: Kind) {
    let smart = Smart::start(kind);
    smart.proxy.intercept(|call| {
        let is_trace = call["method"].text().starts_with("debug_");
        is_trace.then(|| rpc_error(call, -32601, "the method does not exist/is not available"))
    });
    let market = Market::open(&smart);
    let named = json!({ "address": market.shop, "functions": ["buy()"] });
    smart.grant(&[], json!({ "targets": [named], "enforced": true }));
    let held = |token| smart.node.token_balance(token, smart.me());
    let ended = smart.run_with(&smart.build(&market.buy()), || market.turn(&smart, 3));
    assert_eq!([&ended["state"], &ended["outcome"]["funds"]], ["failed", "not_moved"], "{ended:#}");

    market.turn(&smart, 0);
    assert_as_simulated(smart.run_with(&smart.build(&market.buy()), || {}));
    assert_eq!([market.goods, market.savings].map(held), [ether(1), ether(100)]);
}
