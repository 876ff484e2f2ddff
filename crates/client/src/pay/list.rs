//! A list of payments, from CSV as spreadsheets save it. Nothing here asks the server.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, ChainName, Quantity,
    names::looks_like_address,
    reference::Reference,
    spreadsheet,
    text::{self, quoted},
};

use super::{
    amounts::{self, DecimalMark, Known},
    faults::Faults,
};
use crate::request::named;

pub const ROWS: usize = 5000;
pub const BYTES: u64 = 4 << 20;
/// The header is among the first so many rows that are not empty.
const HEADER_ROWS: usize = 20;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// A spreadsheet keeps so many digits of a number.
const EXACT_DIGITS: usize = 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Column {
    To,
    Amount,
    Asset,
    Reference,
    Memo,
    Chain,
}

/// In lower case, and without what is no letter or digit. A note is not a memo, since a memo is public.
const HEADINGS: [(Column, &str); 6] = [
    (
        Column::To,
        "to toaddress payto address wallet walletaddress recipient recipientaddress recipientwallet \
         receiver receiveraddress payee payeeaddress destination destinationaddress beneficiary",
    ),
    (Column::Amount, "amount value quantity qty sum tokenamount"),
    (Column::Asset, "asset assetaddress token tokenaddress mint mintaddress currency coin symbol"),
    (
        Column::Reference,
        "reference ref referenceno referencenumber refno paymentreference paymentid",
    ),
    (Column::Memo, "memo"),
    (Column::Chain, "chain chainid network cluster"),
];

/// A heading with one of these words may be meant as that column, and without it a row would be paid otherwise.
const HINTS: [(Column, &str, &str); 4] = [
    (Column::Asset, "asset", "asset token mint currency coin symbol contract ccy unit"),
    (Column::Reference, "reference", "reference"),
    (Column::Memo, "memo", "memo"),
    (Column::Chain, "chain", "chain network cluster"),
];

/// As German, French, Spanish, Italian, Dutch, Portuguese and Russian shorten them, where English does not.
const MONTHS: &str = "mär mrz mai okt dez janv févr mars avr juin juil août déc ene abr ago dic gen mag giu lug set ott \
    mrt mei fev out янв фев мар апр май июн июл авг сен окт ноя дек";
/// A few digits under one of these are likelier the end of the amount before them.
const WORDY_HEADINGS: &str = "note comment description name purpose reason remark label";

#[derive(Debug, Clone, PartialEq)]
pub enum Payee {
    Address(Address),
    Name(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub line: usize,
    pub to: Payee,
    pub quantity: Quantity,
    /// `None` without the column, and empty for an empty cell.
    pub asset: Option<String>,
    pub reference: Option<Reference>,
    pub memo: Option<String>,
    pub chain: Option<ChainName>,
}

#[derive(Debug, Default)]
pub struct List {
    /// The rows that have no fault.
    pub entries: Vec<Entry>,
    pub faults: Faults,
    /// The headings of the columns that are not read.
    pub ignored: Vec<String>,
    /// Those of them that may be meant as a column that is read, by the name of that.
    pub doubtful: BTreeMap<&'static str, String>,
    /// The lines above the header that would be payments if their `to` were a name in the address book.
    pub above: Vec<(usize, String)>,
}

struct Record {
    line: usize,
    cells: Vec<String>,
}

struct Header {
    separator: u8,
    record: Record,
    places: BTreeMap<Column, usize>,
}

/// Fails only if the file is no list at all. The error goes after the file's name.
pub fn read(bytes: &[u8], mark: Option<DecimalMark>) -> Result<List, String> {
    let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let header = Header::find(&text)?;
    let rows = records(&text, header.separator).filter(|row| row.line > header.record.line);
    let rows = Vec::from_iter(rows.take(ROWS + 1));
    if !(1..=ROWS).contains(&rows.len()) {
        return Err(format!("must have 1 to {ROWS} rows below its header"));
    }
    let typed = rows.iter().filter_map(|row| header.cell(row, Column::Amount));
    let mark = mark.map_or_else(|| Known::from_amounts(typed, header.separator), Known::Given);

    let mut list = header.unread_columns();
    let above = records(&text, header.separator).take_while(|row| row.line < header.record.line);
    for row in above.filter(|row| header.cell(row, Column::Amount).is_some_and(is_number)) {
        list.above.extend(header.cell(&row, Column::To).map(|to| (row.line, to.to_owned())));
    }
    let mut first_lines = BTreeMap::new();
    for row in &rows {
        if let Err(cause) = header.require_aligned(row) {
            list.faults.add(row.line, cause);
            continue;
        }
        let entry = header.entry(row, mark, &mut list.faults);
        let reference = header.cell(row, Column::Reference).and_then(|cell| reference(cell).ok());
        if let Some(reference) = reference.flatten() {
            let first = *first_lines.entry(reference.as_str().to_lowercase()).or_insert(row.line);
            if first != row.line {
                let name = quoted(reference.as_str());
                let cause =
                    format!("reference: {name} is on line {first} too; each row needs its own");
                list.faults.add(row.line, cause);
                continue;
            }
        }
        list.entries.extend(entry);
    }
    Ok(list)
}

/// What is not Unicode is Excel's plain "CSV".
fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    match text::decode(bytes) {
        Err(_) if bytes.contains(&0) => Err("is not text; save it as CSV"),
        Err(_) => Ok(encoding_rs::WINDOWS_1252.decode(bytes).0.into_owned()),
        decoded => decoded,
    }
}

