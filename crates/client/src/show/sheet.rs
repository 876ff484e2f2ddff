//! Text in two columns. All of it is made inert here, and a line that wraps is indented, so that no text from a
//! caller or a contract can pass for a line of ours.

use std::{fmt::Display, io::IsTerminal, os::fd::AsFd};

use dialoguer::console::{Style, measure_text_width};
use lockgate_core::text::inert;

/// With it, a digest just fits in 80 columns.
const LABEL_WIDTH: usize = 9;
/// The narrowest holds a label and a whole address.
const WIDTHS: (usize, usize) = (58, 100);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Dim,
    Good,
    Warn,
    Bad,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Wrapped,
    /// Someone else's words, with a bar before each line.
    Quoted,
    /// Never broken, so that it can be copied.
    Whole,
}

struct Row {
    /// `None` starts the text at the margin.
    label: Option<String>,
    tone: Tone,
    flow: Flow,
    text: String,
}

#[derive(Default)]
pub struct Sheet(Vec<Row>);

impl Sheet {
    pub fn saying(tone: Tone, text: impl Into<String>) -> Self {
        let mut sheet = Self::default();
        sheet.line(tone, text);
        sheet
    }

    pub fn or_else(self, text: &str) -> Self {
        if self.0.is_empty() { Self::saying(Tone::Plain, text) } else { self }
    }

    fn push(&mut self, label: Option<&str>, tone: Tone, flow: Flow, text: impl Into<String>) {
        let label = label.map(|label| inert(label, 12));
        self.0.push(Row { label, tone, flow, text: text.into() });
    }

    pub fn line(&mut self, tone: Tone, text: impl Into<String>) {
        self.push(None, tone, Flow::Wrapped, text);
    }

    pub fn verbatim(&mut self, text: &str) {
        self.push(None, Tone::Plain, Flow::Whole, text.replace('\t', "    "));
    }

    pub fn row(&mut self, label: &str, tone: Tone, text: impl Into<String>) {
        self.push(Some(label), tone, Flow::Wrapped, text);
    }

    /// More about the row above.
    pub fn more(&mut self, tone: Tone, text: impl Into<String>) {
        self.row("", tone, text);
    }

    /// An id or a link.
    pub fn whole(&mut self, label: &str, tone: Tone, text: &str) {
        match text.len() <= 200 && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => self.push(Some(label), tone, Flow::Whole, text),
            false => self.row(label, tone, text),
        }
    }

    pub fn quote(&mut self, text: impl Into<String>) {
        self.push(Some(""), Tone::Plain, Flow::Quoted, text);
    }

    pub fn list(&mut self, label: &str, items: impl IntoIterator<Item: Display>, if_none: &str) {
        let mut items = items.into_iter().map(|item| item.to_string());
        self.row(label, Tone::Plain, items.next().unwrap_or_else(|| if_none.to_owned()));
        items.for_each(|item| self.more(Tone::Plain, item));
    }

    /// An empty line, unless there is one or nothing comes before.
    pub fn gap(&mut self) {
        if self.0.last().is_some_and(|last| last.label.is_some() || !last.text.is_empty()) {
            self.line(Tone::Plain, "");
        }
    }

    pub fn replace(&mut self, words: &str, others: &str) {
        self.0.iter_mut().for_each(|row| row.text = row.text.replace(words, others));
    }

    pub fn render(&self, stream: &(impl IsTerminal + AsFd)) -> String {
        let columns = rustix::termios::tcgetwinsize(stream).map_or(0, |size| size.ws_col.into());
        let width = if columns == 0 { 80 } else { usize::clamp(columns, WIDTHS.0, WIDTHS.1) };
        self.lay_out(width, may_colour(stream))
    }

    pub fn lay_out(&self, width: usize, in_colour: bool) -> String {
        let labels = self.0.iter().filter_map(|row| row.label.as_deref());
        let column =
            labels.map(|label| measure_text_width(label) + 1).fold(LABEL_WIDTH, usize::max);
        let mut lines = vec![];
        for Row { label, tone, flow, text } in &self.0 {
            let text = inert(text, usize::MAX);
            let margin = if label.is_some() { column } else { 0 };
            let parts = match flow {
                Flow::Wrapped => wrap(&text, width - margin, ["", "  "]),
                Flow::Quoted => wrap(&text, width - margin, ["│ ", "│ "]),
                Flow::Whole => vec![text],
            };
            let mut label = label.as_deref().unwrap_or_default();
            for part in parts {
                let label = std::mem::take(&mut label);
                let padding = " ".repeat(margin - measure_text_width(label));
                let is_loud = matches!(tone, Tone::Good | Tone::Warn | Tone::Bad);
                let label = paint(label, if is_loud { *tone } else { Tone::Dim }, in_colour);
                let line = format!("{label}{padding}{}", paint(&part, *tone, in_colour));
                lines.push(line.trim_end().to_owned());
            }
        }
        lines.join("\n")
    }
}

pub fn may_colour(stream: &impl IsTerminal) -> bool {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    stream.is_terminal() && !is_refused && !is_dumb
}

fn paint(text: &str, tone: Tone, in_colour: bool) -> String {
    let style = Style::new().force_styling(in_colour && !text.is_empty());
    let style = match tone {
        Tone::Plain => style,
        Tone::Strong => style.bold(),
        Tone::Dim => style.dim(),
        Tone::Good => style.green(),
        Tone::Warn => style.yellow(),
        Tone::Bad => style.red().bold(),
    };
    style.apply_to(text).to_string()
}

/// Breaks between words, and within one only if no line could hold it.
fn wrap(text: &str, width: usize, [first, later]: [&str; 2]) -> Vec<String> {
    let (mut lines, mut line, mut is_bare) = (vec![], first.to_owned(), true);
    let fits = |line: &str, more: &str| measure_text_width(&format!("{line}{more}")) <= width;
    for word in text.split_whitespace() {
        if !is_bare && fits(&line, &format!(" {word}")) {
            line.push(' ');
        } else if !is_bare {
            lines.push(std::mem::replace(&mut line, later.to_owned()));
        }
        for piece in word.split_inclusive(|_| true) {
            // The length in bytes bounds a run of marks that have no width.
            if !fits(&line, piece) || line.len() > 4 * width {
                lines.push(std::mem::replace(&mut line, later.to_owned()));
            }
            line.push_str(piece);
        }
        is_bare = false;
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn no_text_leaves_its_column_or_the_width(text in "([a-z界]{1,90}|[ \n\r\t\u{1b}\u{9b}\u{202e}]{1,9}){0,9}") {
            let mut sheet = Sheet::default();
            sheet.row("Out", Tone::Plain, format!("x{text}"));
            let shown = sheet.lay_out(80, false);
            for line in shown.split('\n') {
                prop_assert!(measure_text_width(line) <= 80);
                prop_assert!(!line.contains(|c: char| c.is_control() || c == '\u{202e}'), "{:?}", line);
            }
            prop_assert!(shown.split('\n').skip(1).all(|line| line.starts_with(&" ".repeat(11))));
        }
    }
}
