//! Where the list of keys is kept: beside a SQLite store, and inside a store that replicas share.

use std::{
    fs::File,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use lockgate_client::secret_file::{self, SecretFile};
use lockgate_store::Store;

use super::KeyList;

const NAME: &str = "attestation-keys.json";

/// A shared store never looks at the file, which may have been left behind with keys that are retired by now.
pub enum Place {
    Directory(PathBuf),
    Store(Store),
}

/// It is quick to get, and changes whenever the list does.
#[derive(PartialEq)]
pub enum Version {
    /// Every change of keys replaces the file, and an edit in place or a `chmod` moves its change time.
    File(Option<(u64, u64, i64, i64, u64)>),
    Text(Option<String>),
}

pub fn read_file(directory: &Path) -> Result<Option<KeyList>> {
    secret_file::read_if_written(&directory.join(NAME))
}

impl Place {
    pub async fn version(&self) -> lockgate_core::Result<Version> {
        Ok(match self {
            Self::Directory(directory) => {
                Version::File((directory.join(NAME).metadata().ok()).map(|file| {
                    (file.dev(), file.ino(), file.ctime(), file.ctime_nsec(), file.len())
                }))
            }
            Self::Store(store) => Version::Text(store.shared_keys().await?),
        })
    }

    /// While this is open, no later file can be given its inode, and so its version.
    pub fn pin(&self) -> Option<File> {
        let Self::Directory(directory) = self else { return None };
        File::open(directory.join(NAME)).ok()
    }

    pub async fn read(&self) -> Result<Option<KeyList>> {
        match self {
            Self::Directory(directory) => read_file(directory),
            Self::Store(store) => {
                store.shared_keys().await?.as_deref().map(KeyList::parse).transpose()
            }
        }
    }

    /// Returns `false`, having written nothing, if the list is no longer `before`.
    pub async fn replace(&self, before: Option<&KeyList>, after: &KeyList) -> Result<bool> {
        match self {
            Self::Directory(directory) => {
                let file = SecretFile::lock(directory, NAME)?;
                let is_same = file.read()?.as_ref() == before;
                is_same.then(|| file.write(after)).transpose().map(|_| is_same)
            }
            Self::Store(store) => {
                let text = store.shared_keys().await?;
                Ok(text.as_deref().map(KeyList::parse).transpose()?.as_ref() == before
                    && store
                        .replace_shared_keys(text.as_deref(), &serde_json::to_string(after)?)
                        .await?)
            }
        }
    }
}
