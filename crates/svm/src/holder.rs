//! What a key holder checks before signing: that the bytes on offer are a step of a Build, and nothing more.

use lockgate_core::{Cluster, Code, Result, build::Plan, evidence::Evidence};
use lockgate_rpc::Rpc;
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    accounts::{self, Accounts},
    assemble::{Assembled, Compute, Draft},
    budget,
    cluster::{ClusterConfig, Network},
    request::SPARE_UNITS,
    wire,
};

/// The key holder's own node.
pub struct Node(Network);

impl Node {
    /// Fails unless the node serves `cluster`.
    pub async fn connect(cluster: Cluster, url: String) -> Result<Self> {
        Network::identified(ClusterConfig::new(cluster, vec![url])).await.map(Self)
    }

    pub fn rpc(&self) -> &Rpc {
        &self.0.rpc
    }
}

/// Whether [`checked`] needs a node for this step.
pub fn uses_lookup_tables(plan: &Plan, step: usize) -> Result<bool> {
    Ok(Draft::of(plan, step..step + 1)?.iter().flat_map(Draft::tables).next().is_some())
}

/// Assembles the step again and compares the bytes. They may differ only in a blockhash that is not preserved,
/// and in a compute limit that simulation chose, up to twice the reviewed one.
pub async fn checked(
    node: Option<&Node>,
    plan: &Plan,
    reviewed: &Evidence,
    step: usize,
    offered: &[u8],
) -> Result<VersionedTransaction> {
    let refuse = |cause: &str| Code::BuildInvalid.because(format!("step {}: {cause}", step + 1));
    let draft = Draft::of(plan, step..step + 1)?.pop().ok_or_else(|| refuse("there is none"))?;
    let table_keys: Vec<_> = draft.tables().collect();
    let tables = match node {
        Some(node) if !table_keys.is_empty() => accounts::fetch(&node.0, &table_keys).await?,
        _ => Accounts::new(),
    };
    let offered = wire::decode(offered).and_then(|offered| Assembled::new(offered, &tables));
    let Assembled { transaction: offered, instructions, .. } =
        offered.map_err(|cause| refuse(&cause))?;

    let limit = budget::limit(&offered.message, &instructions).unwrap_or_default();
    let reviewed_limit = reviewed.step(step).and_then(|step| step.gas_limit).unwrap_or_default();
    let most =
        reviewed_limit.0.saturating_to::<u32>().saturating_mul(2).saturating_add(SPARE_UNITS);
    if draft.needs_sizing() && limit > most {
        return Err(refuse("its compute limit is more than twice the reviewed one"));
    }
    let planned = draft.assemble(Compute::Limit(limit), &tables).map_err(|cause| refuse(&cause))?;
    let mut planned = planned.transaction;
    if !matches!(&draft, Draft::Complete(complete) if complete.preserve_blockhash) {
        planned.message.set_recent_blockhash(*offered.message.recent_blockhash());
    }
    if planned != offered {
        return Err(refuse("the transaction on offer is not the one that was reviewed"));
    }
    Ok(offered)
}
