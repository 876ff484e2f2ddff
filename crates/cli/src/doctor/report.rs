//! What the checks found.

use std::fmt::{self, Display};

use lockgate_core::text;
use serde::Serialize;

const MESSAGE_CHARS: usize = 1000;

#[derive(Default, Serialize)]
pub struct Report(Vec<Check>);

#[derive(Serialize)]
struct Check {
    /// A key of the configuration, where there is one.
    subject: String,
    status: Status,
    message: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Fault,
}

impl Report {
    pub fn ok(&mut self, subject: &str, message: impl Display) {
        self.add(subject, Status::Ok, message, None);
    }

    /// Lockgate works, but less well or less safely than it could.
    pub fn warning(&mut self, subject: &str, message: impl Display, fix: &str) {
        self.add(subject, Status::Warning, message, Some(fix));
    }

    pub fn fault(&mut self, subject: &str, message: impl Display, fix: &str) {
        self.add(subject, Status::Fault, message, Some(fix));
    }

    pub fn faults(&self) -> usize {
        self.0.iter().filter(|check| check.status == Status::Fault).count()
    }

    /// A message may quote a node or a plugin.
    fn add(&mut self, subject: &str, status: Status, message: impl Display, fix: Option<&str>) {
        let inert = |said: &str| text::inert(said, MESSAGE_CHARS);
        let (subject, message) = (inert(subject), inert(&format!("{message:#}")));
        self.0.push(Check { subject, status, message, fix: fix.map(inert) });
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Check { subject, status, message, fix } in &self.0 {
            let status = match status {
                Status::Ok => "ok",
                Status::Warning => "warning",
                Status::Fault => "FAULT",
            };
            writeln!(f, "{status:8} {subject}: {message}")?;
            if let Some(fix) = fix {
                writeln!(f, "{:8} fix: {fix}", "")?;
            }
        }
        let warnings = self.0.iter().filter(|check| check.status == Status::Warning).count();
        write!(f, "\nFaults: {}. Warnings: {warnings}.", self.faults())
    }
}
