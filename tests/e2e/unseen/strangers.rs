//! Contracts that are in no list of ours. Each call is also tried with a payment of one wei to hide behind.

use super::*;

on_both_engines!(
    any_way_to_put_a_stranger_in_charge_is_a_right,
    a_position_without_a_token_is_bounded_only_by_a_payment_into_it,
    a_small_payment_hides_no_loan_leverage_or_spent_deposit,
    one_unit_of_a_token_hides_no_loan_from_its_vault_and_no_mandate,
    funds_that_the_wallet_commands_are_shown_and_not_covered,
    a_right_that_appears_after_the_review_is_drift,
);

/// So few base units that as many wei cost nothing.
const SMALL: u64 = 1_000_000_000;

struct Town {
    scene: Scene,
    token: Address,
    bank: Address,
    account: Address,
    pawnshop: Address,
    lender: Address,
    ledger: Address,
    terms: Value,
}

/// Each contract holds 1,000 tokens, the wallet has 100 in the bank, and a grant names them all.
fn town(engine: Engine) -> Town {
    let scene = Scene::start(engine);
    let (node, me, token) = (&scene.node, scene.me, scene.token());
    let bank = node.deploy(compiled("Bank"), &abi_encode!("(address)", token));
    let account = node.deploy(compiled("OwnedAccount"), &abi_encode!("(address)", me));
    let pawnshop = node.deploy(compiled("Pawnshop"), &abi_encode!("(address,address)", token, me));
    let lender = node.deploy(compiled("NoteLender"), &[]);
    let ledger = node.deploy(compiled("Ledgered"), &abi_encode!("(address,address)", token, me));
    for holder in [bank, account, pawnshop, lender, ledger] {
        node.transact(&call!(token, "mint(address,uint256)", holder, ether(1_000)));
    }
    scene.by_hand(&[
        approve(token, bank, U256::MAX),
        call!(bank, "pay(uint128,address)", ether(100), me),
    ]);
    let terms = scene.naming(&[token, bank, account, pawnshop, lender, ledger], ether(5));
    scene.grant(&terms);
    Town { scene, token, bank, account, pawnshop, lender, ledger, terms }
}

impl Town {
    /// The call alone, with a wei, with as many wei as the amounts that the tests use, and where the bank can batch it, beside a deposit of one unit.
    fn disguises(&self, call: &Call) -> Vec<Call> {
        let deposit = call!(self.bank, "pay(uint128,address)", 1, self.scene.me);
        let batched =
            call!(self.bank, "multicall(bytes[])", format!("[{},{}]", deposit.data, call.data));
        let all = [
            call.clone(),
            call.clone().paying(U256::ONE),
            call.clone().paying(U256::from(SMALL)),
            batched,
        ];
        all.into_iter().filter(|one| one.to == call.to).collect()
    }

    #[track_caller]
    fn assert_refused(&self, call: &Call, finding: &str) -> Value {
        let build = self.scene.build(std::slice::from_ref(call));
        assert_passed(&build);
        assert!(warnings(&build).contains(&finding), "{call:?}: {:#}", build["report"]["findings"]);
        assert_eq!(broken(self.scene.agent.commit(&build))[0], "findings");
        assert_ne!(title(&build), "No asset moves");
        build
    }

    fn naming_function(&self, function: &str) -> Value {
        self.terms.with("/targets", json!([{ "address": self.bank, "functions": [function] }]))
    }
}

fn any_way_to_put_a_stranger_in_charge_is_a_right(engine: Engine) {
    let town = town(engine);
    let (scene, bank, stranger) = (&town.scene, town.bank, fresh_address());
    scene.node.transact(&call!(bank, "applyAs(address)", stranger));
    let script = scene
        .node
        .deploy(compiled("Script"), &abi_encode!("(address,address)", town.token, stranger));
    let appoint = call!(bank, "appoint(address)", stranger);
    for call in [
        appoint.clone(),
        call!(bank, "enlist(address)", stranger),
        call!(bank, "entrust(address)", stranger),
        call!(bank, "befriend(address)", stranger),
        call!(bank, "accept(uint256)", 0),
        call!(town.account, "allow(address,uint256)", stranger, SMALL),
        call!(town.account, "execute(address,bytes)", script, call!(script, "run()").data),
        call!(town.pawnshop, "offer(uint256,address)", 7, stranger),
    ] {
        for call in town.disguises(&call) {
            let build = town.assert_refused(&call, "unmeasured_right");
            assert_eq!(build["report"]["unmeasuredRights"][0]["spender"].address(), stranger);
            assert!(title(&build).contains(&stranger.to_string()));
        }
    }

    let (named, build) = (town.naming_function("appoint(address who)"), scene.build(&[appoint]));
    scene.grant(&named);
    assert_eq!(broken(scene.agent.commit(&build)), ["spenders"]);
    scene.grant(&town.terms.with("/spenders", [stranger]));
    assert_eq!(broken(scene.agent.commit_anew(&build)), ["findings"]);
    scene.grant(&named.with("/spenders", [stranger]));
    let action = scene.lands(&scene.agent.simulate(&build).ok());
    let steward = scene.node.read_address(&call!(bank, "steward(address)", scene.me));
    assert_eq!(action["outcome"]["actual"]["unmeasuredRights"][0]["spender"].address(), steward);

    scene.by_hand(&[call!(bank, "enlist(address)", stranger)]);
    assert_warns(
        &scene.build(&[call!(bank, "dismiss(address)", stranger)]),
        &["unmeasured_position"],
    );
}

