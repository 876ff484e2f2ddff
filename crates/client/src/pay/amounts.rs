//! Amounts as spreadsheets write them, with either decimal mark. One that has two readings is never guessed.

use lockgate_core::{Quantity, text::quoted};

/// They can only mark thousands.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// What is known of a file's decimal mark.
#[derive(Debug, Clone, Copy)]
pub enum Known {
    Nothing,
    /// By other rows, of which one may be mistyped. So it never makes an amount the larger of its two readings.
    Inferred(DecimalMark),
    Given(DecimalMark),
}

impl Known {
    /// The mark that some of these amounts need, unless others need the other one. One amount alone may be a slip,
    /// except for a point in a file whose separator does not speak for the comma.
    pub fn from_amounts<'a>(amounts: impl Iterator<Item = &'a str>, separator: u8) -> Self {
        let needed = amounts.filter_map(|typed| match readings(typed) {
            [Some(_), None] => Some(DecimalMark::Point),
            [None, Some(_)] => Some(DecimalMark::Comma),
            _ => None,
        });
        match Vec::from_iter(needed)[..] {
            [] | [DecimalMark::Comma] => Self::Nothing,
            [_] if separator == b';' => Self::Nothing,
            [first, ref rest @ ..] if rest.iter().all(|other| *other == first) => {
                Self::Inferred(first)
            }
            _ => Self::Nothing,
        }
    }
}

impl DecimalMark {
    /// With the mark of thousands that goes with it.
    fn signs(self) -> (char, char) {
        if self == Self::Point { ('.', ',') } else { (',', '.') }
    }

    fn read(self, typed: &str) -> Option<Quantity> {
        let (decimal, thousands) = self.signs();
        let (whole, fraction) = typed.split_once(decimal).unwrap_or((typed, ""));
        let groups = Vec::from_iter(whole.split(|c| c == thousands || SPACERS.contains(&c)));
        let is_grouped_soundly = match groups.as_slice() {
            [first, rest @ ..] if !rest.is_empty() => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && rest.iter().all(|group| group.len() == 3)
            }
            _ => true,
        };
        is_grouped_soundly.then(|| format!("{}.{fraction}", groups.concat()).parse().ok())?
    }
}

fn readings(typed: &str) -> [Option<Quantity>; 2] {
    [DecimalMark::Point, DecimalMark::Comma].map(|mark| mark.read(typed))
}

pub fn read(typed: &str, known: Known) -> Result<Quantity, String> {
    let mark = match known {
        Known::Given(mark) => Some(mark),
        Known::Inferred(mark) => Some(mark).filter(|mark| typed.contains(mark.signs().0)),
        Known::Nothing => None,
    };
    let cause = match (readings(typed), mark) {
        ([Some(read), _], Some(DecimalMark::Point))
        | ([_, Some(read)], Some(DecimalMark::Comma)) => {
            return Ok(read);
        }
        ([Some(one), Some(other)], _) if one != other => format!(
            "can be {one} or {other}, and the file does not settle which; give --decimal point or --decimal comma"
        ),
        ([Some(read), _] | [_, Some(read)], None) => return Ok(read),
        ([None, None], _) => why_unread(typed).to_owned(),
        _ => "does not have the decimal mark that --decimal gives".to_owned(),
    };
    Err(format!("{} {cause}", quoted(typed)))
}

fn why_unread(typed: &str) -> &'static str {
    if typed.is_empty() {
        "is empty"
    } else if typed.starts_with(['-', '−', '(']) {
        "is negative"
    } else if has_exponent(typed) {
        "has an exponent, so a spreadsheet may have dropped digits; format the column as text, and type it again"
    } else {
        "is not a plain number; write it in whole tokens with no sign or unit, such as 1500.25"
    }
}

/// Such as `1E+3` or `1,2e-5`.
pub fn has_exponent(typed: &str) -> bool {
    typed.contains(['e', 'E']) && typed.replace(',', ".").parse::<f64>().is_ok()
}
