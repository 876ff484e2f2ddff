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
    rows::Payment,
};
use crate::{
    api::ActionPage,
    failure::{Failure, Result},
    span,
};

/// How far back a list's own payments are looked for, among at most so many pages of the wallet's Actions.
const LIST_SECONDS: u64 = 30 * 24 * 60 * 60;
const PAGES: usize = 50;
/// For this long, an equal payment under another name may be the same one.
const REPEAT_SECONDS: u64 = 24 * 60 * 60;

/// Without what a retyping may change: letter case, and punctuation that parts no two numbers.
fn folded(reference: &str) -> String {
    let words = reference.split(|c: char| !c.is_alphanumeric());
    words.fold(String::new(), |text, word| {
        let parts_numbers = text.ends_with(char::is_numeric) && word.starts_with(char::is_numeric);
        text + if parts_numbers { " " } else { "" } + &word.to_lowercase()
    })
}

/// What is left of it in any encoding.
fn outline(reference: &str) -> String {
    folded(&reference.replace(|c: char| !c.is_ascii() || c == '?', ""))
}

/// Whether one may be the other, saved in an encoding that was read as Windows-1252.
fn may_be_recoded(one: &str, other: &str) -> bool {
    let is_western = |c| matches!(c, '\u{80}'..='\u{2ff}' | '\u{2018}'..='\u{2122}' | '?');
    let is_of_other_script = |c: char| c > '\u{2ff}' && c.is_alphabetic();
    (one.contains(is_western) || other.contains(is_western))
        && !(one.contains(is_of_other_script) && other.contains(is_of_other_script))
        && outline(one) == outline(other)
}

/// A warning for each due row that has no reference and equals another, as one that was pasted twice does.
fn twins(payouts: &[Payout]) -> BTreeMap<usize, String> {
    let mut equals = BTreeMap::<_, Vec<&Payout>>::new();
    for payout in payouts.iter().filter(|payout| payout.row.reference.is_none()) {
        let Payment { chain, to, asset, .. } = payout.row.payment;
        equals.entry((chain, to, asset, payout.row.amount)).or_default().push(payout);
    }
    let later = equals.values().flat_map(|same| same.iter().zip(&same[1..]));
    let warning = |(one, next): (&&Payout, &&Payout)| {
        let text = format!("Line {} is the same payment as line {}.", next.row.line, one.row.line);
        (one.is_due() || next.is_due()).then_some((next.row.line, text))
    };
    later.filter_map(warning).collect()
}

impl Payer<'_> {
    /// A row that may have been paid before it was edited is a conflict, or a warning if the caller `insists`. Returns warnings of
    /// rows that only equal another payment.
    pub async fn compare_with_recent(
        &self,
        name: Option<&ListName>,
        payouts: &[Payout],
        insists: bool,
        conflicts: &mut Faults,
    ) -> Result<Vec<String>> {
        let due = Vec::from_iter(payouts.iter().filter(|payout| payout.is_due()));
        if due.is_empty() {
            return Ok(vec![]);
        }
        let is_of_list =
            |one: &PayeeReference| name.is_some_and(|name| name.gave(&one.reference, one.to));
        let spellings = |to, reference: &str| [(to, folded(reference)), (to, outline(reference))];
        let names = BTreeSet::from_iter(
            due.iter().flat_map(|one| spellings(one.row.payment.to, one.reference.as_str())),
        );
        let is_respelt = |one: &PayeeReference| {
            spellings(one.to, one.reference.as_str()).iter().any(|name| names.contains(name))
        };
        let asked = self.strays(payouts, |one| is_of_list(one) || is_respelt(one)).await?;
        let asked = asked
            .iter()
            .map(async |stray| Ok::<_, Failure>((stray, self.use_of(&stray.reference).await?)));
        let found: Vec<_> = stream::iter(asked).buffered(AT_ONCE).try_collect().await?;

        let (mut warnings, mut edited) = (twins(payouts), BTreeMap::new());
        for (stray, used) in found {
            let Use::Taken(taken) = used else { continue };
            let Taken { action, payment: Some(paid), .. } = &*taken else { continue };
            let (id, when) = (&action.id, span::relative(action.created_at));
            let other = quoted(stray.reference.as_str());
            for Payout { row, reference, .. } in &due {
                let asked = &row.payment;
                let is_same_sum = (asked.chain, asked.asset, &asked.quantity)
                    == (paid.chain, paid.asset, &paid.quantity);
                let was_numbered = stray.reference.as_str().contains(&format!("/{}/", paid.to));
                let is_retyped = folded(reference.as_str()) == folded(stray.reference.as_str());
                // No insisting helps here, so that insisting on other rows cannot pay this one again.
                if asked.to == paid.to && row.reference.is_some() && is_retyped {
                    let cause = format!(
                        "it may have been paid {when} as {other} ({id}). Spell its reference as it was, or for another payment give it a clearly different one"
                    );
                    conflicts.add(row.line, cause);
                    continue;
                }
                let cause = if is_same_sum && is_of_list(stray) {
                    format!(
                        "this list has a payment of the same amount to {} that no row matches now ({id}). Put that row back",
                        paid.to
                    )
                } else if asked.to == paid.to
                    && may_be_recoded(reference.as_str(), stray.reference.as_str())
                {
                    format!(
                        "its payee was paid {when} as {other} ({id}), which may be its reference in another encoding. Spell its reference as it was"
                    )
                } else if asked != paid
                    || (!is_retyped && action.created_at < Clock::system().now() - REPEAT_SECONDS)
                {
                    continue;
                } else if was_numbered || row.reference.is_none() {
                    format!(
                        "the same was paid {when} as {other} ({id}), so the list may have had another name or other references. Put them as they were"
                    )
                } else {
                    let warning = format!(
                        "Line {} repeats a payment of {when}, whose reference is {other}.",
                        row.line
                    );
                    warnings.entry(row.line).or_insert(warning);
                    continue;
                };
                edited.entry(row.line).or_insert(cause);
            }
        }
        for (line, cause) in edited {
            match insists {
                true => drop(warnings.insert(line, format!("Line {line}: {cause}."))),
                false => conflicts.add(
                    line,
                    format!(
                        "{cause}, or give --again if every row that is named here is owed as well"
                    ),
                ),
            }
        }
        Ok(warnings.into_values().collect())
    }

    /// The wallet's named payments that are no row's: those that may be this list's, and recent ones to its payees.
    async fn strays(
        &self,
        payouts: &[Payout],
        may_be_of_list: impl Fn(&PayeeReference) -> bool,
    ) -> Result<Vec<PayeeReference>> {
        let payees: BTreeSet<Address> =
            payouts.iter().map(|payout| payout.row.payment.to).collect();
        let mut seen = BTreeSet::from_iter(payouts.iter().map(|payout| payout.reference.clone()));
        let now = Clock::system().now();
        let since = now - LIST_SECONDS;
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
                    (may_be_of_list(one) || (is_recent && payees.contains(&one.to)))
                        && seen.insert(one.reference.clone())
                }));
            }
            let Some(cursor) = next_cursor else { break };
            query["cursor"] = cursor.into();
        }
        Ok(strays)
    }
}
