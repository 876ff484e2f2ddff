//! One review for a whole list: what could hurt, every row that will be paid, and what that adds up to.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, Amount, Asset, Chain, Family,
    evidence::{Finding, Severity},
    names::Names,
    text::quoted,
};

use super::{
    batch::Batch,
    payout::{Payout, Status},
    rows::Row,
};
use crate::{
    failure::{Exit, Result},
    funds::Funds,
    show::{self, Sheet, Tone},
};

const WARNINGS: usize = 10;

pub struct ListReview<'a> {
    pub wallet: Address,
    pub payouts: &'a [Payout],
    /// All that this run will commit or sign.
    pub batches: Vec<&'a Batch>,
    pub totals: Totals<'a>,
    pub names: &'a Names,
    /// Of rows that repeat a recent payment.
    pub warnings: Vec<String>,
    pub ignored_columns: &'a [String],
}

/// What the wallet needs of each asset, beside what it has.
pub struct Totals<'a>(BTreeMap<(Chain, Asset), Total<'a>>);

struct Total<'a> {
    funds: &'a Funds,
    paid: Amount,
    fees: Amount,
    rent: Amount,
}

impl Total<'_> {
    fn needed(&self) -> Amount {
        [self.paid, self.fees, self.rent].into_iter().sum()
    }
}

impl<'a> Totals<'a> {
    pub fn new<'r>(
        funds: &'a BTreeMap<(Chain, Asset), Funds>,
        rows: impl Iterator<Item = &'r Row>,
        batches: &[&Batch],
    ) -> Self {
        let none = Amount::ZERO;
        let all = funds
            .iter()
            .map(|(key, funds)| (*key, Total { funds, paid: none, fees: none, rent: none }));
        let mut totals = BTreeMap::from_iter(all);
        for Row { payment, amount, .. } in rows {
            let total = totals.entry((payment.chain, payment.asset));
            total.and_modify(|total| total.paid = total.paid.saturating_add(*amount));
        }
        for batch in batches {
            totals.entry((batch.chain, Asset::Native)).and_modify(|total| {
                total.fees = total.fees.saturating_add(batch.fee);
                total.rent = total.rent.saturating_add(batch.rent);
            });
        }
        totals.retain(|_, total| !total.needed().is_zero());
        Self(totals)
    }

    pub fn require_covered(&self) -> Result<()> {
        let short = self.0.iter().filter(|(_, total)| total.needed() > total.funds.balance);
        let short = Vec::from_iter(short.map(|((chain, asset), total)| {
            let show = |amount| total.funds.label.show(amount, *asset);
            format!(
                "needs {} on {chain}, and the wallet has {}",
                show(total.needed()),
                show(total.funds.balance)
            )
        }));
        if short.is_empty() {
            return Ok(());
        }
        let message = format!("the list {}. Nothing was sent", short.join("; it "));
        Err(Exit::NotPassed.because("balance_too_low", message))
    }

    /// Whether the symbol or the chain could be taken for another's.
    fn is_ambiguous(&self, row: &Row) -> bool {
        let alike = self.0.iter().filter(|((chain, _), total)| {
            total.funds.label.symbol == row.label.symbol || *chain != row.payment.chain
        });
        alike.count() > 1
    }
}

/// Such as `line 4`, or `lines 4, 7 and 12 more`.
fn lines(all: &[usize]) -> String {
    let shown = Vec::from_iter(all.iter().take(6).map(usize::to_string)).join(", ");
    match all.len() {
        1 => format!("line {shown}"),
        count @ 7.. => format!("lines {shown} and {} more", count - 6),
        _ => format!("lines {shown}"),
    }
}

pub fn rows(count: usize) -> String {
    format!("{count} {}", if count == 1 { "row" } else { "rows" })
}

