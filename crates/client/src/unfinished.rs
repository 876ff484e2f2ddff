//! A Build that may have been committed, kept until its end is known, so that a second try makes no second Build.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use lockgate_core::{attest, random_id};
use serde_json::Value;

use crate::{failure::Result, secret_file::SecretFile, state::StateDir};

pub struct Unfinished {
    folder: PathBuf,
    name: String,
    /// Locked for as long as this process lives.
    _claim: File,
}

impl Unfinished {
    /// The place for the Build of this request. `None` while another process works on the same one.
    pub fn of(state: &StateDir, request: &Value) -> Result<Option<Self>> {
        // As text, since the canonical form would round a large integer.
        let digest = attest::digest(&request.to_string())?;
        Self::claim(state, digest.trim_start_matches("sha256:")[..32].to_owned())
    }

    pub fn unnamed(state: &StateDir) -> Result<Self> {
        let claimed = Self::claim(state, random_id("once"))?;
        Ok(claimed.ok_or_else(|| anyhow::anyhow!("a new file is locked already"))?)
    }

    fn claim(state: &StateDir, name: String) -> Result<Option<Self>> {
        let folder = state.folder("unfinished")?;
        let lock = folder.join(&name).with_extension("lock");
        let claim = File::create(&lock)?;
        match claim.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.map_err(std::io::Error::from)?,
        }
        // Its last holder may have removed the file between our opening and our locking it.
        if claim.metadata()?.nlink() == 0 {
            return Ok(None);
        }
        Ok(Some(Self { folder, name: format!("{name}.json"), _claim: claim }))
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub fn kept(&self) -> Result<Option<Value>> {
        Ok(SecretFile::lock(&self.folder, &self.name)?.read()?)
    }

    pub fn keep(&self, build: &Value) -> Result<()> {
        Ok(SecretFile::lock(&self.folder, &self.name)?.write(build)?)
    }

    pub fn forget(&self) -> Result<()> {
        Ok(fs::remove_file(self.path())?)
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        _ = fs::remove_file(self.path().with_extension("lock"));
    }
}