/// Those that are not empty, with their cells trimmed.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).delimiter(separator);
    // Text in memory, with rows of any length, gives no error.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    let records = records.filter_map(move |record| {
        // A record's position is that of the empty lines before it.
        let start = record.position()?;
        let rest = text.as_bytes().get(usize::try_from(start.byte()).ok()?..)?;
        let skipped = rest.iter().take_while(|byte| **byte == b'\n').count();
        let cells = record.iter().map(|cell| cell.trim().to_owned()).collect();
        Some(Record { line: usize::try_from(start.line()).ok()? + skipped, cells })
    });
    records.filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

/// A currency's sign stays, so that `Amount ($)` does not pass for an amount of the coin.
fn bare(heading: &str) -> String {
    let is_currency = |c| matches!(c, '$' | '¢'..='¥' | '\u{20a0}'..='\u{20cf}');
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !is_currency(c), "")
}

/// Also within a word, as in `PayoutCurrency`, unless that is a common one which only happens to hold it.
fn mentions(heading: &str, word: &str) -> bool {
    let others = ["preference", "community", "opportunity"];
    let without_others =
        |own: &str| others.iter().fold(own.to_owned(), |own, other| own.replace(other, ""));
    let heading = heading.to_lowercase();
    heading.split(|c: char| !c.is_alphanumeric()).any(|own| without_others(own).contains(word))
}

fn column_of(heading: &str) -> Option<Column> {
    let heading = bare(heading);
    let found = HEADINGS.iter().find(|(_, names)| names.split(' ').any(|name| name == heading));
    found.map(|(column, _)| *column)
}

impl Header {
    /// The first row that names both `to` and `amount`, under any separator. So a `sep=` line is just a title.
    fn find(text: &str) -> Result<Self, String> {
        let is_header = |record: &Record| {
            let has = |column| record.cells.iter().any(|cell| column_of(cell) == Some(column));
            has(Column::To) && has(Column::Amount)
        };
        let found = SEPARATORS.into_iter().filter_map(|separator| {
            Some((separator, records(text, separator).take(HEADER_ROWS).find(is_header)?))
        });
        let (separator, record) = found.min_by_key(|(_, record)| record.line).ok_or(
            "has no header with the columns to and amount; begin it with a row such as: to,amount,asset,reference",
        )?;
        // Such a row would be passed over as a title, and never paid.
        let mut above = records(text, separator).take_while(|row| row.line < record.line);
        let is_payment = |row: &Record| {
            row.cells.iter().any(|cell| cell.parse::<Address>().is_ok())
                && row.cells.iter().any(|cell| is_number(cell))
        };
        if let Some(Record { line, .. }) = above.find(is_payment) {
            return Err(format!("has a payment on line {line}, above its header; move it below"));
        }
        let mut places = BTreeMap::new();
        for (place, heading) in record.cells.iter().enumerate() {
            if let Some(other) = column_of(heading).and_then(|column| places.insert(column, place))
            {
                let (one, other) = (quoted(&record.cells[other]), quoted(heading));
                return Err(format!(
                    "has the columns {one} and {other} on line {}, which mean the same; rename the one that is not to be used",
                    record.line
                ));
            }
        }
        Ok(Self { separator, record, places })
    }

    fn unread_columns(&self) -> List {
        let unread = self.record.cells.iter().filter(|cell| !cell.is_empty());
        let ignored = Vec::from_iter(unread.filter(|cell| column_of(cell).is_none()).cloned());
        let missing = HINTS.iter().filter(|(column, ..)| !self.places.contains_key(column));
        let doubtful = missing.filter_map(|(_, name, words)| {
            let hints = |heading: &&String| words.split(' ').any(|word| mentions(heading, word));
            Some((*name, ignored.iter().find(hints)?.clone()))
        });
        // Beside a column such as `Amount ($)`, one such as `Qty` is hardly what is to be paid.
        let is_called_amount =
            bare(&self.record.cells[self.places[&Column::Amount]]).contains("amount");
        let other_amount = ignored.iter().find(|one| !is_called_amount && mentions(one, "amount"));
        let doubtful = doubtful.chain(other_amount.map(|heading| ("amount", heading.clone())));
        List { doubtful: doubtful.collect(), ignored, ..List::default() }
    }

