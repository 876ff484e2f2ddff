//! The attestation keys on disk.

use std::{
    fs::{File, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use alloy_primitives::B256;
use anyhow::{Context, Result, ensure};
use lockgate_core::attest::{AttestationKey, Keyring};
use lockgate_pipeline::KeySource;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::secret_file::{self, SecretFile};

const NAME: &str = "attestation-keys.json";

/// Ed25519 seeds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyFile {
    signing: B256,
    earlier: Vec<B256>,
}

fn new_seed() -> B256 {
    AttestationKey::generate().seed().into()
}

fn key(seed: &B256) -> AttestationKey {
    AttestationKey::from_seed(&seed.0)
}

impl KeyFile {
    pub fn generate() -> Self {
        Self { signing: new_seed(), earlier: vec![] }
    }

    pub fn read(data_dir: &Path) -> Result<Option<Self>> {
        let path = data_dir.join(NAME);
        path.try_exists()?.then(|| secret_file::read(&path)).transpose()
    }

    /// Applies `change` to the directory's keys, making the first key if there is none.
    pub fn edit(data_dir: &Path, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let file = SecretFile::lock(data_dir, NAME)?;
        let before = file.read::<Self>()?;
        let mut keys = before.clone().unwrap_or_else(Self::generate);
        change(&mut keys)?;
        if before.as_ref() != Some(&keys) {
            file.write(&keys)?;
        }
        Ok(keys)
    }

    pub fn rotate(&mut self) {
        self.earlier.insert(0, std::mem::replace(&mut self.signing, new_seed()));
    }

    /// What the other keys signed verifies from now on.
    pub fn trust(&mut self, other: &Self) {
        for seed in [&other.signing].into_iter().chain(&other.earlier) {
            if *seed != self.signing && !self.earlier.contains(seed) {
                self.earlier.push(*seed);
            }
        }
    }

    pub fn retire(&mut self, kid: &str) -> Result<()> {
        ensure!(key(&self.signing).id() != kid, "that key is signing; run `key rotate` first");
        let index = self.earlier.iter().position(|seed| key(seed).id() == kid);
        self.earlier.remove(index.context("no key has that kid; see `key list`")?);
        Ok(())
    }

    pub fn keyring(&self) -> Keyring {
        Keyring::new(key(&self.signing), self.earlier.iter().map(key).collect())
    }
}

/// Looks at the file at each use, so that a rotation holds from the next request.
pub struct LiveKeys {
    path: PathBuf,
    last: Mutex<Loaded>,
}

struct Loaded {
    file: KeyFile,
    keyring: Arc<Keyring>,
    has_warned: bool,
    /// The file that was read. While it is open, no other can be given its inode.
    source: Option<(File, Stamp)>,
}

/// Every change of keys replaces the file, and an edit in place or a `chmod` moves its change time.
type Stamp = (u64, u64, i64, i64, u64);

fn stamp(file: &Metadata) -> Stamp {
    (file.dev(), file.ino(), file.ctime(), file.ctime_nsec(), file.len())
}

impl From<KeyFile> for Loaded {
    fn from(file: KeyFile) -> Self {
        Self { keyring: Arc::new(file.keyring()), file, has_warned: false, source: None }
    }
}

impl LiveKeys {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let file = KeyFile::edit(data_dir, |_| Ok(()))?;
        Ok(Self { path: data_dir.join(NAME), last: Mutex::new(file.into()) })
    }
}

impl KeySource for LiveKeys {
    fn keyring(&self) -> Arc<Keyring> {
        let now = self.path.metadata().ok().as_ref().map(stamp);
        let mut last = self.last.lock();
        if last.source.as_ref().is_some_and(|(_, then)| Some(*then) == now) {
            return Arc::clone(&last.keyring);
        }
        // Opened before the read, so that a change in between shows at the next use.
        let source = File::open(&self.path).ok().and_then(|file| {
            let stamp = stamp(&file.metadata().ok()?);
            Some((file, stamp))
        });
        match secret_file::read::<KeyFile>(&self.path) {
            Ok(file) if file != last.file => *last = file.into(),
            Ok(_) => last.has_warned = false,
            Err(_) if last.has_warned => {}
            Err(error) => {
                tracing::error!("keeping the attestation keys that were last read: {error:#}");
                last.has_warned = true;
            }
        }
        last.source = source.filter(|_| !last.has_warned);
        Arc::clone(&last.keyring)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotations_at_once_lose_no_key_and_reach_a_running_server() {
        let home = tempfile::tempdir().unwrap();
        let live = LiveKeys::open(home.path()).unwrap();
        let first = live.keyring().jwks().keys.remove(0).kid;
        let rotate = |keys: &mut KeyFile| {
            keys.rotate();
            Ok(())
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| KeyFile::edit(home.path(), rotate).unwrap());
            }
        });
        let keys = live.keyring().jwks().keys;
        assert_eq!((keys.len(), &keys[8].kid), (9, &first));

        assert!(KeyFile::edit(home.path(), |file| file.retire(&keys[0].kid)).is_err());
        KeyFile::edit(home.path(), |file| file.retire(&first)).unwrap();
        assert!(live.keyring().jwks().keys.iter().all(|key| key.kid != first));
    }
}
