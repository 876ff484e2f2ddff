//! A person's yes, given after the review. Nothing stands in for it but `--yes`.

use std::{
    fs::File,
    io::{BufRead, BufReader, IsTerminal, Write, stderr},
};

use lockgate_core::{
    evidence::{Finding, FindingCode},
    review::Review,
};
use rustix::termios::{QueueSelector, tcflush};

use crate::{
    failure::{Exit, Result},
    lifecycle::require_passed,
    output::Output,
    request::named,
    show::{self, Sheet, Tone},
};

#[derive(clap::Args)]
pub struct Consent {
    /// Go ahead without asking, unless there is a critical finding
    #[arg(long, short)]
    yes: bool,
    /// Acknowledge the critical findings with this code; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = named::<FindingCode>)]
    accept_critical: Vec<FindingCode>,
}

/// What a person is asked to agree to.
pub struct Question<'a> {
    pub sheet: Sheet,
    pub title: &'a str,
    pub critical: &'a [Finding],
    pub verb: &'a str,
}

impl Consent {
    /// Shows the review and asks whether to do what `verb` says.
    pub fn obtain(&self, output: Output, review: &Review, verb: &str) -> Result<()> {
        let (sheet, title, critical) = (show::review(review), &review.title, &review.critical);
        self.ask(output, Question { sheet, title, critical, verb }, require_passed(review))
    }

    /// Shows the sheet, and asks only if `is_possible`.
    pub fn ask(&self, output: Output, question: Question, is_possible: Result<()>) -> Result<()> {
        let Question { mut sheet, title, critical, verb } = question;
        let is_open = |finding: &&Finding| !self.accept_critical.contains(&finding.code);
        let unacknowledged: Vec<_> = critical.iter().filter(is_open).collect();
        let mut terminal = if self.yes { None } else { Terminal::open() };
        // Whoever is asked must see what about, even where the result is JSON.
        let shown = Output { json: output.json && terminal.is_none() };
        sheet.gap();
        shown.tell(&sheet);
        is_possible?;

        for finding in unacknowledged {
            let Some(terminal) = &mut terminal else {
                let Finding { code, message, .. } = finding;
                let message = format!(
                    "a critical finding needs its own acknowledgement, --accept-critical {code}: {message}"
                );
                return Err(Exit::NotApproved.because("critical_finding", message));
            };
            let mut warning = Sheet::default();
            warning.row("CRITICAL", Tone::Bad, &finding.message);
            shown.tell(&warning);
            terminal.expect("Type \"accept\" to take this risk: ", &["accept"])?;
        }
        match &mut terminal {
            Some(terminal) => {
                // The top of a long review has scrolled away by now.
                shown.tell(&Sheet::saying(Tone::Strong, title));
                terminal.expect(&format!("{verb}? [y/N] "), &["y", "yes"])
            }
            None if self.yes => Ok(()),
            None => Err(Exit::NotApproved
                .because("not_approved", "there is no terminal to ask on; give --yes to go ahead")),
        }
    }
}

/// The terminal itself, and not standard input: a pipe must not answer for a person.
struct Terminal(BufReader<File>);

impl Terminal {
    fn open() -> Option<Self> {
        let terminal = File::open("/dev/tty").ok().filter(|_| stderr().is_terminal())?;
        Some(Self(BufReader::new(terminal)))
    }

    fn expect(&mut self, question: &str, agreeing: &[&str]) -> Result<()> {
        // What was typed before the question is no answer to it.
        tcflush(self.0.get_ref(), QueueSelector::IFlush).map_err(std::io::Error::from)?;
        write!(stderr(), "{question}")?;
        let mut answer = String::new();
        self.0.read_line(&mut answer)?;
        match agreeing.contains(&answer.trim().to_lowercase().as_str()) {
            true => Ok(()),
            false => Err(Exit::NotApproved.because("not_approved", "you did not agree")),
        }
    }
}
