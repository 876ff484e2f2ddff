//! Small plans and effects for this crate's tests.

use proptest::test_runner::{Config, RngSeed};

use crate::{
    Address, Amount, Asset, Caller, Chain,
    attest::{AttestationKey, Keyring},
    build::*,
    evidence::*,
};

pub const WALLET: Address = address(0xaa);
pub const NOW: u64 = 1_800_000_000;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub const fn address(byte: u8) -> Address {
    Address::Evm(alloy_primitives::Address::repeat_byte(byte))
}

pub fn keyring() -> Keyring {
    AttestationKey::from_seed(&[7; 32]).into()
}

pub fn caller() -> Caller {
    let scopes = crate::Scope::ALL.into();
    Caller {
        secret_hash: String::new(),
        turn: None,
        account: "acc".into(),
        token: "tok".into(),
        scopes,
        apps: None,
        wallets: None,
        expires_at: None,
    }
}

pub fn transaction(value: u64) -> EvmTransaction {
    EvmTransaction {
        chain_id: 1,
        from: WALLET,
        to: address(9),
        data: vec![].into(),
        value: value.into(),
        gas: None,
        label: "pay".into(),
        kind: "call".into(),
        protocol: None,
        expires_at: None,
        broadcaster: Broadcaster::Wallet,
    }
}

pub fn plan(steps: u64) -> Plan {
    let staged = Staged {
        actions: (0..steps).map(transaction).map(BuildAction::Evm).collect(),
        notes: vec![],
    };
    Plan::new(
        staged,
        "acc".into(),
        WALLET,
        Origin { app: "default".into(), skills: vec![], operations: vec![] },
        50,
        NOW,
    )
}

/// Evidence in which every step has these effects.
pub fn evidence(plan: &Plan, effects: Effects) -> Evidence {
    let step = |index| {
        let (step, mut effects) = (step_number(index), effects.clone());
        effects.changes.iter_mut().for_each(|change| change.step = Some(step));
        effects.rights.iter_mut().for_each(|right| right.step = step);
        let (gas_used, gas_limit) = (Some(21_000.into()), Some(21_000.into()));
        let report = StepReport { gas_used, gas_limit, ..StepReport::new(step, Chain::Evm(1)) };
        MeasuredStep { effects, ..MeasuredStep::new(report) }
    };
    Evidence::assemble(
        plan,
        Measurement { chains: vec![], steps: plan.all_steps().map(step).collect() },
    )
}

pub fn change(account: Address, token: u8, signed: i64) -> BalanceChange {
    BalanceChange {
        account,
        asset: Asset::Token(address(token)),
        amount: signed.unsigned_abs().into(),
        direction: if signed < 0 { Direction::Out } else { Direction::In },
        standard: Some(Standard::Erc20),
        label: TokenLabel::default(),
        token_id: None,
        counterparty: None,
        chain: Chain::Evm(1),
        step: Some(1),
    }
}

/// Token 1 for token 2, with the pool at address 9.
pub fn swap(paid: i64, got: i64) -> Effects {
    let changes = vec![
        change(WALLET, 1, -paid),
        change(address(9), 1, paid),
        change(WALLET, 2, got),
        change(address(9), 2, -got),
    ];
    Effects { changes, ..Effects::default() }
}

/// Of token 1, for address 9.
pub fn allowance(before: u64, after: u64) -> Right {
    Right {
        account: WALLET,
        spender: address(9),
        asset: Asset::Token(address(1)),
        kind: ApprovalKind::Allowance,
        standard: Standard::Erc20,
        before: Amount::from(before),
        after: Amount::from(after),
        is_set: false,
        unlimited: false,
        token_id: None,
        via: None,
        deadline: None,
        borrows: None,
        label: TokenLabel::default(),
        chain: Chain::Evm(1),
        step: 1,
    }
}