    /// `None` without the column.
    fn cell<'a>(&self, row: &'a Record, column: Column) -> Option<&'a str> {
        Some(row.cells.get(*self.places.get(&column)?).map_or("", String::as_str))
    }

    /// A stray separator shifts cells, and a stray quote swallows rows. Either may leave a row that reads well.
    fn require_aligned(&self, row: &Record) -> Result<(), String> {
        let (headings, amount_at) = (&self.record.cells, self.places[&Column::Amount]);
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
        let is_for_words = headings
            .get(amount_at + 1)
            .is_some_and(|heading| WORDY_HEADINGS.split(' ').any(|word| mentions(heading, word)));
        let may_be_whole =
            |typed: &str| amounts::read(typed, Known::Given(DecimalMark::Comma)).is_ok();
        if let [whole, next, ..] = row.cells.get(amount_at..).unwrap_or_default()
            && self.separator == b','
            && is_digits(&whole.replace('.', ""))
            && is_digits(&next.replacen('.', "", 1))
            && (row.cells.len() > headings.len()
                || headings.get(amount_at + 1).is_none_or(String::is_empty)
                || next.split('.').next().is_some_and(|group| {
                    group == "000" || (group.len() <= 3 && is_for_words && may_be_whole(whole))
                }))
        {
            let typed = quoted(&format!("{whole},{next}"));
            return Err(format!(
                "amount: {typed} may be one number, split at its comma; put it in quotes, or if these are two cells, move the second column"
            ));
        }
        if row.cells.iter().skip(headings.len()).any(|cell| !cell.is_empty()) {
            return Err(
                "it has more cells than the header; put a cell that holds the separator in quotes"
                    .into(),
            );
        }
        let mut inner_lines = row.cells.iter().flat_map(|cell| cell.lines().skip(1));
        let is_row = |line: &str| {
            let cells = Vec::from_iter(line.split(char::from(self.separator)));
            cells.len() > 1
                && cells.get(amount_at).is_some_and(|cell| is_number(cell.trim_matches(['"', ' '])))
        };
        match inner_lines.any(is_row) {
            true => Err("a quote is not closed, and takes in the rows below it".into()),
            false => Ok(()),
        }
    }

    fn entry(&self, row: &Record, mark: Known, faults: &mut Faults) -> Option<Entry> {
        let (line, cell) = (row.line, |column| self.cell(row, column).unwrap_or_default());
        let filled = |column| Some(cell(column)).filter(|cell| !cell.is_empty());
        let to = faults.take(line, "to", payee(cell(Column::To)));
        let quantity = faults.take(line, "amount", amounts::read(cell(Column::Amount), mark));
        let reference = faults.take(line, "reference", reference(cell(Column::Reference)));
        let chain = filled(Column::Chain).map(|chain| named(&chain.to_lowercase()));
        let chain = faults.take(line, "chain", chain.transpose());
        Some(Entry {
            line,
            to: to?,
            quantity: quantity?,
            asset: self.cell(row, Column::Asset).map(str::to_owned),
            reference: reference?,
            memo: filled(Column::Memo).map(str::to_owned),
            chain: chain?,
        })
    }
}

fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma]
        .iter()
        .any(|mark| amounts::read(cell, Known::Given(*mark)).is_ok())
}

fn payee(cell: &str) -> Result<Payee, String> {
    match cell {
        "" => Err("is empty".to_owned()),
        _ if looks_like_address(cell) => cell.parse().map(Payee::Address),
        _ if amounts::has_exponent(cell) => Err(format!(
            "a spreadsheet has turned the address into the number {}; format the column as text, and paste it again",
            quoted(cell)
        )),
        _ => Ok(Payee::Name(cell.to_owned())),
    }
}

/// A reference that changes when the file is saved again would let its row be paid again.
fn reference(cell: &str) -> Result<Option<Reference>, String> {
    if cell.is_empty() {
        return Ok(None);
    }
    let is_kept_number = cell.len() <= EXACT_DIGITS
        && !cell.starts_with('0')
        && cell.bytes().all(|byte| byte.is_ascii_digit());
    // One letter first, as in `A-17`, makes no date or time.
    let mut start = cell.chars().map(char::is_alphabetic);
    let is_lettered = (start.next(), start.any(|is_letter| is_letter)) == (Some(true), false);
    // As a spreadsheet in another language saves a day, such as `01. Okt`.
    let is_day = cell.split_once(['.', '-', ' ']).is_some_and(|(day, month)| {
        let month = month.trim_matches(['.', ' ']).to_lowercase();
        day.parse::<u8>().is_ok() && MONTHS.split(' ').any(|known| known == month)
    });
    if is_day || (spreadsheet::would_be_converted(cell) && !is_kept_number && !is_lettered) {
        return Err(format!(
            "a spreadsheet may change {}, or has, and the row could then be paid again; begin it with a word, such as INV",
            quoted(cell)
        ));
    }
    if cell.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!("{} has lost a letter to a wrong encoding", quoted(cell)));
    }
    cell.parse().map(Some)
}

#[cfg(test)]
mod tests;
