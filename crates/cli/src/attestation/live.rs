//! The keys as a running server sees them. It looks at each use, so a rotation holds from the next request.

use std::{fs::File, sync::Arc};

use anyhow::Result;
use lockgate_core::{Code, Error, attest::Keyring};
use lockgate_pipeline::KeySource;
use parking_lot::Mutex;

use super::{
    Keys,
    place::{Place, Version},
};

pub struct LiveKeys {
    keys: Keys,
    last: Mutex<Loaded>,
    /// So that a change makes one new key, or one request to a key store.
    loading: tokio::sync::Mutex<()>,
}

struct Loaded {
    version: Version,
    keyring: Arc<Keyring>,
    _pin: Option<File>,
}

impl LiveKeys {
    pub async fn open(keys: Keys) -> Result<Self> {
        // Before the read, so that a change in between shows at the next use.
        let (_pin, version) = (keys.place.pin(), keys.place.version().await?);
        let keyring = Arc::new(keys.keyring().await?);
        Ok(Self {
            keys,
            last: Mutex::new(Loaded { version, keyring, _pin }),
            loading: Default::default(),
        })
    }

    fn loaded(&self, version: &Version) -> Option<Arc<Keyring>> {
        let last = self.last.lock();
        (last.version == *version).then(|| Arc::clone(&last.keyring))
    }

    async fn load(&self) -> Result<Arc<Keyring>> {
        let place = &self.keys.place;
        let (_pin, version) = (place.pin(), place.version().await?);
        if let Some(keyring) = self.loaded(&version) {
            return Ok(keyring);
        }
        let keyring =
            if matches!(place, Place::Directory(_)) && !matches!(place.read().await, Ok(Some(_))) {
                tracing::error!(
                    "the file of attestation keys cannot be read; keeping those that were last read"
                );
                Arc::clone(&self.last.lock().keyring)
            } else {
                Arc::new(self.keys.keyring().await?)
            };
        *self.last.lock() = Loaded { version, keyring: Arc::clone(&keyring), _pin };
        Ok(keyring)
    }
}

#[async_trait::async_trait]
impl KeySource for LiveKeys {
    async fn current(&self) -> lockgate_core::Result<Arc<Keyring>> {
        if let Some(keyring) = self.loaded(&self.keys.place.version().await?) {
            return Ok(keyring);
        }
        let _alone = self.loading.lock().await;
        self.load().await.map_err(for_callers)
    }
}

pub(super) fn for_callers(error: anyhow::Error) -> Error {
    tracing::error!("the attestation keys cannot be used: {error:#}");
    match error.downcast::<Error>() {
        Ok(outage) if outage.code.may_pass() => outage,
        _ => Code::Internal.because("the attestation keys cannot be used; the log says why"),
    }
}
