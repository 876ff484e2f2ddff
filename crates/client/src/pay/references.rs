//! Gives each row its reference, and asks the server which of them are paid. No local file has a say.
//!
//! A row without a reference of its own gets `NAME/PAYEE/NUMBER`. Its line, asset and amount are no part of that, so no
//! edit of them makes a paid row look new. A payee's rows are matched with the numbers in use by what those paid, and the
//! others take the free numbers. A number in use that no row accounts for may be a row that was changed since, so then
//! nothing more is paid to that payee.
//!
//! Numbers are committed in order. So the first that was never used is the end of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    str::FromStr,
};

use futures::{StreamExt, TryStreamExt, stream};
use lockgate_core::{
    Address, Asset, Quantity,
    action::{Action, ActionState, Funds},
    app::DEFAULT_APP,
    build::Build,
    evidence::{Direction, Effects},
    reference::Reference,
    text::quoted,
};
use serde::Deserialize;
use serde_json::json;

use super::{
    AT_ONCE, Payer,
    faults::Faults,
    payout::{Payout, Standing, funds},
    rows::{Payment, Row},
};
use crate::{
    api::Api,
    committed::Served,
    failure::{Failure, Result},
    state::StateDir,
    unfinished::Unfinished,
};

const NAME_CHARS: usize = 64;

/// In lower case and with single spaces, so that a name that is typed again is the same name.
#[derive(Debug, Clone)]
pub struct ListName(String);

impl FromStr for ListName {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = Vec::from_iter(typed.split_whitespace()).join(" ").to_lowercase();
        if name.chars().count() > NAME_CHARS || !name.starts_with(char::is_alphanumeric) {
            return Err(format!(
                "must begin with a letter or digit, and have at most {NAME_CHARS} characters"
            ));
        }
        name.parse::<Reference>().map(|_| Self(name))
    }
}

impl ListName {
    /// Two runs may number a payee's rows differently if a payment fails between their looks, so they take turns.
    pub fn lock(&self, api: &Api, state: &StateDir) -> Result<Unfinished> {
        super::lock(state, &json!([api.url, "pay", self.0]))
    }

    fn reference(&self, payee: Address, number: usize) -> Result<Reference> {
        format!("{}/{payee}/{number}", self.0).parse().map_err(Failure::input)
    }

    /// Whether this list would give that reference to a payment to this payee.
    pub fn gave(&self, reference: &Reference, payee: Address) -> bool {
        reference
            .as_str()
            .strip_prefix(&format!("{}/{payee}/", self.0))
            .is_some_and(|rest| rest.parse::<usize>().is_ok())
    }
}

/// The Action that holds a reference.
pub struct Taken {
    pub action: Action,
    /// `None` if it is no plain payment.
    pub payment: Option<Payment>,
    /// What its transaction carries, whatever the row says now.
    pub memo: Option<String>,
}

pub enum Use {
    Never,
    /// All that had it moved nothing.
    Freed,
    Taken(Box<Taken>),
}

/// The rows in the order of their lines, without those that are in conflict with an earlier payment.
pub async fn assign(
    payer: &Payer<'_>,
    name: Option<&ListName>,
    rows: &[Row],
    conflicts: &mut Faults,
) -> Result<Vec<Payout>> {
    let own = BTreeSet::from_iter(rows.iter().filter_map(|row| row.reference.as_ref()));
    let asked = own
        .iter()
        .map(async |reference| Ok::<_, Failure>((*reference, payer.use_of(reference).await?)));
    let mut uses: BTreeMap<_, _> = stream::iter(asked).buffered(AT_ONCE).try_collect().await?;
    let mut by_payee = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| by_payee.entry(row.payment.to).or_default().push(row));
    let asked = by_payee.iter().map(|(payee, rows)| numbers(payer, name, *payee, rows.len(), &own));
    let numbers: Vec<_> = stream::iter(asked).buffered(AT_ONCE).try_collect().await?;

    let mut payouts = vec![];
    for (rows, numbers) in by_payee.into_values().zip(numbers) {
        let named = rows
            .into_iter()
            .map(|row| (row, row.reference.as_ref().and_then(|own| uses.remove(own))));
        payouts.extend(match_up(named.collect(), numbers, conflicts));
    }
    payouts.sort_by_key(|payout| payout.row.line);
    agree_on_actions(&mut payouts);
    Ok(payouts)
}

