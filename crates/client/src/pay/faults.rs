//! What is wrong with a list, line by line, so that one reading tells of all of it.

use serde::Serialize;
use serde_json::json;

use crate::{
    failure::{Exit, Failure, Result},
    output::Output,
    show::{Sheet, Tone},
};

#[derive(Debug, PartialEq, Serialize)]
pub struct Fault {
    pub line: usize,
    pub message: String,
}

#[derive(Debug, Default, PartialEq)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn add(&mut self, line: usize, message: impl Into<String>) {
        self.0.push(Fault { line, message: message.into() });
    }

    /// What was read from a column, or else `None` and a fault.
    pub fn take<T>(&mut self, line: usize, column: &str, read: Result<T, String>) -> Option<T> {
        read.map_err(|cause| self.add(line, format!("{column}: {cause}"))).ok()
    }

    /// Shows every fault, and fails if there is one.
    pub fn require_none(&mut self, output: Output, exit: Exit, code: &str) -> Result<()> {
        self.0.sort_by_key(|fault| fault.line);
        let what = match self.0.chunk_by(|one, next| one.line == next.line).count() {
            0 => return Ok(()),
            1 => "1 row".to_owned(),
            count => format!("{count} rows"),
        };
        let mut sheet = Sheet::default();
        for Fault { line, message } in &self.0 {
            sheet.row(&format!("Line {line}"), Tone::Bad, message);
        }
        output.tell(&sheet);
        let failure = exit.because(
            code,
            format!("{what} cannot be paid, so nothing was sent and no result was written"),
        );
        Err(Failure { details: Some(Box::new(json!({ "lines": self.0 }))), ..failure })
    }
}
