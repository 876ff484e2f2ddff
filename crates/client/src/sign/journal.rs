//! What this machine has signed for each step of a Build, and which of it may have left.
//! It goes by the attested digest, so a server that offers a step again gets the same bytes.

use std::{collections::BTreeMap, path::Path};

use anyhow::Context;
use lockgate_core::svm::Base64;
use serde::{Deserialize, Serialize};

use crate::{failure::Result, secret_file::SecretFile};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    pub id: String,
    pub bytes: Base64,
}

#[derive(Default, Serialize, Deserialize)]
struct Entry {
    /// A report of any of these may have reached the server.
    signed: Vec<Signed>,
    /// The id of the only one that may ever be sent.
    sent: Option<String>,
}

/// It holds the wallet's lock.
pub struct Journal {
    file: SecretFile,
    steps: BTreeMap<usize, Entry>,
}

impl Journal {
    pub async fn lock(wallets_dir: &Path, digest: &str) -> Result<Self> {
        let (dir, name) = (wallets_dir.to_owned(), format!("{}.json", digest.replace(':', "-")));
        let file = tokio::task::spawn_blocking(move || SecretFile::lock(&dir, &name));
        let file = file.await.context("cannot lock the journal")??;
        Ok(Self { steps: file.read()?.unwrap_or_default(), file })
    }

    pub fn find(&self, step: usize, id: &str) -> Option<Signed> {
        self.steps.get(&step)?.signed.iter().find(|signed| signed.id == id).cloned()
    }

    pub fn sent(&self, step: usize) -> Option<Signed> {
        self.find(step, self.steps.get(&step)?.sent.as_ref()?)
    }

    pub fn add(&mut self, step: usize, signed: &Signed) -> Result<()> {
        if self.find(step, &signed.id).is_none() {
            self.steps.entry(step).or_default().signed.push(signed.clone());
        }
        Ok(self.file.write(&self.steps)?)
    }

    /// False if another transaction has been sent for the step.
    pub fn mark_sent(&mut self, step: usize, id: &str) -> Result<bool> {
        if self.steps.entry(step).or_default().sent.get_or_insert_with(|| id.to_owned()) != id {
            return Ok(false);
        }
        self.file.write(&self.steps)?;
        Ok(true)
    }
}
