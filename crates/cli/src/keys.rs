//! Where the attestation keys are kept: beside a SQLite store, and inside a store that replicas share.

use std::{path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use lockgate_core::{Code, attest::Keyring};
use lockgate_pipeline::KeySource;
use lockgate_store::Store;
use parking_lot::Mutex;

use crate::key_file::{KeyFile, LiveKeys};

/// Applies `change`, making the first key if there is none. A shared store never looks at a key file, which may
/// have been left behind with keys that are retired by now.
pub async fn edit(
    store: &Store,
    data_dir: &Path,
    change: impl Fn(&mut KeyFile) -> Result<()>,
) -> Result<KeyFile> {
    if !store.is_shared() {
        return KeyFile::edit(data_dir, change);
    }
    loop {
        let before = store.shared_keys().await?;
        let mut keys = match &before {
            Some(stored) => parse(stored)?,
            None => KeyFile::generate(),
        };
        change(&mut keys)?;
        let after = serde_json::to_string(&keys)?;
        if before.as_ref() == Some(&after)
            || store.replace_shared_keys(before.as_deref(), &after).await?
        {
            return Ok(keys);
        }
    }
}

pub async fn read(store: &Store, data_dir: &Path) -> Result<KeyFile> {
    edit(store, data_dir, |_| Ok(())).await
}

/// The parser's own message could quote a key.
pub fn parse(stored: &str) -> Result<KeyFile> {
    serde_json::from_str(stored).map_err(|_| anyhow!("the stored attestation keys are damaged"))
}

pub async fn source(store: &Store, data_dir: &Path) -> Result<Box<dyn KeySource>> {
    if !store.is_shared() {
        return Ok(Box::new(LiveKeys::open(data_dir)?));
    }
    let keys = read(store, data_dir).await?;
    let last = Mutex::new((serde_json::to_string(&keys)?, Arc::new(keys.keyring())));
    Ok(Box::new(SharedKeys { store: store.clone(), last }))
}

/// Asks the store at each use, so that replicas never disagree about a rotation.
struct SharedKeys {
    store: Store,
    last: Mutex<(String, Arc<Keyring>)>,
}

#[async_trait::async_trait]
impl KeySource for SharedKeys {
    fn keyring(&self) -> Arc<Keyring> {
        Arc::clone(&self.last.lock().1)
    }

    async fn current(&self) -> lockgate_core::Result<Arc<Keyring>> {
        let stored = self.store.shared_keys().await?.unwrap_or_default();
        let mut last = self.last.lock();
        if last.0 != stored {
            let keys = parse(&stored).map_err(|error| Code::Internal.because(error.to_string()))?;
            *last = (stored, Arc::new(keys.keyring()));
        }
        Ok(Arc::clone(&last.1))
    }
}
