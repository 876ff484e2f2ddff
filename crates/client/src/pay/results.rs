//! What became of each row: in a file for a spreadsheet, on the terminal, and as an exit code.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{ErrorKind, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use lockgate_core::{
    Address, Asset, Quantity,
    limits::TEXT_BYTES,
    reference::Reference,
    spreadsheet::{self, BYTE_ORDER_MARK, Cell},
    text::inert,
};
use serde::Serialize;
use serde_json::json;
use tempfile::NamedTempFile;

use super::{
    payout::{Payout, Standing, Status},
    review::rows,
};
use crate::{
    failure::{Exit, Failure, Result},
    output::Output,
    show::{Sheet, Tone},
    span,
    state::StateDir,
    unfinished::Unfinished,
};

const HEADER: &str =
    "line,status,to,amount,asset,chain,reference,memo,transaction,action,review,note";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    line: usize,
    status: Status,
    to: Address,
    amount: &'a Quantity,
    asset: Asset,
    chain: String,
    reference: &'a Reference,
    memo: Option<&'a str>,
    transaction: Option<&'a str>,
    action: Option<&'a str>,
    review_url: Option<&'a str>,
    note: Option<String>,
}

impl<'a> Line<'a> {
    fn of(payout: &'a Payout) -> Self {
        let (row, action) = (&payout.row, payout.action());
        let leg = action.and_then(|action| action.outcome.as_ref()?.legs.last());
        Self {
            line: row.line,
            status: payout.status(),
            to: row.payment.to,
            amount: &row.payment.quantity,
            asset: row.payment.asset,
            chain: row.payment.chain.name(),
            reference: &payout.reference,
            memo: row.memo.as_deref(),
            transaction: leg.and_then(|leg| leg.transaction_id.as_deref()),
            action: action.map(|action| action.id.as_str()),
            review_url: action.and_then(|action| action.review_url.as_deref()),
            note: payout.note(),
        }
    }

    fn written(&self) -> String {
        spreadsheet::row([
            Cell::plain(Some(self.line)),
            Cell::plain(Some(self.status)),
            Cell::text(Some(self.to)),
            Cell::plain(Some(self.amount)),
            Cell::text(Some(self.asset)),
            Cell::plain(Some(&self.chain)),
            Cell::text(Some(self.reference)),
            Cell::text(self.memo.map(|memo| inert(memo, TEXT_BYTES))),
            Cell::text(self.transaction),
            Cell::text(self.action),
            Cell::text(self.review_url),
            Cell::text(self.note.as_ref().map(|note| inert(note, TEXT_BYTES))),
        ])
    }
}

pub struct ResultFile(PathBuf);

