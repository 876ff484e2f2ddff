//! Linking a wallet by a signed challenge.

use lockgate_core::{Address, Caller, Chain, Code, Error, Result, challenge::Challenge};
use lockgate_store::{Wallet, no_such_challenge};

use crate::Pipeline;

impl Pipeline {
    /// Without a `chain`, the message names the first of the wallet's family.
    pub async fn challenge(
        &self,
        caller: &Caller,
        public_url: &str,
        address: Address,
        chain: Option<Chain>,
    ) -> Result<Challenge> {
        caller.require_owner()?;
        if !caller.sees_wallet(address) {
            return Err(
                Code::InsufficientScope.at("address", "your token is confined to other wallets")
            );
        }
        if let Some(chain) = chain.filter(|chain| chain.family() != address.family()) {
            return Err(Error::invalid("address", format!("is no address on {chain}")));
        }
        let mut chains = self.family(address.family())?.chains().into_iter();
        let chain =
            chains.find(|ours| chain.is_none_or(|named| named == *ours)).ok_or_else(|| {
                Code::UnsupportedChain
                    .because("that chain is not configured; name one that is, or none")
            })?;
        let now = self.now();
        let challenge = Challenge::new(public_url, &caller.account, address, chain, now);
        self.store.create_challenge(&caller.account, &challenge, now).await?;
        Ok(challenge)
    }

    /// A refused signature leaves the challenge open.
    pub async fn link(&self, caller: &Caller, challenge: &str, signature: &str) -> Result<Wallet> {
        caller.require_owner()?;
        let challenge = self.store.challenge(&caller.account, challenge, self.now()).await?;
        if !caller.sees_wallet(challenge.address) {
            return Err(no_such_challenge());
        }
        let family = self.family(challenge.address.family())?;
        let proof = family.verify_challenge(&challenge, signature).await?;
        self.store.redeem_challenge(caller.into(), &challenge, proof, self.now()).await
    }
}
