//! The directory in which the client remembers what it has signed and committed.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::Context;

use crate::failure::{Failure, Result};

#[derive(Clone, clap::Args)]
pub struct StateDir {
    /// In place of ~/.local/state/lockgate
    #[arg(long, value_name = "DIR", env = "LOCKGATE_STATE_DIR")]
    state_dir: Option<PathBuf>,
}

impl StateDir {
    pub fn at(path: &Path) -> Self {
        Self { state_dir: Some(path.to_owned()) }
    }

    /// A folder in it, which exists on disk by the time this returns.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let usual = || Some(std::env::home_dir()?.join(".local/state/lockgate"));
        let root = self.state_dir.clone().or_else(usual);
        let root = root.ok_or_else(|| Failure::input("there is no home; give --state-dir"))?;
        let folder = root.join(name);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        (created.and_then(|()| File::open(&root)?.sync_all()))
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }
}