impl ResultFile {
    /// Refuses a place that holds anything but an earlier result.
    pub fn beside(list: &Path, chosen: Option<PathBuf>) -> Result<Self> {
        let path = match chosen {
            None if list == "-" => {
                return Err(Failure::input("give --result, as the list is no file"));
            }
            chosen => chosen.unwrap_or_else(|| list.with_extension("result.csv")),
        };
        let refuse = |cause: &str| {
            Err(Failure::input(format!(
                "{} {cause}; give --result with another place",
                path.display()
            )))
        };
        let there = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self(path)),
            there => there?,
        };
        if list.metadata().is_ok_and(|list| (list.dev(), list.ino()) == (there.dev(), there.ino()))
        {
            return refuse("is the list itself");
        }
        let mut start = vec![];
        if there.is_file() {
            File::open(&path)?
                .take((BYTE_ORDER_MARK.len() + HEADER.len()) as u64)
                .read_to_end(&mut start)?;
        }
        if !String::from_utf8_lossy(&start).trim_start_matches(BYTE_ORDER_MARK).starts_with(HEADER)
        {
            return refuse("exists, and is not a result as this command wrote it");
        }
        Ok(Self(path))
    }

    /// A run that has waited would write what it saw long ago over what another has paid since.
    pub fn lock(&self, state: &StateDir) -> Result<Unfinished> {
        let path = std::path::absolute(&self.0)?;
        super::lock(state, &json!(["result", path.to_string_lossy()]))
    }

    /// Before anything is sent. If the run is killed this stays, so it calls no row unpaid.
    pub fn begin(&self, payouts: &[Payout]) -> Result<()> {
        let mut payouts = payouts.to_vec();
        for payout in payouts.iter_mut().filter(|payout| payout.is_due()) {
            let cause = "the run is under way or was interrupted; the next one finds out whether it was paid";
            payout.standing = Standing::InDoubt(cause.to_owned());
        }
        self.write(&payouts)
    }

    /// A reader sees all of it or none.
    pub fn write(&self, payouts: &[Payout]) -> Result<()> {
        let write = || -> anyhow::Result<()> {
            let mut file = NamedTempFile::new_in(std::path::absolute(&self.0)?.with_file_name(""))?;
            let lines: String = payouts.iter().map(|payout| Line::of(payout).written()).collect();
            write!(file, "{BYTE_ORDER_MARK}{HEADER}\r\n{lines}")?;
            file.persist(&self.0)?;
            Ok(())
        };
        Ok(write().with_context(|| format!("cannot write {}", self.0.display()))?)
    }

    /// Prints the counts, and each row that needs someone's attention.
    pub fn print(&self, output: Output, payouts: &[Payout]) -> Result<()> {
        let lines = Vec::from_iter(payouts.iter().map(Line::of));
        let mut counts = BTreeMap::<_, usize>::new();
        lines.iter().for_each(|line| *counts.entry(line.status).or_default() += 1);
        let mut sheet = Sheet::default();
        for Line { line, status, note, review_url, .. } in &lines {
            let Some(note) = note else { continue };
            sheet.row(&format!("Line {line}"), Tone::Warn, format!("{status}: {note}"));
            if let Some(url) = review_url.filter(|_| matches!(status, Status::Held | Status::Open))
            {
                sheet.whole("", Tone::Plain, url);
            }
        }
        sheet.gap();
        let was_all_paid = counts.keys().eq([&Status::PaidBefore]);
        if was_all_paid {
            let last = payouts.iter().filter_map(|payout| Some(payout.action()?.created_at)).max();
            sheet.line(Tone::Bad, format!(
                "NOTHING WAS SENT: every row was paid before, the last one {}. To pay them all once more, give the list a new --name, or its rows new references.",
                span::relative(last.unwrap_or_default())
            ));
        }
        for (status, count) in &counts {
            let (label, tone, what) = match status {
                Status::Paid => ("Paid", Tone::Good, ""),
                Status::PaidBefore => ("Before", Tone::Plain, ", paid by an earlier run"),
                Status::Open => ("Open", Tone::Warn, ", on the way"),
                Status::Held => ("Held", Tone::Warn, ", for the owner to approve"),
                Status::Unpaid => ("Unpaid", Tone::Bad, ""),
                Status::Unknown => ("Unknown", Tone::Bad, ", perhaps paid"),
            };
            sheet.row(label, tone, format!("{}{what}", rows(*count)));
        }
        let file = self.0.to_string_lossy();
        sheet.whole("Result", Tone::Plain, &file);
        let result = json!({ "counts": counts, "allPaidBefore": was_all_paid, "resultFile": file, "rows": lines });
        output.print(&result, &sheet)
    }
}

/// `may_be_open` is for a caller who does not wait.
pub fn require_paid(payouts: &[Payout], may_be_open: bool) -> Result<()> {
    let count =
        |statuses: &[Status]| payouts.iter().filter(|one| statuses.contains(&one.status())).count();
    let of_all = |count: usize| format!("{count} of {}", rows(payouts.len()));
    if let count @ 1.. = count(&[Status::Unpaid, Status::Unknown]) {
        let message = format!(
            "unpaid or unknown: {}. Running again pays only what is known to be unpaid",
            of_all(count)
        );
        return Err(Exit::NotCompleted.because("not_completed", message));
    }
    if let count @ 1.. =
        count(if may_be_open { &[Status::Held] } else { &[Status::Held, Status::Open] })
    {
        let message =
            format!("held or open: {}. Run again to see what became of them", of_all(count));
        return Err(Exit::StillOpen.because("still_open", message));
    }
    let differs =
        |payout: &&Payout| matches!(payout.standing, Standing::Committed(_)) && payout.differs();
    match payouts.iter().filter(differs).count() {
        0 => Ok(()),
        count => {
            Err(Exit::Differs.because("differs", format!("not as simulated: {}", of_all(count))))
        }
    }
}
