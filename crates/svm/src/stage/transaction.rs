//! The complete-transaction lane: all but a blockhash that nobody relies on is kept exactly.

use lockgate_core::{
    Error, Result,
    build::{Broadcaster, BuildAction},
    family::StageContext,
    limits::check_text,
    svm::{Base64, SvmAction, SvmTransaction},
};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{accounts, address, assemble::Assembled, cluster::Network, wire};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SvmStageTransaction)]
pub struct Complete {
    /// The serialised transaction in base64, with the wallet's signature left blank.
    tx: Base64,
    /// What it does, shown to the reviewer.
    description: Option<String>,
    /// A tag such as `swap`.
    kind: Option<String>,
    /// By default only for a venue, and always for a co-signed or durable-nonce transaction.
    preserve_blockhash: Option<bool>,
    /// Who submits it: `wallet`, `venue` or `hosted`. Left out, the App and the wallet's policy decide.
    broadcaster: Option<Broadcaster>,
    /// For a guard's limits. A decimal number, as a JSON number or a string.
    pub usd_amount: Option<Value>,
}

impl Complete {
    pub async fn stage(self, network: &Network, context: StageContext) -> Result<BuildAction> {
        let invalid = |cause| Error::invalid("transaction.tx", cause);
        let description = self.description.unwrap_or_else(|| "Transaction 1".to_owned());
        let kind = self.kind.unwrap_or_else(|| "transaction".to_owned());
        check_text("transaction.description", &description)?;
        check_text("transaction.kind", &kind)?;

        let decoded = wire::decode(&self.tx.0).map_err(invalid)?;
        let table_keys = wire::table_keys(&decoded.message);
        let assembled = Assembled::new(decoded, &accounts::fetch(network, &table_keys).await?)
            .map_err(invalid)?;
        let broadcaster = self.broadcaster.unwrap_or(context.default_broadcaster);
        super::check_signers(&assembled, context, broadcaster).map_err(invalid)?;

        let payer = address(assembled.payer());
        let Assembled { mut transaction, instructions, .. } = assembled;
        let is_cosigned =
            transaction.signatures.iter().any(|signature| *signature != Default::default());
        // A blockhash runs out sooner than a person reviews.
        let preserve_blockhash =
            self.preserve_blockhash.unwrap_or(broadcaster == Broadcaster::Venue)
                || is_cosigned
                || transaction.uses_durable_nonce();
        if !preserve_blockhash {
            transaction.message.set_recent_blockhash(Default::default());
        }
        let transaction = SvmTransaction {
            payer,
            cluster: network.cluster,
            version: wire::version(&transaction.message),
            instructions: vec![],
            description,
            kind,
            address_lookup_tables: table_keys.into_iter().map(address).collect(),
            recent_blockhash: preserve_blockhash
                .then(|| transaction.message.recent_blockhash().to_string()),
            last_valid_block_height: None,
            preserve_blockhash,
            unsigned_transaction_base64: Base64(wire::encode(&transaction)),
            broadcaster,
        }
        .listing(instructions);
        Ok(BuildAction::Svm(SvmAction::Transaction { id: 1, transaction }))
    }
}
