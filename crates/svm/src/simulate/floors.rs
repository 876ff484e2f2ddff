//! Floors on the wallet's balances, as the last instructions of a hosted transaction that calls a program which could
//! change. A floor is an amount and not a difference, so each simulation works them out anew from the reviewed bounds.

use lockgate_core::{
    Amount, Asset, Result,
    build::Broadcaster,
    drift::{self, BoundedStep},
    evidence::{self, Bound, Bounded, Carriage, Carrier, Direction, Effects, Preference},
    family::SimulationJob,
    svm::{self, Floor, FloorToken},
};
use spl_token_2022_interface::extension::{
    BaseStateWithExtensions, non_transferable::NonTransferable,
};

use super::{Batch, Engine, Execution, Planned, Taken, load::State, report};
use crate::{
    accounts::Accounts,
    address,
    assemble::{Compute, Draft},
    evidence::tokens,
    key,
};

/// What a step's floors are to hold it to.
#[derive(Clone)]
pub enum Wanted {
    Reviewed(Vec<Bound>),
    Measured { tolerance_bps: u16 },
}

pub fn wanted(job: &SimulationJob, index: usize, draft: &Draft) -> Option<Wanted> {
    if let Some(reviewed) = job.reviewed {
        return reviewed.report.batch_of(index).map(|batch| Wanted::Reviewed(batch.bounds.clone()));
    }
    let is_wanted = matches!(draft, Draft::Instructions { .. })
        && draft.broadcaster() == Broadcaster::Hosted
        && job.plan.execution != Some(Preference::PlainKey)
        && !draft.instructions().iter().all(|one| svm::is_plain_program(one.program_id));
    is_wanted.then_some(Wanted::Measured { tolerance_bps: job.plan.tolerance_bps })
}

/// The step with its floors. `None` where it fails without them, or has no room for them.
pub fn floored(
    batch: &Batch,
    step: &Planned,
    engine: &mut dyn Engine,
    (state, accounts): (&State, &Accounts),
) -> Result<Option<(Planned, evidence::Batch)>> {
    let wallet = address(batch.wallet);
    let (Some(wanted), Ok(bare)) = (&step.floors, step.draft.assemble(Compute::Sizing, accounts))
    else {
        return Ok(None);
    };
    let bare = engine.run(&bare, Taken::Accounts)?;
    let with = |floors: &[Floor]| Planned {
        draft: step.draft.clone().ending_with(wallet, floors),
        ..step.clone()
    };
    let mut floors = blank(batch, &bare, (state, accounts));
    if floors.is_empty() || with(&floors).draft.assemble(Compute::Sizing, accounts).is_err() {
        return Ok(None);
    }

    // With its real fee, which the floor on SOL must leave room for.
    let (assembled, execution) = with(&floors).run(engine, accounts, Taken::Accounts)?;
    let (mut bounds, mut after) = (vec![], accounts.clone());
    after.extend(execution.after.clone());
    if execution.error.is_none() {
        let held =
            Vec::from_iter(floors.iter().map(|floor| {
                [&execution.before, &execution.after].map(|side| amount_in(side, floor))
            }));
        let effects = report::step(batch, step, &assembled, execution, state, &after)?.effects;
        bounds = match wanted {
            Wanted::Reviewed(bounds) => bounds.clone(),
            Wanted::Measured { tolerance_bps } => {
                let (steps, pinned) = (
                    [BoundedStep { effects: &effects, is_plain: false }],
                    Vec::from_iter(floors.iter().map(asset)),
                );
                let mut bounds = drift::bounds(wallet, &steps, &pinned, *tolerance_bps);
                bounds.retain(|bound| (bound.account, bound.value) == (wallet, Bounded::Balance));
                bounds
            }
        };
        set_amounts(&mut floors, &held, |asset| margin(wallet, asset, &effects, &bounds));
    } else if !step.draft.needs_sizing() {
        // The caller's own compute limit has no room for them.
        return Ok(None);
    }
    let carriage =
        Carriage { kind: Carrier::PlainKey, key: wallet, payer: Some(address(assembled.payer())) };
    let enforced = evidence::Batch::new(
        carriage,
        batch.network.chain(),
        &(step.index..step.index + 1),
        bounds,
    );
    let may_miss_old_rights =
        floors.iter().flat_map(|floor| &floor.token).any(|token| token.has_delegate);
    Ok(Some((with(&floors), evidence::Batch { may_miss_old_rights, floors, ..enforced })))
}

fn asset(floor: &Floor) -> Asset {
    floor.token.as_ref().map_or(Asset::Native, |token| Asset::Token(token.mint))
}

/// One for each account of the wallet that the transaction can change and leaves in place.
fn blank(
    batch: &Batch,
    execution: &Execution,
    (state, accounts): (&State, &Accounts),
) -> Vec<Floor> {
    let floor = |(account, held): (_, &solana_account::Account)| {
        let floor = |token| Some(Floor { account: address(account), amount: Amount::ZERO, token });
        if account == batch.wallet {
            return floor(None);
        }
        let base = tokens::holding(held).filter(|_| state.named.contains(&held.owner))?.base;
        let mint =
            tokens::mint(execution.after.get(&base.mint).or(accounts.get(&base.mint))?.as_ref()?)?;
        // Nothing can be transferred out of these, not even to themselves.
        let is_fixed = base.is_frozen() || mint.get_extension::<NonTransferable>().is_ok();
        let token = FloorToken {
            program: address(held.owner),
            mint: address(base.mint),
            decimals: mint.base.decimals,
            has_delegate: base.delegate.is_some(),
        };
        floor(Some(token)).filter(|_| base.owner == batch.wallet && !is_fixed)
    };
    Vec::from_iter(execution.after.iter().filter_map(|(key, held)| floor((*key, held.as_ref()?))))
}

fn amount_in(accounts: &Accounts, floor: &Floor) -> u64 {
    let Some(Some(account)) = accounts.get(&key(floor.account)) else { return 0 };
    match floor.token {
        None => account.lamports,
        Some(_) => tokens::holding(account).map_or(0, |held| held.base.amount),
    }
}

/// How much worse than in this simulation the asset may come out, and still be within its bound.
fn margin(
    wallet: lockgate_core::Address,
    asset: Asset,
    effects: &Effects,
    bounds: &[Bound],
) -> u64 {
    let signed = |amount: Amount| i128::from(amount.0.saturating_to::<u64>());
    let own =
        effects.changes.iter().filter(|change| (change.account, change.asset) == (wallet, asset));
    let change: i128 =
        own.map(|one| {
            if one.direction == Direction::In { signed(one.amount) } else { -signed(one.amount) }
        })
        .sum();
    let bound = bounds.iter().find(|bound| bound.asset == asset);
    let least = bound.map_or(0, |bound| {
        i128::try_from(bound.expected).unwrap_or_default() - signed(bound.slack)
    });
    (change - least).clamp(0, u64::MAX.into()) as u64
}

/// `held` is each account's amount before and after. An asset's margin is shared among its accounts that changed.
fn set_amounts(floors: &mut [Floor], held: &[[u64; 2]], margin: impl Fn(Asset) -> u64) {
    let changed = floors.iter().zip(held).filter(|(_, [before, after])| before != after);
    let changed = Vec::from_iter(changed.map(|(floor, _)| asset(floor)));
    for (floor, [before, after]) in floors.iter_mut().zip(held) {
        let sharers = changed.iter().filter(|changed| **changed == asset(floor)).count() as u64;
        let share = if before == after { 0 } else { margin(asset(floor)) / sharers };
        floor.amount = after.saturating_sub(share).into();
    }
}
