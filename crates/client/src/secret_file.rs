//! A JSON file that only its owner can read, and that one process at a time can change.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

pub struct SecretFile {
    path: PathBuf,
    /// Locked, so that two processes at once do not each make a secret and lose the other's.
    directory: File,
}

impl SecretFile {
    pub fn lock(directory: &Path, name: &str) -> Result<Self> {
        let path = directory.join(name);
        let directory = File::open(directory)?;
        directory.lock()?;
        Ok(Self { path, directory })
    }

    /// `None` until it has been written.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        read_if_written(&self.path)
    }

    /// A temporary file has mode 0600 from the start, and a reader sees all of it or none.
    pub fn write(&self, secret: &impl Serialize) -> Result<()> {
        let write = || -> Result<()> {
            let mut file = NamedTempFile::new_in(self.path.with_file_name(""))?;
            writeln!(file, "{}", *Zeroizing::new(serde_json::to_string_pretty(secret)?))?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            Ok(self.directory.sync_all()?)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

pub fn read_if_written<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    path.try_exists()?.then(|| read(path)).transpose()
}

/// Needs no lock, for a reader that will not write.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let shown = path.display();
    let mut file = File::open(path).with_context(|| format!("cannot read {shown}"))?;
    ensure!(
        file.metadata()?.permissions().mode() & 0o077 == 0,
        "other users have access to {shown}; run `chmod 600` on it, and rotate if they read it"
    );
    let mut bytes = Zeroizing::new(vec![]);
    file.read_to_end(&mut bytes)?;
    // The parser's own message could quote the secret.
    serde_json::from_slice(&bytes).map_err(|_| anyhow!("{shown} is damaged; restore a backup"))
}

#[cfg(test)]
mod tests {
    use std::fs::{Permissions, set_permissions};

    use super::*;

    #[test]
    fn a_secret_is_refused_unquoted_when_damaged_or_open_to_others() {
        let home = tempfile::tempdir().unwrap();
        let file = SecretFile::lock(home.path(), "secret.json").unwrap();
        assert_eq!(file.read::<String>().unwrap(), None);
        file.write(&"hunter2").unwrap();
        assert_eq!(file.read::<String>().unwrap().unwrap(), "hunter2");

        let damaged = format!("{:#}", file.read::<u8>().unwrap_err());
        assert!(damaged.contains("is damaged") && !damaged.contains("hunter2"), "{damaged}");
        set_permissions(&file.path, Permissions::from_mode(0o640)).unwrap();
        assert!(file.read::<String>().unwrap_err().to_string().contains("chmod 600"));
    }
}
