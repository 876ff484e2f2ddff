//! The attestation keys. No secret of theirs is stored in a database or a backup, unless it is wrapped.
//!
//! | The store | The key that signs is |
//! |---|---|
//! | SQLite | in the list, which is a private file beside it |
//! | PostgreSQL | one for each machine, in its `data_dir`. The list has the public halves. |
//! | Either, with an `[attestation]` table | in the list, wrapped |

mod list;
mod live;
mod place;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc};

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use lockgate_client::secret_file::{self, SecretFile};
use lockgate_core::attest::{self, AttestationKey, KeyUse, Keyring, ListedKey};
use lockgate_pipeline::KeySource;
use lockgate_signer::Wrapper;
use lockgate_store::Store;
use parking_lot::Mutex;
use zeroize::Zeroizing;

pub use self::{list::KeyList, live::LiveKeys, place::read_file};
use self::{list::entry, place::Place};
use crate::config::Settings;

const OWN_KEY: &str = "replica-key.json";
/// A replica that keeps no files makes a key at each start.
const MOST_KEYS: usize = 256;

pub struct Keys {
    store: Store,
    place: Place,
    data_dir: PathBuf,
    wrapper: Option<Wrapper>,
    /// The one that this process made. Another on the same machine may have written its own over the file.
    made: Mutex<Option<AttestationKey>>,
}

impl Keys {
    pub async fn of(store: &Store, settings: &Settings) -> Result<Self> {
        let wrapper = match &settings.attestation {
            Some(table) => Some(table.open().await.context("attestation")?),
            None => None,
        };
        let (store, data_dir) = (store.clone(), settings.data_dir.clone());
        let place = if store.is_shared() {
            Place::Store(store.clone())
        } else {
            Place::Directory(data_dir.clone())
        };
        Ok(Self { store, place, data_dir, wrapper, made: Mutex::default() })
    }

    /// The public halves, as they are stored. If there is no key yet, it makes the first.
    pub async fn listed(&self) -> Result<Vec<ListedKey>> {
        self.list().await.map(|list| list.listed)
    }

    /// The same, but a list that does not match its wrapping is refused.
    pub async fn trusted(&self) -> Result<Vec<ListedKey>> {
        let list = self.list().await?;
        if self.wrapper.is_some() {
            self.open(&list).await?;
        }
        Ok(list.listed)
    }

    async fn list(&self) -> Result<KeyList> {
        loop {
            if let Some(list) = self.place.read().await? {
                return Ok(list);
            }
            self.require_none_lost().await?;
            self.add(None, vec![]).await?;
        }
    }

    /// A new key would break the audit log's chain for good, though the old ones may only be mislaid.
    async fn require_none_lost(&self) -> Result<()> {
        ensure!(
            self.store.audit_progress().await?.linked == 0 || self.place.read().await?.is_some(),
            "the attestation keys that signed this store's audit log are missing; put attestation-keys.json \
             back, or if they are lost run `lockgate key rotate`"
        );
        Ok(())
    }

    /// With a key to sign with. Where this machine has none, it makes one.
    pub async fn keyring(&self) -> Result<Keyring> {
        self.opened().await.map(|(_, keyring)| keyring)
    }

    async fn opened(&self) -> Result<(KeyList, Keyring)> {
        loop {
            let list = self.list().await?;
            if let Some(keyring) = self.open(&list).await? {
                return Ok((list, keyring));
            }
            self.add(Some(&list), list.listed.clone()).await?;
        }
    }

    /// Whether [`Self::keyring`] would add a key beside those of running replicas.
    pub async fn would_join(&self) -> Result<bool> {
        let Some(list) = self.place.read().await?.filter(|list| list.wrapped.is_none()) else {
            return Ok(false);
        };
        Ok(self.open(&list).await?.is_none())
    }

