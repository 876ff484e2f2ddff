//! Writing CSV in which a spreadsheet runs no formula, and turns no text into a number or a date.

/// Without it, Excel reads a file in the machine's own encoding.
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The words that a spreadsheet takes for a part of a number, a time or a truth value.
const NUMERIC_WORDS: &str = "e t z a p am pm true false jan january feb february mar march apr april may jun june \
    jul july aug august sep sept september oct october nov november dec december";

const FORMULA_LEADS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

#[derive(Debug, Clone)]
pub enum Cell {
    /// A number or a time of our own making, which a spreadsheet may read as one.
    Plain(String),
    Text(String),
}

impl Cell {
    /// `None` leaves it empty.
    pub fn text(value: Option<impl ToString>) -> Self {
        Self::Text(value.map(|value| value.to_string()).unwrap_or_default())
    }

    pub fn plain(value: Option<impl ToString>) -> Self {
        Self::Plain(value.map(|value| value.to_string()).unwrap_or_default())
    }

    fn written(self) -> String {
        let text = match self {
            Self::Plain(value) => return value,
            Self::Text(text) if would_be_converted(&text) => format!("'{text}"),
            Self::Text(text) => text,
        };
        // Where semicolons or tabs part the cells, what follows one begins a cell of its own, whatever our quotes.
        let mut pieces = text.split_inclusive([';', '\t', '\r', '\n']);
        let first = pieces.next().unwrap_or_default().to_owned();
        let text = pieces.fold(first, |text, piece| {
            let is_formula = piece.trim_start_matches([' ', '"']).starts_with(FORMULA_LEADS);
            text + if is_formula { "'" } else { "" } + piece
        });
        match text.contains([',', ';', '"', '\t', '\r', '\n']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text,
        }
    }
}

/// One line, with its end. Text that needs it gets an apostrophe in front, so a program removes a leading one.
pub fn row(cells: impl IntoIterator<Item = Cell>) -> String {
    Vec::from_iter(cells.into_iter().map(Cell::written)).join(",") + "\r\n"
}

pub fn would_be_converted(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_numeric = |word| NUMERIC_WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    text.starts_with(|first: char| !first.is_alphanumeric())
        || !text.is_empty() && words.all(is_numeric)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn written(text: &str) -> String {
        Cell::text(Some(text)).written()
    }

    #[test]
    fn formulas_numbers_and_dates_are_marked_as_text_and_hashes_are_left_alone() {
        let formulas = ["=1+1", "+x", "-x", "@SUM(A1)", " =x", "＝x", "'quoted"];
        let values = ["007", "12345678901234567890", "1e5", "2027-01", "Mar 1", "TRUE", "5%"];
        for text in formulas.into_iter().chain(values) {
            assert_eq!(written(text), format!("'{text}"));
        }
        for text in ["", "inv-7", "0x1234", "So11111111111111111111111111111111111111112"] {
            assert_eq!(written(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn any_text_stays_one_cell_that_is_no_formula_and_reads_back(text in "[ae1=+@',;\"\t\r\n -]{0,6}") {
            let written = written(&text);
            for cell in written.split([';', '\t', '\r', '\n']) {
                prop_assert!(!cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']));
            }
            let shown = match written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
                Some(inner) => {
                    prop_assert!(!inner.replace("\"\"", "").contains('"'));
                    inner.replace("\"\"", "\"")
                }
                None => {
                    prop_assert!(!written.contains([',', ';', '"', '\r', '\n']));
                    written
                }
            };
            prop_assert!(!shown.trim_start().starts_with(['=', '+', '-', '@']) && shown.parse::<f64>().is_err());
            match text.contains([';', '\t', '\r', '\n']) {
                true => prop_assert_eq!(shown.replace('\'', ""), text.replace('\'', "")),
                false => prop_assert_eq!(shown.strip_prefix('\'').unwrap_or(&shown), text),
            }
        }
    }
}
