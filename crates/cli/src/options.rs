//! The options that the operator's commands share, and their output.

use std::{fmt::Display, io::Write, path::PathBuf};

use anyhow::Result;
use comfy_table::{Table, presets};
use serde::Serialize;

use crate::config::Settings;

#[derive(clap::Args)]
pub struct Options {
    /// The configuration file
    #[arg(long, global = true, env = "LOCKGATE_CONFIG", default_value = "lockgate.toml")]
    pub config: PathBuf,
    /// Print one line of JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Options {
    pub fn settings(&self) -> Result<Settings> {
        Settings::load(&self.config)
    }

    /// Prints `value` for a script, or `text` for a person.
    pub fn print(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        let line = if self.json { serde_json::to_string(value)? } else { text.to_string() };
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    pub fn print_list<T: Serialize, const N: usize>(
        &self,
        items: &[T],
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(header).add_rows(items.iter().map(row));
        self.print(&items, table.trim_fmt())
    }
}