    /// Refuses keys that a server could not use. Returns whether the database has their secret, as in format 2.
    pub async fn check(&self) -> Result<bool> {
        let Some(list) = self.place.read().await? else {
            if let Some(wrapper) = &self.wrapper {
                try_out(wrapper).await?;
            }
            return self.require_none_lost().await.map(|()| false);
        };
        self.open(&list).await?;
        Ok(self.store.is_shared() && list.signing.is_some())
    }

    /// It needs no earlier secret, so it also serves when one is lost or is to be kept in another way.
    pub async fn rotate(&self) -> Result<()> {
        loop {
            let list = self.place.read().await?;
            let earlier = list.iter().flat_map(|list| &list.listed).map(demoted).collect();
            if self.add(list.as_ref(), earlier).await? {
                return Ok(());
            }
        }
    }

    /// A new key takes the place of all. Those of the `restored` list only answer for what they did before.
    pub async fn start_over(&self, restored: Vec<ListedKey>) -> Result<()> {
        let restored = Vec::from_iter(
            restored.into_iter().map(|key| ListedKey { r#use: KeyUse::Restored, ..key }),
        );
        while !self.add(self.place.read().await?.as_ref(), restored.clone()).await? {}
        Ok(())
    }

    /// Takes over the keys of a SQLite store that is being moved. What the `others` signed verifies too.
    pub async fn adopt(&self, theirs: &KeyList, others: &[ListedKey]) -> Result<()> {
        let own =
            self.stored_key(theirs).await?.context("the attestation keys have none that signs")?;
        let mut listed = theirs.listed.clone();
        let is_new = |other: &&ListedKey| theirs.listed.iter().all(|key| key.x != other.x);
        listed.extend(others.iter().filter(is_new).map(demoted));
        while !self.save(self.place.read().await?.as_ref(), listed.clone(), &own).await? {}
        Ok(())
    }

    pub async fn retire(&self, kid: &str) -> Result<()> {
        let listed = self.listed().await?;
        let key = listed
            .iter()
            .find(|key| key.x.id() == kid)
            .context("no key has that kid; see `key list`")?;
        ensure!(key.r#use != KeyUse::Signs, "that key is signing; run `key rotate` first");
        self.remove(&[kid.to_owned()]).await
    }

    /// Shortens a list that replicas have made too long. An old key may be a running replica's, so one start ends its
    /// signing, and only a later one retires it.
    pub async fn trim(&self) -> Result<()> {
        let (list, keyring) = self.opened().await?;
        let Some((kept, surplus)) =
            list.listed.split_at_checked(MOST_KEYS).filter(|_| self.store.is_shared())
        else {
            return Ok(());
        };
        let own = keyring.own();
        let ended = surplus
            .iter()
            .map(|key| if key.x == *own.public() { key.clone() } else { demoted(key) });
        // Should another process be first, the next start does it.
        self.save(Some(&list), kept.iter().cloned().chain(ended).collect(), own).await?;
        let idle = surplus.iter().filter(|key| key.r#use != KeyUse::Signs);
        self.remove(&Vec::from_iter(idle.map(|key| key.x.id().to_owned()))).await
    }

    /// None of them may be signing.
    async fn remove(&self, kids: &[String]) -> Result<()> {
        loop {
            let (list, keyring) = self.opened().await?;
            self.store.vouch_for_keys(kids, &keyring, self.store.clock().now()).await?;
            let kept = list.listed.iter().filter(|key| kids.iter().all(|kid| kid != key.x.id()));
            if self.save(Some(&list), kept.cloned().collect(), keyring.own()).await? {
                return Ok(());
            }
        }
    }

    /// `None` where each machine has its own key, and this one's is missing or signs no more.
    async fn open(&self, list: &KeyList) -> Result<Option<Keyring>> {
        // Whoever can write to the database could otherwise put keys of their own in place of the wrapped ones.
        ensure!(
            self.wrapper.is_none() || list.wrapped.is_some(),
            "attestation: the stored keys are not wrapped; check them with `lockgate key list`, and run `lockgate key rotate`"
        );
        let keyring = |own| Keyring::new(own, list.listed.clone());
        if let Some(own) = self.stored_key(list).await? {
            return keyring(own).context("the stored attestation keys are damaged").map(Some);
        }
        if let Some(keyring) = self.made.lock().clone().and_then(keyring) {
            return Ok(Some(keyring));
        }
        let seed: Option<B256> = secret_file::read_if_written(&self.data_dir.join(OWN_KEY))?;
        Ok(seed.and_then(|seed| keyring(AttestationKey::from_seed(&seed))))
    }

    async fn stored_key(&self, list: &KeyList) -> Result<Option<AttestationKey>> {
        let Some(wrapped) = &list.wrapped else {
            return Ok(list.signing.map(|seed| AttestationKey::from_seed(&seed)));
        };
        let Some(wrapper) = &self.wrapper else {
            bail!(
                "attestation: the stored keys are wrapped; add the [attestation] table that they were made with"
            );
        };
        let opened = wrapper.unwrap(wrapped).await.context(
            "attestation: the stored keys cannot be unwrapped (if their secret is lost, run `lockgate key rotate`)",
        )?;
        match opened.split_first_chunk() {
            Some((seed, digest)) if digest == attest::digest(&list.listed)?.as_bytes() => {
                Ok(Some(AttestationKey::from_seed(seed)))
            }
            _ => bail!(
                "attestation: the list of keys was changed by someone without its secret; see `lockgate key list`"
            ),
        }
    }

    /// Puts a new key that signs before the `others`.
    async fn add(&self, before: Option<&KeyList>, mut others: Vec<ListedKey>) -> Result<bool> {
        let own = AttestationKey::generate();
        others.insert(0, entry(&own, KeyUse::Signs));
        let is_saved = self.save(before, others, &own).await?;
        if is_saved && self.store.is_shared() {
            tracing::info!(kid = own.public().id(), "made an attestation key");
        }
        Ok(is_saved)
    }

    /// Returns `false`, having written nothing, if the list is no longer `before`.
    async fn save(
        &self,
        before: Option<&KeyList>,
        listed: Vec<ListedKey>,
        own: &AttestationKey,
    ) -> Result<bool> {
        let (mut list, seed) = (KeyList::public(listed), B256::from(own.seed()));
        if let Some(wrapper) = &self.wrapper {
            let secret =
                Zeroizing::new([own.seed(), attest::digest(&list.listed)?.as_bytes()].concat());
            list.wrapped = Some(wrapper.wrap(&secret).await.context("attestation")?.into());
        } else if !self.store.is_shared()
            || before.is_some_and(|before| before.signing == Some(seed))
        {
            list.signing = Some(seed);
        }
        if list.wrapped.is_some() || list.signing.is_some() {
            return self.place.replace(before, &list).await;
        }
        // First, so that a machine that cannot keep a key lists none.
        SecretFile::lock(&self.data_dir, OWN_KEY)?.write(&seed)?;
        let is_saved = self.place.replace(before, &list).await?;
        if is_saved {
            *self.made.lock() = Some(own.clone());
        }
        Ok(is_saved)
    }
}

pub async fn try_out(wrapper: &Wrapper) -> Result<()> {
    Ok(wrapper.unwrap(&wrapper.wrap(b"a trial").await?).await.map(drop)?)
}

fn demoted(key: &ListedKey) -> ListedKey {
    let r#use = if key.r#use == KeyUse::Signs { KeyUse::Verifies } else { key.r#use };
    ListedKey { r#use, x: key.x.clone() }
}

/// For a command, which reads the keys only if it comes to need them.
#[async_trait::async_trait]
impl KeySource for Keys {
    async fn current(&self) -> lockgate_core::Result<Arc<Keyring>> {
        self.keyring().await.map(Arc::new).map_err(live::for_callers)
    }
}
