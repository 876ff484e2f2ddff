//! The one account of `lockgate dev`.

use std::path::Path;

use anyhow::Result;
use lockgate_client::secret_file::SecretFile;
use lockgate_core::{Address, Code, Scope};
use lockgate_store::{Access, NewToken, Store};
use serde::{Deserialize, Serialize};

const NAME: &str = "dev";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    /// Every scope but `wallet:admin` and `wallet:approve`.
    pub token: String,
    pub owner_token: String,
}

/// Makes whatever is missing. The store keeps only hashes, so the tokens are also kept in a file.
pub async fn open(store: &Store, data_dir: &Path, wallets: &[Address]) -> Result<Tokens> {
    let file = SecretFile::lock(data_dir, "dev-tokens.json")?;
    let account = match store.account(NAME).await {
        Err(error) if error.code == Code::NotFound => {
            store.create_account(NAME, store.clock().now()).await?.id
        }
        found => found?.id,
    };
    // A new link is `manual`, and an existing one keeps its mode.
    for &wallet in wallets {
        store.link_wallet(&account, wallet, None, store.clock().now()).await?;
    }

    let (token, owner_token) = file.read()?.map(|t: Tokens| (t.token, t.owner_token)).unzip();
    let app_scopes = Scope::ALL.into_iter().filter(|scope| !Scope::APPROVING.contains(scope));
    let tokens = Tokens {
        token: working_token(store, &account, token, ("agent", Access::unconfined(app_scopes)))
            .await?,
        owner_token: working_token(
            store,
            &account,
            owner_token,
            ("owner", Access::unconfined(Scope::ALL)),
        )
        .await?,
    };
    file.write(&tokens)?;
    Ok(tokens)
}

/// A link that signs in to the review page as the owner.
pub async fn sign_in_url(store: &Store, url: &str) -> Result<String> {
    let secret =
        store.create_sign_in_link(&store.account(NAME).await?.id, store.clock().now()).await?;
    Ok(lockgate_server::sign_in_url(url, &secret))
}

/// The saved token, unless it was revoked or belongs to another database.
async fn working_token(
    store: &Store,
    account: &str,
    saved: Option<String>,
    (name, access): (&str, Access),
) -> Result<String> {
    if let Some(token) = saved {
        match store.credentials().authenticate(&token, store.clock().now()).await {
            Err(error) if error.code == Code::Unauthorized => {}
            checked => return Ok(checked.map(|_| token)?),
        }
    }
    // A token whose secret was lost may still have the name.
    let is_taken = store
        .tokens(account, store.clock().now())
        .await?
        .iter()
        .any(|one| one.name.as_deref() == Some(name));
    let new = NewToken { name: name.parse().ok().filter(|_| !is_taken), ..access.into() };
    Ok(store.create_token(account, new, store.clock().now()).await?.token)
}
