//! Recent payments that a due row may be a second copy of, though the two have different references.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use lockgate_core::{Address, Clock, reference::PayeeReference, text::quoted};
use serde_json::json;

use super::{
    AT_ONCE, Payer,
    faults::Faults,
    payout::Payout,
    references::{ListName, Taken, Use},
};
use crate::{
    api::ActionPage,
    failure::{Failure, Result},
    span,
};

/// How far back a list's own payments are looked for, among at most so many pages of the wallet's Actions.
const LIST_SECONDS: u64 = 30 * 24 * 60 * 60;
const PAGES: usize = 50;
/// An equal payment under another name is worth a warning for this long.
const REPEAT_SECONDS: u64 = 24 * 60 * 60;

impl Payer<'_> {
    /// A row whose payee may have been corrected after it was paid is a conflict. Returns warnings of rows that were
    /// paid lately under another name.
    pub async fn compare_with_recent(
        &self,
        name: Option<&ListName>,
        payouts: &[Payout],
        conflicts: &mut Faults,
    ) -> Result<Vec<String>> {
        let due = Vec::from_iter(payouts.iter().filter(|payout| payout.is_due()));
        if due.is_empty() {
            return Ok(vec![]);
        }
        let is_of_list =
            |one: &PayeeReference| name.is_some_and(|name| name.gave(&one.reference, one.to));
        let asked = self.strays(name.is_some(), payouts, is_of_list).await?;
        let asked = asked
            .iter()
            .map(async |stray| Ok::<_, Failure>((stray, self.use_of(&stray.reference).await?)));
        let found: Vec<_> = stream::iter(asked).buffered(AT_ONCE).try_collect().await?;

        let (mut warnings, mut replaced) = (BTreeMap::new(), BTreeMap::new());
        for (stray, used) in found {
            let Use::Taken(taken) = used else { continue };
            let Taken { action, payment: Some(paid) } = &*taken else { continue };
            for Payout { row, .. } in &due {
                let asked = &row.payment;
                if (asked.chain, asked.asset, &asked.quantity)
                    != (paid.chain, paid.asset, &paid.quantity)
                {
                    continue;
                }
                if is_of_list(stray) {
                    replaced.entry(row.line).or_insert_with(|| format!(
                        "this list has a payment of the same amount to {} that no row matches now ({}). If this row is another payment, pay it under a new --name",
                        paid.to, action.id
                    ));
                } else if asked.to == paid.to {
                    let (when, other) =
                        (span::relative(action.created_at), quoted(stray.reference.as_str()));
                    warnings.entry(row.line).or_insert_with(|| {
                        format!(
                            "Line {} repeats a payment of {when}, whose reference is {other}.",
                            row.line
                        )
                    });
                }
            }
        }
        replaced.into_iter().for_each(|(line, cause)| conflicts.add(line, cause));
        Ok(warnings.into_values().collect())
    }

    /// The wallet's named payments that are no row's: this list's own, and others to its payees.
    async fn strays(
        &self,
        is_named: bool,
        payouts: &[Payout],
        is_of_list: impl Fn(&PayeeReference) -> bool,
    ) -> Result<Vec<PayeeReference>> {
        let payees: BTreeSet<Address> =
            payouts.iter().map(|payout| payout.row.payment.to).collect();
        let mut seen = BTreeSet::from_iter(payouts.iter().map(|payout| payout.reference.clone()));
        let now = Clock::system().now();
        let since = now - if is_named { LIST_SECONDS } else { REPEAT_SECONDS };
        let mut query =
            json!({ "wallet": self.wallet, "limit": lockgate_core::limits::PAGE_ITEMS });
        let mut strays = vec![];
        for _ in 0..PAGES {
            let ActionPage { actions, next_cursor } = self.api.get("/v1/actions", &query).await?;
            for action in actions {
                if action.created_at < since {
                    return Ok(strays);
                }
                let is_recent = action.created_at >= now - REPEAT_SECONDS;
                strays.extend(action.references.references.into_iter().filter(|one| {
                    (is_of_list(one) || (is_recent && payees.contains(&one.to)))
                        && seen.insert(one.reference.clone())
                }));
            }
            let Some(cursor) = next_cursor else { break };
            query["cursor"] = cursor.into();
        }
        Ok(strays)
    }
}