/// Rows that share an Action have read it at different times. Each gets the latest reading.
fn agree_on_actions(payouts: &mut [Payout]) {
    let mut readings = Vec::from_iter(payouts.iter().filter_map(Payout::action));
    readings.sort_by_key(|action| action.revision);
    let latest = BTreeMap::from_iter(readings.into_iter().map(|one| (one.id.clone(), one.clone())));
    for payout in payouts {
        if let Some(action) = payout.action().and_then(|action| latest.get(&action.id)) {
            payout.standing = Standing::Earlier(Box::new(action.clone()));
        }
    }
}

/// The references that this list has given to the payee, and then `spare` new ones. Those in `own` are left out.
async fn numbers(
    payer: &Payer<'_>,
    name: Option<&ListName>,
    payee: Address,
    spare: usize,
    own: &BTreeSet<&Reference>,
) -> Result<Vec<(Reference, Use)>> {
    let Some(name) = name else { return Ok(vec![]) };
    let (mut all, mut new) = (vec![], 0);
    for number in 1.. {
        let reference = name.reference(payee, number)?;
        if own.contains(&reference) {
            continue;
        }
        let used = if new == 0 { payer.use_of(&reference).await? } else { Use::Never };
        new += usize::from(matches!(used, Use::Never));
        all.push((reference, used));
        if new == spare {
            break;
        }
    }
    Ok(all)
}

/// One payee's rows, each with the use of its own reference if it has one.
fn match_up(
    mut rows: Vec<(&Row, Option<Use>)>,
    numbers: Vec<(Reference, Use)>,
    conflicts: &mut Faults,
) -> Vec<Payout> {
    let (mut free, mut taken) = (vec![], vec![]);
    for (number, (reference, used)) in (1..).zip(numbers) {
        match used {
            Use::Taken(holder) => taken.push((number, reference, holder)),
            Use::Never | Use::Freed => free.push((number, reference)),
        }
    }
    // So that two runs give the same numbers to the same payments, however each file is sorted.
    rows.sort_by_key(|(row, _)| (row.payment.chain, row.payment.asset, row.amount));
    let (mut free, mut payouts) = (free.into_iter(), vec![]);
    for (row, used) in rows {
        let is_its_own = |holder: &Taken| holder.payment.as_ref() == Some(&row.payment);
        let (number, reference, holder) = match (&row.reference, used) {
            (Some(own), Some(Use::Taken(holder))) if !is_its_own(&holder) => {
                let (name, other) = (quoted(own.as_str()), holder.shown());
                conflicts.add(
                    row.line,
                    format!("the reference {name} belongs to another payment: {other}"),
                );
                continue;
            }
            (Some(own), Some(Use::Taken(holder))) => (1, own.clone(), Some(holder)),
            (Some(own), _) => (1, own.clone(), None),
            (None, _) => match taken.iter().position(|(.., holder)| is_its_own(holder)) {
                Some(place) => {
                    let (number, reference, holder) = taken.remove(place);
                    (number, reference, Some(holder))
                }
                None => {
                    let Some((number, reference)) = free.next() else {
                        conflicts
                            .add(row.line, "it has no reference; fill that cell, or give --name");
                        continue;
                    };
                    (number, reference, None)
                }
            },
        };
        let (mut row, mut standing) = (row.clone(), Standing::Due);
        if let Some(Taken { action, memo, .. }) = holder.map(|holder| *holder) {
            if action.state == ActionState::Pending && memo != row.memo {
                let cause = format!(
                    "memo: {} waits to pay this row with another memo; cancel or reject it first",
                    action.id
                );
                conflicts.add(row.line, cause);
            }
            (row.memo, standing) = (memo, Standing::Earlier(Box::new(action)));
        }
        payouts.push(Payout { row, reference, number, standing });
    }
    if let Some((.., unmatched)) = taken.first() {
        for Payout { row, .. } in payouts.extract_if(.., |payout| payout.is_due()) {
            conflicts.add(row.line, format!(
                "this list has a payment to this payee that no row matches now: {}. Put that row back as it was, and give any further payment a row of its own. Under a new --name, every row would be paid again",
                unmatched.shown()
            ));
        }
    }
    payouts
}

