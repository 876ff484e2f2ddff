//! Amounts in token units: what leaves, what arrives and what it costs.

use serde::Serialize;
use utoipa::ToSchema;

use super::{plain, push_new};
use crate::{
    Address, Amount, Asset, Chain,
    evidence::{BalanceChange, Direction, Effects, Fee, FeeKind, TokenLabel},
    limits,
    price::{Prices, Usd},
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AssetAmount {
    pub asset: Asset,
    #[serde(flatten)]
    pub chain: Chain,
    /// What the token calls itself. Only `asset` tells it from a look-alike.
    pub symbol: Option<String>,
    pub decimals: Option<u8>,
    /// Holders see base units times this, over 10^18. `units` and `text` have it applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<Amount>,
    pub token_id: Option<Amount>,
    /// In base units.
    pub amount: Amount,
    /// Exact, in token units such as `1.5`. In base units when `decimals` is unknown.
    pub units: String,
    /// Such as `1.5 USDC`.
    pub text: String,
    /// What it is worth at the review's prices. Absent where that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd: Option<Usd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Movement {
    pub direction: Direction,
    #[serde(flatten)]
    pub amount: AssetAmount,
    /// Those whose balance of the asset moved the other way. None for a mint or a burn.
    pub counterparties: Vec<Address>,
    /// The part that is deposited so that Solana accounts can exist.
    pub rent: Option<AssetAmount>,
    /// The worst that is still signed, where the tolerance is over 1%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst: Option<AssetAmount>,
}

/// What someone else receives.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Payee {
    pub account: Address,
    #[serde(flatten)]
    pub amount: AssetAmount,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewFee {
    pub kind: FeeKind,
    /// Not always the wallet: a venue may pay.
    pub payer: Address,
    #[serde(flatten)]
    pub amount: AssetAmount,
}

impl AssetAmount {
    pub(super) fn new(
        chain: Chain,
        asset: Asset,
        label: &TokenLabel,
        token_id: Option<Amount>,
        amount: Amount,
    ) -> Self {
        let text = plain(&label.show(amount, asset));
        Self {
            asset,
            chain,
            symbol: label.symbol.as_deref().map(plain),
            decimals: label.decimals,
            multiplier: label.multiplier,
            token_id,
            amount,
            units: label.units(amount),
            text: token_id.map_or_else(|| text.clone(), |id| format!("{text} (token {id})")),
            usd: None,
        }
    }

    pub(super) fn value(&mut self, prices: &Prices) {
        self.usd = prices.value(self.chain, self.asset, self.amount).ok();
    }

    /// Some amount of the asset that `change` is in.
    pub(super) fn like(change: &BalanceChange, amount: Amount) -> Self {
        Self::new(change.chain, change.asset, &change.label, change.token_id, amount)
    }
}

impl Movement {
    pub(super) fn of(change: &BalanceChange) -> Self {
        Self {
            direction: change.direction,
            amount: AssetAmount::like(change, change.amount),
            counterparties: change.counterparty.into_iter().collect(),
            rent: None,
            worst: None,
        }
    }

    /// One of the wallet's net changes over these steps.
    pub(super) fn over(steps: &[Effects], total: &BalanceChange, tolerance_bps: u16) -> Self {
        let kind = |one: &BalanceChange| (one.chain, one.asset.unwrapped(), one.token_id);
        let adds_to_total = |one: &BalanceChange| {
            one.holding() == total.holding() && one.direction == total.direction
        };
        let mut counterparties = vec![];
        for step in steps.iter().filter(|step| step.changes.iter().any(adds_to_total)) {
            for change in &step.changes {
                let is_opposite = kind(change) == kind(total)
                    && change.direction != total.direction
                    && change.account != total.account;
                if is_opposite {
                    push_new(&mut counterparties, change.account);
                } else if let Some(named) = change.counterparty.filter(|_| adds_to_total(change)) {
                    push_new(&mut counterparties, named);
                }
            }
        }
        let rent = Some(total.rent_part(steps)).filter(|rent| !rent.is_zero());
        let rent = rent.map(|rent| AssetAmount::like(total, rent));
        let worst = worst(total.amount, total.direction, tolerance_bps);
        let worst = worst.map(|amount| AssetAmount::like(total, amount));
        Self { counterparties, rent, worst, ..Self::of(total) }
    }
}

/// The most that may leave or the least that may arrive, where the tolerance is wider than usual.
pub(super) fn worst(amount: Amount, direction: Direction, tolerance_bps: u16) -> Option<Amount> {
    let slack = amount.share(tolerance_bps);
    (tolerance_bps > limits::USUAL_TOLERANCE_BPS).then(|| match direction {
        Direction::Out => amount.saturating_add(slack),
        Direction::In => amount.saturating_sub(slack),
    })
}

impl Payee {
    pub(super) fn of(gain: &BalanceChange) -> Self {
        Self { account: gain.account, amount: AssetAmount::like(gain, gain.amount) }
    }
}

impl ReviewFee {
    pub(super) fn of(fee: &Fee) -> Self {
        Self {
            kind: fee.kind,
            payer: fee.account,
            amount: AssetAmount::new(
                fee.chain,
                fee.asset,
                &TokenLabel::of_coin(&fee.symbol, fee.decimals),
                None,
                fee.amount,
            ),
        }
    }
}
