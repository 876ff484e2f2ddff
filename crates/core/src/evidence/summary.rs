//! The batch at a glance, derived from evidence and never from the caller's text.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    BalanceChange, Debt, DebtKind, Direction, Effects, FindingCode, PositionKind, Report, Severity,
    Standard, StepReport, payees,
};
use crate::{Address, Amount, Asset, ChainName, Family, build::Plan};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub title: String,
    pub description: String,
    pub action_count: usize,
    pub transaction_count: usize,
    pub assets_in: Vec<BalanceChange>,
    /// Without the coin, where all that leaves of it is rent.
    pub assets_out: Vec<BalanceChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contracts: Option<Vec<Address>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub programs: Option<Vec<Address>>,
    pub chains: Vec<ChainName>,
}

/// Each kind of effect in a few words, or `None` where there is none.
struct Words {
    pays: Option<String>,
    gives: Option<String>,
    gets: Option<String>,
    borrows: Option<String>,
    repays: Option<String>,
    stakes: Option<String>,
    burns: Option<String>,
    rent: Option<String>,
    allows: Option<String>,
    empowers: Option<String>,
    controls: Option<String>,
}

impl Summary {
    /// `steps` are the effects of the steps that `report` covers.
    pub(super) fn of(plan: &Plan, steps: &[Effects], report: &Report) -> Self {
        let planned = plan.steps();
        let transaction_count = planned.iter().filter(|step| !step.is_message).count();
        let own = steps.iter().flat_map(|step| &step.changes);
        let own = BalanceChange::net(own.filter(|change| change.account == plan.wallet));
        let (assets_in, mut assets_out): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|change| change.direction == Direction::In);
        let rent = assets_out.extract_if(.., |change| change.is_only_rent(steps)).next();
        let words = Words::of(plan.wallet, steps, [&assets_out, &assets_in], rent);
        let (title, description) = match report.steps.iter().find_map(StepReport::failure) {
            Some(failure) => ("Simulation failed".to_owned(), failure),
            None => (words.title(report, transaction_count), words.description(report)),
        };

        let targets = distinct(report.steps.iter().flat_map(|step| step.targets.iter().copied()));
        let (contracts, programs) = match plan.chain_family {
            Family::Evm => (Some(targets), None),
            Family::Svm => (None, Some(targets)),
        };
        Self {
            title,
            description,
            action_count: plan.actions.len(),
            transaction_count,
            assets_in,
            assets_out,
            contracts,
            programs,
            chains: distinct(planned.iter().map(|step| step.chain.into())),
        }
    }
}

impl BalanceChange {
    /// How much of this net change of the wallet's is rent. Someone else may have paid the rent, so what others gain is none.
    pub(crate) fn rent_part(&self, steps: &[Effects]) -> Amount {
        let rent: Amount = steps.iter().flat_map(|step| &step.rent).map(|rent| rent.amount).sum();
        if rent.is_zero() || (self.asset, self.direction) != (Asset::Native, Direction::Out) {
            return Amount::ZERO;
        }
        let gains = steps.iter().flat_map(|step| &step.changes).filter(|one| {
            one.direction == Direction::In
                && one.asset.unwrapped() == Asset::Native
                && one.holding() != self.holding()
                && !steps.iter().any(|step| step.is_own_stake(one.account))
        });
        rent.min(self.amount.saturating_sub(gains.map(|gain| gain.amount).sum()))
    }

    /// Rent is a cost, and no payment.
    pub(crate) fn is_only_rent(&self, steps: &[Effects]) -> bool {
        self.rent_part(steps) == self.amount
    }
}

impl Words {
    fn of(
        wallet: Address,
        steps: &[Effects],
        [out, arriving]: [&[BalanceChange]; 2],
        rent: Option<BalanceChange>,
    ) -> Self {
        let debts = Debt::net(steps.iter().flat_map(|step| &step.debts));
        let debts = |kind| listed(debts.iter().filter(|debt| debt.kind == kind).map(Debt::shown));
        let positions = steps.iter().flat_map(|step| &step.positions);
        let stakes = positions.filter(|position| position.kind == PositionKind::Stake);
        let staked: Amount = stakes.clone().map(super::Position::gain).sum();
        let staked = staked.saturating_sub(stakes.map(super::Position::loss).sum());
        let raised = Effects::net_rights(steps).into_iter().filter(super::Right::is_raised);
        let empowered = steps.iter().flat_map(|step| &step.unmeasured_rights);
        let controls = steps.iter().flat_map(|step| &step.controls);
        let mut changes = steps.iter().flat_map(|step| &step.changes);
        let is_received =
            changes.any(|one| one.direction == Direction::In && !one.account.is_unspendable());
        let paid = |gain: &BalanceChange| format!("{} to {}", gain.shown(), gain.account);
        Self {
            pays: listed(payees(wallet, steps).iter().map(paid)),
            gives: listed(out.iter().map(BalanceChange::shown)),
            gets: listed(arriving.iter().map(BalanceChange::shown)),
            borrows: debts(DebtKind::Borrow),
            repays: debts(DebtKind::Repay),
            stakes: match out {
                [coin] if coin.asset == Asset::Native && coin.amount == staked => {
                    Some(coin.shown())
                }
                _ => None,
            },
            burns: match out {
                // Solana's tokens have no standard, and may only be turning confidential.
                [token] if token.standard > Some(Standard::Native) && !is_received => {
                    Some(token.shown())
                }
                _ => None,
            },
            rent: rent.map(|rent| format!("{} as rent for new accounts", rent.shown())),
            allows: listed(raised.map(|one| format!("{} to take {}", one.spender, one.shown()))),
            empowers: listed(distinct(empowered.map(|one| one.spender.to_string())).into_iter()),
            controls: listed(controls.map(|one| format!("the {} of {}", one.what, one.account))),
        }
    }