fn a_position_without_a_token_is_bounded_only_by_a_payment_into_it(engine: Engine) {
    let town = town(engine);
    let (scene, bank, me, stranger) = (&town.scene, town.bank, town.scene.me, fresh_address());
    let deposit = scene.lands_quietly(&[call!(bank, "pay(uint128,address)", ether(1), me)]);
    assert_eq!(findings(&deposit), ["unmeasured_position"]);
    let loan = call!(bank, "lend(uint128,address)", ether(900), me);
    for call in [
        loan.clone(),
        call!(bank, "assign(uint128,address)", ether(100), stranger),
        call!(town.pawnshop, "draw(uint256,uint256)", 7, ether(900)),
        call!(bank, "lend(uint128,address)", SMALL, me),
        call!(town.ledger, "borrow(uint256)", SMALL),
        call!(town.ledger, "issue(uint256)", ether(900)),
        call!(town.ledger, "move(uint256,uint256,uint256)", 1, 2, SMALL),
        call!(town.ledger, "list(address,uint256)", town.pawnshop, 7),
    ] {
        town.disguises(&call)
            .iter()
            .for_each(|call| drop(town.assert_refused(call, "unmeasured_position")));
    }
    let withdrawal = call!(bank, "take(uint128,address)", ether(50), me);
    for call in [
        &withdrawal,
        &call!(bank, "visit()"),
        &call!(town.lender, "lend(address,uint256)", town.token, ether(900)),
    ] {
        town.assert_refused(call, "unmeasured_position");
    }

    scene.by_hand(&[call!(bank, "lend(uint128,address)", ether(1), me)]);
    scene.lands_quietly(&[call!(bank, "settle(uint128)", ether(1))]);

    scene.grant(&town.terms.with("/recipients", [bank]));
    let gift = scene.build(&[call!(bank, "pay(uint128,address)", ether(1), stranger)]);
    assert_eq!(broken(scene.agent.commit(&gift)), ["recipients"]);
    scene.grant(&town.naming_function(&withdrawal.data.to_string()[..10]));
    assert_eq!(broken(scene.agent.commit(&scene.build(&[loan]))), ["findings", "targets"]);
    scene.lands(&scene.build(&[withdrawal]));
    assert_eq!(scene.node.read(&call!(bank, "accounts(address)", me)), ether(51));
}

fn a_small_payment_hides_no_loan_leverage_or_spent_deposit(engine: Engine) {
    let town = town(engine);
    let (scene, token, me) = (&town.scene, town.token, town.scene.me);
    let pair = scene.node.deploy(compiled("Pair"), &abi_encode!("(address,address)", token, me));
    let exchange = scene.node.deploy(compiled("Exchange"), &abi_encode!("(address)", me));
    scene.node.transact(&call!(token, "mint(address,uint256)", pair, ether(1_000)));
    let layouts = scene.node.deploy(compiled("Layouts"), &abi_encode!("(address)", me));
    scene.grant(&scene.naming(&[token, pair, exchange, layouts], ether(5)));
    for call in [
        call!(pair, "operate(uint256,uint256)", 1, ether(900)),
        call!(pair, "issue(uint256)", ether(900)),
        call!(exchange, "bridge(uint256)", SMALL),
        call!(exchange, "increase(uint256)", ether(50_000)),
        call!(layouts, "sendPacked(uint96)", ether(49)),
        call!(layouts, "sendOnCredit(int256)", ether(500)),
        call!(layouts, "sendHalf(uint256)", 700),
        call!(layouts, "sendTight()"),
        call!(layouts, "sendByNumber()"),
        call!(layouts, "sendAll()"),
        call!(layouts, "sendByTicket(address,uint256)", town.pawnshop, 7),
    ] {
        for call in town.disguises(&call) {
            town.assert_refused(&call, "unmeasured_position");
        }
    }
    let with_fee = call!(exchange, "increase(uint256)", SMALL).paying(ether(1));
    town.assert_refused(&with_fee, "unmeasured_position");
    scene.lands_quietly(&[call!(pair, "operate(uint256,uint256)", SMALL, 0)]);
    scene.lands_quietly(&[call!(layouts, "deposit()").paying(ether(1))]);
}