impl ListReview<'_> {
    pub fn title(&self) -> String {
        let paid = self.totals.0.iter().filter(|(_, total)| !total.paid.is_zero());
        let paid = paid.map(|((_, asset), total)| total.funds.label.show(total.paid, *asset));
        let count = self.batches.iter().map(|batch| batch.members.len()).sum();
        format!("Pay {}: {}", rows(count), Vec::from_iter(paid).join(" and "))
    }

    /// Each once, with the lines of its transactions, and the worst first.
    pub fn findings(&self) -> Vec<Finding> {
        let mut all = BTreeMap::<_, (&Finding, Vec<usize>)>::new();
        for batch in &self.batches {
            for finding in &batch.findings {
                let key = (std::cmp::Reverse(finding.severity), &finding.message);
                let (_, lines) = all.entry(key).or_insert((finding, vec![]));
                lines.extend(batch.members.iter().map(|member| self.payouts[*member].row.line));
            }
        }
        let placed = |(finding, on): (&Finding, Vec<usize>)| Finding {
            message: format!("On {}: {}", lines(&on), finding.message),
            ..finding.clone()
        };
        all.into_values().map(placed).collect()
    }

    pub fn critical(&self) -> Vec<Finding> {
        self.findings()
            .into_iter()
            .filter(|finding| finding.severity == Severity::Critical)
            .collect()
    }

    pub fn sheet(&self) -> Sheet {
        let mut sheet = Sheet::saying(Tone::Strong, self.title());
        sheet.gap();
        self.add_rows(&mut sheet);
        sheet.gap();
        // Below the rows, since the top of a long list has scrolled away when the question comes.
        self.findings().iter().for_each(|finding| show::finding(&mut sheet, finding));
        for batch in &self.batches {
            for guard in &batch.guard_warnings {
                let (line, said) =
                    (self.payouts[batch.members[0]].row.line, guard.message.as_deref());
                sheet.row(
                    "Guard",
                    Tone::Warn,
                    format!("On line {line}: {} warns: {}", guard.name, said.unwrap_or_default()),
                );
            }
        }
        self.warnings
            .iter()
            .take(WARNINGS)
            .for_each(|warning| sheet.row("Warning", Tone::Warn, warning));
        if let Some(more @ 1..) = self.warnings.len().checked_sub(WARNINGS) {
            sheet.more(Tone::Warn, format!("The same goes for {} more.", rows(more)));
        }
        self.add_notes(&mut sheet);
        sheet.gap();
        self.add_totals(&mut sheet);
        sheet
    }

    fn add_rows(&self, sheet: &mut Sheet) {
        let members =
            self.batches.iter().flat_map(|batch| batch.members.iter().zip(&batch.arriving));
        for (member, arriving) in BTreeMap::from_iter(members) {
            let row = &self.payouts[*member].row;
            let (to, asset) = (row.payment.to, row.payment.asset);
            let payee = show::party(self.names, to);
            sheet.row(
                &format!("Line {}", row.line),
                Tone::Plain,
                format!("{} to {payee}", row.shown()),
            );
            if *arriving != row.amount {
                sheet.more(Tone::Warn, format!("{} arrives", row.label.show(*arriving, asset)));
            }
            if self.totals.is_ambiguous(row) {
                sheet.more(Tone::Dim, format!("{asset} on {}", row.payment.chain));
            }
            if let Some(reference) = &row.reference {
                sheet.more(Tone::Dim, format!("reference {}", quoted(reference.as_str())));
            }
            if let Some(memo) = row.memo.as_ref().filter(|_| to.family() == Family::Svm) {
                sheet.quote(format!("public memo: {memo}"));
            }
        }
    }

    fn add_notes(&self, sheet: &mut Sheet) {
        for (status, tone, what) in [
            (Status::PaidBefore, Tone::Plain, "Paid before, and not paid again"),
            (Status::Open, Tone::Plain, "Begun by an earlier run, and seen to the end"),
            (Status::Held, Tone::Warn, "Still held for the owner"),
            (Status::Unknown, Tone::Warn, "Perhaps paid before, and not paid again"),
        ] {
            let those = self.payouts.iter().filter(|payout| payout.status() == status);
            let those = Vec::from_iter(those.map(|payout| payout.row.line));
            if !those.is_empty() {
                sheet.row("Earlier", tone, format!("{what}: {}", lines(&those)));
            }
        }
        if self.wallet.family() == Family::Evm
            && self.payouts.iter().any(|one| one.row.memo.is_some())
        {
            sheet.row(
                "Note",
                Tone::Warn,
                "The memos are not sent: an EVM transfer has no place for one.",
            );
        }
        if !self.ignored_columns.is_empty() {
            let headings =
                Vec::from_iter(self.ignored_columns.iter().take(12).map(|one| quoted(one)));
            sheet.row(
                "Note",
                Tone::Plain,
                format!("Columns that are not read: {}", headings.join(", ")),
            );
        }
    }

    fn add_totals(&self, sheet: &mut Sheet) {
        for ((chain, asset), total) in &self.totals.0 {
            let show = |amount| total.funds.label.show(amount, *asset);
            if !total.paid.is_zero() {
                sheet.row("Total", Tone::Strong, format!("{} on {chain}", show(total.paid)));
            }
            if let Asset::Token(token) = asset {
                sheet.more(Tone::Dim, show::token(self.names, *chain, *token));
            }
            if !total.fees.is_zero() {
                let count = self.batches.iter().filter(|batch| batch.chain == *chain).count();
                let what = if count == 1 { "transaction" } else { "transactions" };
                sheet.row(
                    "Fees",
                    Tone::Plain,
                    format!("about {} for {count} {what}", show(total.fees)),
                );
            }
            if !total.rent.is_zero() {
                sheet.row(
                    "Rent",
                    Tone::Plain,
                    format!("up to {} for new accounts", show(total.rent)),
                );
            }
            let (tone, verdict) = match total.needed() <= total.funds.balance {
                true => (Tone::Plain, "covers it"),
                false => (Tone::Bad, "does NOT cover it"),
            };
            sheet.row("Balance", tone, format!("{}, which {verdict}", show(total.funds.balance)));
        }
        sheet.row("Wallet", Tone::Plain, self.wallet.to_string());
    }
}
