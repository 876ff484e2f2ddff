//! Results go to standard output. Reviews, prompts, progress and errors go to standard error.

use std::{
    io::{IsTerminal, Write, stderr, stdout},
    process::ExitCode,
    time::Duration,
};

use indicatif::ProgressBar;
use lockgate_core::text::inert;
use serde::Serialize;
use serde_json::json;

use crate::{
    failure::{Exit, Failure, Result},
    show::{Sheet, Tone},
};

const MESSAGE_CHARS: usize = 1200;

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = None)]
pub struct Output {
    /// Print one line of JSON, and errors as JSON too
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// Whether standard output goes to a person.
    pub fn is_read(self) -> bool {
        !self.json && stdout().is_terminal()
    }

    /// Prints `value` for a script, or `sheet` for a person.
    pub fn print(self, value: &impl Serialize, sheet: &Sheet) -> Result<()> {
        if self.json {
            return self.print_json(value);
        }
        Ok(writeln!(stdout(), "{}", sheet.render(&stdout()))?)
    }

    pub fn print_json(self, value: &impl Serialize) -> Result<()> {
        let text = match self.is_read() {
            true => serde_json::to_string_pretty(value),
            false => serde_json::to_string(value),
        };
        Ok(writeln!(stdout(), "{}", in_ascii(&text.map_err(anyhow::Error::from)?))?)
    }

    /// Says something by the way. That nobody listens must not stop a payment halfway.
    pub fn tell(self, sheet: &Sheet) {
        if !self.json {
            _ = writeln!(stderr(), "{}", sheet.render(&stderr()));
        }
    }

    pub fn complain(self, failure: &Failure) {
        if self.json {
            _ = writeln!(stderr(), "{}", in_ascii(&json!({ "error": failure }).to_string()));
        }
        let message = inert(&failure.message, MESSAGE_CHARS);
        self.tell(&Sheet::saying(Tone::Bad, format!("error: {message} [{}]", failure.code)));
    }

    pub fn conclude(self, result: Result<()>) -> ExitCode {
        let Err(failure) = result else { return ExitCode::SUCCESS };
        if failure.exit != Exit::ClosedPipe {
            self.complain(&failure);
        }
        ExitCode::from(failure.exit as u8)
    }
}

/// JSON with everything but printable ASCII escaped: inert in a terminal, and unchanged by a shell's code page.
fn in_ascii(json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for c in json.chars() {
        if c < '\u{7f}' {
            ascii.push(c);
        } else {
            ascii.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    ascii
}

/// What a command waits for: a spinner on a terminal, and elsewhere a line at each change.
pub struct Progress {
    output: Output,
    spinner: Option<ProgressBar>,
    waits_for: String,
}

impl Progress {
    pub fn new(output: Output) -> Self {
        Self { output, spinner: None, waits_for: String::new() }
    }

    pub fn wait(&mut self, what: &str) {
        if self.output.json || self.waits_for == what {
            return;
        }
        what.clone_into(&mut self.waits_for);
        if !stderr().is_terminal() {
            return self.output.tell(&Sheet::saying(Tone::Dim, what));
        }
        let spinner = self.spinner.get_or_insert_with(ProgressBar::new_spinner);
        spinner.set_message(inert(what, 76));
        spinner.enable_steady_tick(Duration::from_millis(100));
    }

    /// How far a long job has come. Without a terminal that is said at each tenth.
    pub fn count(&mut self, what: &str, done: usize, of: usize) {
        match stderr().is_terminal() {
            true => self.wait(&format!("{what}: {done} of {of}")),
            false => self.wait(&format!("{what}: {}%", done * 10 / of.max(1) * 10)),
        }
    }

    /// Says something that stays on the screen.
    pub fn tell(&mut self, sheet: &Sheet) {
        self.clear();
        self.output.tell(sheet);
    }

    pub fn clear(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
            self.waits_for.clear();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