impl Taken {
    fn shown(&self) -> String {
        let Action { id, state, .. } = &self.action;
        match &self.payment {
            Some(Payment { chain, to, asset, quantity }) => {
                format!("{quantity} of {asset} to {to} on {chain} ({id}, {state})")
            }
            None => format!("{id}, which is {state}"),
        }
    }
}

impl Payer<'_> {
    pub async fn use_of(&self, reference: &Reference) -> Result<Use> {
        let query = json!({ "reference": reference });
        let all: Vec<Action> = self.api.every("/v1/actions", query, "actions").await?;
        let free = if all.is_empty() { Use::Never } else { Use::Freed };
        let Some(action) = all.into_iter().find(|one| funds(one) != Some(Funds::NotMoved)) else {
            return Ok(free);
        };
        let build = self.build_of(&action).await?;
        // One Action of several cannot tell what became of the Build.
        let measured = || Some((as_measured(&build, reference)?, None));
        let paid = (build.plan.step_groups().len() == 1)
            .then(|| as_asked(&build, reference).or_else(measured));
        let (payment, memo) = paid.flatten().unzip();
        Ok(Use::Taken(Box::new(Taken { action, payment, memo: memo.flatten() })))
    }

    async fn build_of(&self, action: &Action) -> Result<Rc<Build>> {
        let known = self.shared_builds.borrow().get(&action.id).cloned();
        if let Some(build) = known {
            return Ok(build);
        }
        let build = Rc::new(self.api.read(Served::fetch(&self.api, &action.id).await?.build)?);
        if action.references.references.len() > 1 {
            self.shared_builds.borrow_mut().insert(action.id.clone(), Rc::clone(&build));
        }
        Ok(build)
    }
}

/// From a transfer tool's attested arguments, with the memo. What arrives can be less, where a token takes a fee.
fn as_asked(build: &Build, reference: &Reference) -> Option<(Payment, Option<String>)> {
    #[derive(Deserialize)]
    struct Transfer {
        to: Address,
        amount: Quantity,
        #[serde(alias = "mint")]
        token: Option<Asset>,
        reference: Option<Reference>,
        memo: Option<String>,
    }
    let origin = &build.plan.origin;
    let [call] = &origin.operations[..] else { return None };
    let transfers = match call.operation.as_str() {
        _ if origin.app != DEFAULT_APP => return None,
        "evm_transfer" | "svm_transfer" => vec![Transfer::deserialize(&call.arguments).ok()?],
        "svm_transfers" => Vec::deserialize(call.arguments.get("transfers")?).ok()?,
        _ => return None,
    };
    let is_only = transfers.len() == 1;
    let named =
        transfers.into_iter().find(|one| is_only || one.reference.as_ref() == Some(reference))?;
    let (chain, asset) = (build.plan.steps().first()?.chain, named.token.unwrap_or(Asset::Native));
    Some((Payment { chain, to: named.to, asset, quantity: named.amount }, named.memo))
}

/// The one gain that the reference names.
fn as_measured(Build { plan, evidence, .. }: &Build, reference: &Reference) -> Option<Payment> {
    let evidence = evidence.as_ref()?;
    let steps: Vec<Effects> = plan.all_steps().map(|index| evidence.effects(index)).collect();
    let mut gains = steps.iter().enumerate().flat_map(|(index, effects)| {
        effects.changes.iter().filter(move |change| {
            change.direction == Direction::In
                && change.account != plan.wallet
                && plan.references.of_payee(index, change.account) == Some(reference.as_str())
        })
    });
    let gain = gains.next().filter(|gain| gain.token_id.is_none() && gains.next().is_none())?;
    let quantity = gain.label.units(gain.amount).parse().ok()?;
    Some(Payment { chain: gain.chain, to: gain.account, asset: gain.asset, quantity })
}
