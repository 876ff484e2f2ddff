//! `lockgate wallets upgrade`.

use lockgate_core::{Address, review::Review};
use serde_json::{Value, json};

use crate::{
    Client,
    committed::{Committed, Trust},
    consent::Consent,
    failure::Result,
    follow::{self, Patience},
};

#[derive(clap::Args)]
pub struct UpgradeArgs {
    address: Address,
    /// The chain's id, where the server has several
    #[arg(long, value_name = "ID")]
    chain: Option<u64>,
    /// One of the operator's delegates [default: the first]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "undo")]
    delegate: Option<Address>,
    /// Make it a plain key again
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    trust: Trust,
}

impl UpgradeArgs {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Client { api, output } = client;
        let delegate = self.delegate.or(self.undo.then(|| alloy_primitives::Address::ZERO.into()));
        let sent: Value = api
            .upgrade(self.address, &json!({ "chainId": self.chain, "delegate": delegate }))
            .await?;
        let build = self.trust.open(api, sent.clone()).await?;
        self.consent.obtain(
            *output,
            &Review::of_build(&build).named(&api.names().await?),
            "Commit",
        )?;
        let mut all = vec![];
        for (position, action) in
            api.commit(build.plan.chain_family, &build.digest, &sent).await?.into_iter().enumerate()
        {
            let mut committed = Committed::new(build.clone(), action, position)?;
            self.patience.follow(client, &mut committed, None).await?;
            all.push(committed);
        }
        follow::conclude(*output, &all, false)
    }
}