    /// The gravest thing that happens.
    fn title(&self, report: &Report, transaction_count: usize) -> String {
        let finds = |code| {
            report.findings.iter().any(|one| one.code == code && one.severity > Severity::Info)
        };
        let is_unmeasured =
            finds(FindingCode::UnmeasuredPosition) || finds(FindingCode::UnmeasuredAsset);
        let keeps = |kind| report.positions.iter().any(|position| position.kind == kind);
        let title = match self {
            _ if finds(FindingCode::ControlledFundsLeave) => {
                return "Give away funds that the wallet controls".to_owned();
            }
            Self { controls: Some(controls), .. } => return format!("Change {controls}"),
            Self { empowers: Some(who), .. } => {
                return format!("Give {who} a right that could not be measured");
            }
            Self { borrows: Some(debt), pays: Some(paid), .. } => {
                format!("Borrow {debt}, and pay {paid}")
            }
            Self { borrows: Some(debt), .. } => format!("Borrow {debt}"),
            Self { pays: Some(paid), gives: Some(gives), gets: Some(gets), .. } => {
                format!("Pay {paid}; in all, exchange {gives} for {gets}")
            }
            Self { pays: Some(paid), gives: Some(gives), .. } => {
                format!("Pay {paid}; in all, give up {gives}")
            }
            Self { pays: Some(paid), .. } => format!("Pay {paid}"),
            Self { repays: Some(debt), .. } => format!("Repay {debt}"),
            Self { stakes: Some(stake), .. } => format!("Stake {stake}"),
            Self { gives: Some(gives), gets: Some(gets), .. } => {
                format!("Exchange {gives} for {gets}")
            }
            Self { burns: Some(token), .. } if !is_unmeasured => format!("Burn {token}"),
            Self { gives: Some(gives), .. } if keeps(PositionKind::Liquidity) => {
                format!("Add {gives} to a liquidity position")
            }
            Self { gives: Some(gives), .. } => format!("Send {gives}"),
            Self { allows: Some(allows), .. } => format!("Allow {allows}"),
            Self { gets: Some(gets), .. } => format!("Receive {gets}"),
            _ if transaction_count == 0 => return "Sign a message".to_owned(),
            _ if is_unmeasured => return "Make a change that could not be measured".to_owned(),
            _ if keeps(PositionKind::Stake) => "Change a stake".to_owned(),
            _ if keeps(PositionKind::Liquidity) => "Change a liquidity position".to_owned(),
            Self { rent: Some(rent), .. } => format!("Pay {rent}"),
            _ => "No asset moves".to_owned(),
        };
        if is_unmeasured { title + ", with effects that could not be measured" } else { title }
    }

    fn description(&self, report: &Report) -> String {
        let clauses = [
            ("pays", &self.pays),
            ("borrows", &self.borrows),
            ("repays", &self.repays),
            ("gives up", &self.gives),
            ("receives", &self.gets),
            ("deposits", &self.rent),
            ("allows", &self.allows),
            ("changes", &self.controls),
        ];
        let clause =
            |(verb, what): (&str, &Option<String>)| Some(format!("{verb} {}", what.as_ref()?));
        let clauses = Vec::from_iter(clauses.into_iter().filter_map(clause));
        let measured = (!clauses.is_empty()).then(|| format!("The wallet {}.", clauses.join("; ")));
        // None of these shows in a balance of the wallet.
        let unshown = report.findings.iter().filter(|finding| {
            use FindingCode::*;
            matches!(finding.code, ControlledFundsLeave | UnmeasuredRight | UnmeasuredPosition)
        });
        let sized = report.positions.iter().filter(|position| position.size.is_some());
        let others = unshown.map(|one| &one.message).chain(sized.map(|one| &one.description));
        let sentences = Vec::from_iter(measured.iter().chain(others.take(3)).map(String::as_str));
        match sentences.is_empty() {
            true => "No change to the wallet's balances and no new approval was measured.".into(),
            false => sentences.join(" "),
        }
    }
}

/// The first few items, and a count of the rest.
fn listed(mut items: impl Iterator<Item = String>) -> Option<String> {
    let named = items.by_ref().take(3).collect::<Vec<_>>().join(", ");
    match items.count() {
        _ if named.is_empty() => None,
        0 => Some(named),
        rest => Some(format!("{named} and {rest} more")),
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = vec![];
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}
