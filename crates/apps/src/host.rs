//! The host's tools: their names, and the namespaces that hold them.

use lockgate_core::{
    Family::{self, Evm, Svm},
    app::{
        Namespace::{self, EvmCore, EvmReads, EvmSim, SvmReads, SvmWriteIx, SvmWriteTx},
        SVM_WRITES,
    },
};
use serde::{Deserialize, Serialize};

use Role::{Commit, Discard, Read, Simulate, Stage};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Evm,
    Instructions,
    Transaction,
    Message,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Read,
    /// A message needs no commit step: staging it asks for its signature.
    Stage(Lane),
    Simulate,
    Commit,
    Discard,
}

#[derive(Debug)]
pub struct HostTool {
    /// The first is listed. The others are what earlier versions of the SDK called it.
    pub names: &'static [&'static str],
    pub family: Family,
    /// Any one of them holds it. With none, only the App `default` has it.
    pub namespaces: &'static [Namespace],
    pub role: Role,
}

const fn tool(
    names: &'static [&'static str],
    family: Family,
    namespaces: &'static [Namespace],
    role: Role,
) -> HostTool {
    HostTool { names, family, namespaces, role }
}

pub static TOOLS: &[HostTool] = &[
    tool(&["evm_get_context", "get_time_and_onchain_context"], Evm, &[EvmReads], Read),
    tool(&["evm_get_account_info", "get_account_info"], Evm, &[EvmReads], Read),
    tool(&["evm_get_contract", "get_contract"], Evm, &[EvmReads], Read),
    tool(&["evm_get_token_balance", "get_erc20_balance"], Evm, &[EvmReads], Read),
    tool(&["evm_get_token_holdings"], Evm, &[EvmReads], Read),
    tool(&["evm_call", "encode_and_call", "view_state", "run_tx"], Evm, &[EvmReads], Read),
    tool(&["evm_sync_chain", "sync_chain"], Evm, &[EvmReads], Read),
    tool(&["evm_stage_tx", "stage_tx"], Evm, &[EvmSim], Stage(Lane::Evm)),
    tool(&["evm_simulate", "simulate_batch"], Evm, &[EvmSim], Simulate),
    tool(&["evm_discard_tx"], Evm, &[EvmSim], Discard),
    tool(&["evm_commit_txs", "commit_txs", "commit_tx"], Evm, &[EvmCore], Commit),
    tool(&["evm_commit_message", "commit_eip712"], Evm, &[EvmCore], Stage(Lane::Message)),
    tool(&["evm_get_balance"], Evm, &[], Read),
    tool(&["evm_transfer"], Evm, &[], Stage(Lane::Evm)),
    tool(&["evm_approve"], Evm, &[], Stage(Lane::Evm)),
    tool(&["svm_get_context"], Svm, &[SvmReads], Read),
    tool(&["svm_get_account_info"], Svm, &[SvmReads], Read),
    tool(&["svm_get_token_holdings"], Svm, &[SvmReads], Read),
    tool(&["svm_get_program"], Svm, &[SvmReads], Read),
    tool(&["svm_stage_ix"], Svm, &[SvmWriteIx], Stage(Lane::Instructions)),
    tool(&["svm_stage_tx"], Svm, &[SvmWriteTx], Stage(Lane::Transaction)),
    tool(&["svm_simulate", "svm_simulate_ix", "svm_simulate_tx"], Svm, SVM_WRITES, Simulate),
    tool(&["svm_commit_txs", "svm_commit_ix", "svm_commit_tx"], Svm, SVM_WRITES, Commit),
    tool(&["svm_commit_message", "svm_sign_data"], Svm, SVM_WRITES, Stage(Lane::Message)),
    tool(&["svm_discard_tx"], Svm, SVM_WRITES, Discard),
    tool(&["svm_transfer"], Svm, &[], Stage(Lane::Instructions)),
    tool(&["svm_transfers"], Svm, &[], Stage(Lane::Instructions)),
];

impl HostTool {
    pub fn named(name: &str) -> Option<&'static Self> {
        TOOLS.iter().find(|tool| tool.names.contains(&name))
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Whether it only adds to what is staged, as opposed to making a whole payment or message.
    pub fn only_stages(&self) -> bool {
        matches!(self.role, Stage(lane) if lane != Lane::Message) && !self.namespaces.is_empty()
    }
}
