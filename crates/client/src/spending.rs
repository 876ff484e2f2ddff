//! `lockgate spending`: what ended Actions cost, as the chain showed it.

use std::io::{Write, stdout};

use comfy_table::{CellAlignment, Table, presets::NOTHING};
use lockgate_core::{
    Address, Asset,
    challenge::rfc3339,
    spending::{Line, LineKind, Spending, Total},
    spreadsheet::BYTE_ORDER_MARK,
    text::inert,
};
use serde_json::json;

use crate::{
    Client,
    failure::Result,
    show::{Sheet, Tone},
};

const PATH: &str = "/v1/spending";

#[derive(clap::Args)]
pub struct SpendingArgs {
    /// The first day in UTC, such as 2027-01-01, or a time
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day, or the first time that is left out
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    /// Only this wallet's
    #[arg(long, value_name = "ADDRESS")]
    wallet: Option<Address>,
    /// Only this asset: its address, its listed name, or native
    #[arg(long, value_name = "ASSET")]
    token: Option<String>,
    /// Print every column as CSV, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub async fn run(args: SpendingArgs, Client { api, output }: &Client) -> Result<()> {
    let SpendingArgs { from, to, wallet, token, csv } = args;
    let mut query = json!({ "from": from, "to": to, "wallet": wallet, "token": token });
    if csv {
        query["format"] = "csv".into();
        let text: String = api.get(PATH, &query).await?;
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        if !output.is_read() {
            return Ok(write!(stdout(), "{BYTE_ORDER_MARK}{text}")?);
        }
        let mut sheet = Sheet::default();
        text.lines().for_each(|line| sheet.verbatim(line));
        return output.print(&text, &sheet);
    }
    let mut spending: Spending = api.get(PATH, &query).await?;
    while let Some(cursor) = spending.next_cursor.take() {
        query["cursor"] = cursor.into();
        let Spending { lines, next_cursor, .. } = api.get(PATH, &query).await?;
        spending.lines.extend(lines);
        spending.next_cursor = next_cursor;
    }
    output.print(&spending, &sheet(&spending).or_else("Nothing was spent."))
}

fn sheet(Spending { lines, totals, uncounted_lines, warnings, .. }: &Spending) -> Sheet {
    let mut sheet = Sheet::default();
    let headings = ["Time (UTC)", "Amount", "Fee", "Asset", "Payee", "Reference"];
    add_table(&mut sheet, headings, 1..3, lines.iter().map(line));
    let headings = ["Total", "Sent", "Received", "Fees", "Spent in USD"];
    add_table(&mut sheet, headings, 1..5, totals.iter().flatten().map(total));
    if let Some(count @ 1..) = uncounted_lines {
        sheet.row(
            "Warning",
            Tone::Warn,
            format!("Lines that were not measured, and are not in the totals: {count}."),
        );
    }
    warnings.iter().for_each(|warning| sheet.row("Warning", Tone::Warn, warning));
    sheet
}

/// Nothing without rows. The columns in `figures` are set flush right.
fn add_table<const N: usize>(
    sheet: &mut Sheet,
    headings: [&str; N],
    figures: std::ops::Range<usize>,
    rows: impl Iterator<Item = [String; N]>,
) {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(headings);
    table.add_rows(rows.map(|row| row.map(|cell| inert(&cell, 160))));
    if table.is_empty() {
        return;
    }
    for (place, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if figures.contains(&place) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    sheet.gap();
    table.lines().for_each(|line| sheet.verbatim(&line));
}

/// A token that is not listed can call itself anything, so its address goes with it.
fn asset(asset: Asset, name: Option<&str>, symbol: Option<&str>) -> String {
    match (name, symbol) {
        (Some(name), _) => name.to_owned(),
        (None, Some(symbol)) => format!("{asset} \"{symbol}\""),
        (None, None) => asset.to_string(),
    }
}

fn line(line: &Line) -> [String; 6] {
    let sign = if line.kind == LineKind::Received { "+" } else { "" };
    let amount = line
        .units
        .as_ref()
        .map_or_else(|| line.status.to_string(), |units| format!("{sign}{units}"));
    let party = match (line.kind, line.payee, line.payer) {
        (LineKind::Sent, Some(payee), _) => {
            line.payee_name.as_ref().map_or(payee.to_string(), |name| format!("{payee} ({name})"))
        }
        (LineKind::Received, _, Some(payer)) => format!("(from {payer})"),
        (kind, ..) => format!("({kind})"),
    };
    [
        rfc3339(line.time).replace('T', " ").replace('Z', ""),
        amount,
        line.fee.as_ref().map(|fee| fee.units.clone()).unwrap_or_default(),
        asset(line.asset, line.asset_name.as_deref(), line.symbol.as_deref()),
        party,
        line.reference.clone().unwrap_or_default(),
    ]
}

fn total(total: &Total) -> [String; 5] {
    let Total { chain, asset_name, symbol, sent, received, fees, spent, .. } = total;
    let dollars = match spent.unpriced {
        0 => spent.usd.shown(),
        _ if spent.usd.0.is_zero() => "unknown".to_owned(),
        _ => format!("over {}", spent.usd.shown()),
    };
    let what =
        format!("{} on {chain}", asset(total.asset, asset_name.as_deref(), symbol.as_deref()));
    [what, sent.units.clone(), received.units.clone(), fees.units.clone(), dollars]
}