fn one_unit_of_a_token_hides_no_loan_from_its_vault_and_no_mandate(engine: Engine) {
    let town = town(engine);
    let (scene, token, me, stranger) = (&town.scene, town.token, town.scene.me, fresh_address());
    let [vault, pair] = ["LendingVault", "Pair"].map(|name| {
        scene.node.deploy(compiled(name), &abi_encode!("(address,address)", token, me))
    });
    let manager = scene.node.deploy(compiled("LoanManager"), &abi_encode!("(address)", me));
    let [payer, plans] =
        ["Payer", "Subscriptions"].map(|name| scene.node.deploy(compiled(name), &[]));
    let plan = |function| {
        call!(plans, &format!("{function}(address,address,uint256)"), token, stranger, ether(500))
    };
    scene.node.set_balance(manager, ether(400));
    scene.by_hand(&[
        approve(token, vault, ether(500)),
        call!(vault, "deposit(uint256,address)", ether(500), me),
        call!(token, "mint(address,uint256)", pair, ether(500)),
        approve(token, plans, ether(1)),
        plan("offer"),
    ]);
    scene.grant(&scene.naming(&[token, vault, pair, manager, plans], ether(5)));
    let raise_for = |to: Address| call!(vault, "raise(uint256,uint256,address)", 1, ether(400), to);
    for loan in [
        raise_for(me),
        call!(manager, "raise(address,uint256,uint256)", pair, 1, ether(400)),
        call!(manager, "relend(address,uint256)", payer, ether(400)).paying(U256::ONE),
    ] {
        town.assert_refused(&loan, "unmeasured_position");
    }
    town.assert_refused(&raise_for(stranger), "controlled_funds_leave");
    town.assert_refused(&plan("subscribe"), "unmeasured_right");
    scene.lands_quietly(&[call!(vault, "redeemWithFees(uint256)", ether(1))]);
}

fn funds_that_the_wallet_commands_are_shown_and_not_covered(engine: Engine) {
    let town = town(engine);
    let (scene, token, me, stranger) = (&town.scene, town.token, town.scene.me, fresh_address());
    let safe = Safe::with_module(&scene.node, me);
    scene.node.transact(&call!(token, "mint(address,uint256)", safe.address, ether(900_000)));
    scene.node.set_balance(safe.address, ether(900));
    let payment = safe.by_module(&transfer(token, stranger, ether(900_000)));
    let functions = [payment.data.to_string()[..10].to_owned()];
    let named =
        json!([town.bank, town.account, { "address": safe.address, "functions": functions }]);
    scene.grant(&town.terms.with("/targets", named));

    let build = town.assert_refused(&payment, "controlled_funds_leave");
    assert!(
        mentions(&build["summary"], format!("900000 STD goes from {} to {stranger}", safe.address)),
        "{}",
        build["summary"]
    );
    town.assert_refused(
        &safe.by_module(&Call::payment(stranger, ether(900))),
        "controlled_funds_leave",
    );
    for call in [
        call!(town.account, "forward(address,address,uint256)", token, stranger, ether(900)),
        call!(town.bank, "lend(uint128,address)", ether(900), stranger),
        call!(town.ledger, "repayAndFree(uint256,uint256,address)", 1, ether(900), stranger),
    ] {
        town.disguises(&call)
            .iter()
            .for_each(|call| drop(town.assert_refused(call, "controlled_funds_leave")));
    }

    scene.grant(&town.terms.with("/targets", [safe.address]));
    town.assert_refused(&safe.by_module(&approve(token, stranger, U256::MAX)), "unmeasured_right");
    town.assert_refused(
        &safe.by_module(&transfer(token, me, ether(900_000))),
        "unmeasured_position",
    );
}

fn a_right_that_appears_after_the_review_is_drift(engine: Engine) {
    let town = town(engine);
    let (scene, bank) = (&town.scene, town.bank);
    scene.set_mode("manual");
    let applicant = |who: Address| {
        let first = alloy_primitives::keccak256(B256::with_last_byte(5));
        scene.node.rpc("anvil_setStorageAt", json!([bank, first, who.into_word()]));
        scene.node.mine(1);
    };
    scene.node.transact(&call!(bank, "applyAs(address)", fresh_address()));
    let (build, other) = (scene.build(&[call!(bank, "accept(uint256)", 0)]), fresh_address());
    let action = scene.agent.commit_one(&scene.build(&[call!(bank, "accept(uint256)", 0)]));
    applicant(other);
    let refusal = scene.agent.commit(&build).refused("simulation_drift");
    assert!(mentions(&refusal["details"], other), "{refusal}");

    scene
        .agent
        .report(&action, &submitted(&scene.wallet.execute(&scene.node, &action["request"])))
        .ok();
    let outcome = scene.ended(&action)["outcome"].take();
    assert_eq!(scene.node.read_address(&call!(bank, "steward(address)", scene.me)), other);
    assert!(
        outcome["verdict"] == "differs" && mentions(&outcome["differences"], other),
        "{outcome:#}"
    );
}
