//! Spending as a spreadsheet reads it. `amount`, `received` and `fee` hold only what was measured, so each adds up to its total.

use super::{Line, LineKind, Spending};
use crate::{
    challenge::rfc3339,
    spreadsheet::{self, BYTE_ORDER_MARK, Cell},
};

type Column = (&'static str, fn(&Line) -> Cell);

const COLUMNS: [Column; 26] = [
    ("time", |line| Cell::Plain(rfc3339(line.time))),
    ("wallet", |line| Cell::text(Some(line.wallet))),
    ("chain", |line| Cell::Plain(line.chain.name())),
    ("kind", |line| Cell::text(Some(line.kind))),
    ("status", |line| Cell::text(Some(line.status))),
    ("payee", |line| Cell::text(line.payee)),
    ("payee_name", |line| Cell::text(line.payee_name.as_ref())),
    ("asset", |line| Cell::text(Some(line.asset))),
    ("asset_name", |line| Cell::text(line.asset_name.as_ref())),
    ("amount", |line| Cell::plain(line.units.as_ref().filter(|_| line.kind != LineKind::Received))),
    ("received", |line| {
        Cell::plain(line.units.as_ref().filter(|_| line.kind == LineKind::Received))
    }),
    ("fee", |line| Cell::plain(line.fee.as_ref().map(|fee| &fee.units))),
    ("hash", |line| Cell::text(line.hash.as_ref())),
    ("reference", |line| Cell::text(line.reference.as_ref())),
    ("action", |line| Cell::text(Some(&line.action))),
    ("proposed_by", |line| Cell::text(Some(&line.proposed_by))),
    ("approved_by", |line| Cell::text(Some(&line.approved_by))),
    ("symbol", |line| Cell::text(line.symbol.as_ref())),
    ("token_id", |line| Cell::text(line.token_id)),
    ("simulated", |line| Cell::plain(line.simulated.as_ref().map(|sum| &sum.units))),
    ("note", |line| Cell::text(line.note.as_ref())),
    ("usd", |line| Cell::plain(line.usd.filter(|_| line.kind != LineKind::Received))),
    ("received_usd", |line| Cell::plain(line.usd.filter(|_| line.kind == LineKind::Received))),
    ("fee_usd", |line| Cell::plain(line.fee_usd)),
    ("proposer", |line| Cell::text(line.proposer.as_ref())),
    ("approvers", |line| {
        let names = Vec::from_iter(line.approvers.iter().map(ToString::to_string));
        Cell::text(Some(names.join("; ")).filter(|names| !names.is_empty()))
    }),
];

impl Spending {
    pub fn csv_header() -> String {
        let names = COLUMNS.map(|(name, _)| Cell::text(Some(name)));
        BYTE_ORDER_MARK.to_owned() + &spreadsheet::row(names)
    }

    /// A row for each warning, whose `kind` is `warning`, and then one for each line.
    pub fn csv_rows(&self) -> String {
        let warnings = self.warnings.iter().map(|warning| {
            spreadsheet::row(COLUMNS.map(|(name, _)| match name {
                "kind" => Cell::text(Some("warning")),
                _ => Cell::text((name == "note").then_some(warning)),
            }))
        });
        let lines = self.lines.iter().map(|line| spreadsheet::row(COLUMNS.map(|(_, of)| of(line))));
        warnings.chain(lines).collect()
    }
}
