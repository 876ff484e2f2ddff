//! What a wallet is asked to do.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ActionRecord, Execution, Leg, LegCall};
use crate::{
    Address, Chain, Family,
    build::{Broadcaster, EvmTransaction, Payload},
    evidence::Simulation,
    svm::SvmTransaction,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    /// One chain and one sender. The first transaction is `leg_1`.
    ExecuteEvm {
        transactions: Vec<EvmTransaction>,
        simulation: Simulation,
    },
    ExecuteSvm {
        transactions: Vec<SvmTransaction>,
        simulation: Simulation,
    },
    Sign(SignRequest),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignRequest {
    /// The id of its Action.
    pub request_id: String,
    pub chain_family: Family,
    pub execution_kind: ExecutionKind,
    pub signer: Address,
    pub description: String,
    /// The first is `payload_1`.
    pub payloads: Vec<Payload>,
    #[serde(flatten)]
    pub chain: Chain,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broadcaster: Option<Broadcaster>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExecutionKind {
    Message,
    Transaction,
}

impl Request {
    /// With only the legs for which `keep` holds.
    pub(super) fn of(record: &ActionRecord, keep: impl Fn(&Leg) -> bool) -> Self {
        let calls = record.legs.iter().filter(|leg| keep(leg)).map(|leg| &leg.call);
        let (Execution::WalletSends { simulation } | Execution::Hosted { simulation, .. }) =
            &record.execution
        else {
            return Self::Sign(SignRequest::of(record, calls));
        };
        let simulation = simulation.clone();
        match record.chain().family() {
            Family::Evm => {
                let transactions = calls.filter_map(LegCall::evm).cloned().collect();
                Self::ExecuteEvm { transactions, simulation }
            }
            Family::Svm => {
                let transactions = calls.filter_map(LegCall::svm).cloned().collect();
                Self::ExecuteSvm { transactions, simulation }
            }
        }
    }
}

impl SignRequest {
    fn of<'a>(record: &ActionRecord, calls: impl Iterator<Item = &'a LegCall>) -> Self {
        let parts = calls.filter_map(|call| match call {
            LegCall::Message(message) => Some((&*message.description, message.payload.clone())),
            LegCall::Svm(transaction) => {
                let transaction_base64 = transaction.unsigned_transaction_base64.clone();
                Some((&*transaction.description, Payload::SvmTransaction { transaction_base64 }))
            }
            LegCall::Evm(_) => None,
        });
        let (descriptions, payloads): (Vec<_>, _) = parts.unzip();
        let transaction = record.legs.first().and_then(|leg| leg.call.svm());
        Self {
            request_id: record.id().to_string(),
            chain_family: record.chain().family(),
            execution_kind: transaction
                .map_or(ExecutionKind::Message, |_| ExecutionKind::Transaction),
            signer: record.wallet(),
            description: descriptions.join("; "),
            payloads,
            chain: record.chain(),
            broadcaster: transaction.map(|transaction| transaction.broadcaster),
        }
    }
}
