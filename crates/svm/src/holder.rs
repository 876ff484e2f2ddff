//! What a key holder checks before signing: that the bytes on offer are a step of a Build, and nothing more.

use lockgate_core::{
    Cluster, Code, Result,
    build::Plan,
    evidence::Evidence,
    svm::{Base64, Commitment},
};
use lockgate_rpc::Rpc;
use serde::Deserialize;
use serde_json::{Value, json};
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    accounts::{self, Accounts},
    assemble::{Assembled, Compute, Draft},
    budget,
    cluster::{ClusterConfig, InContext, Network},
    progress::Head,
    request::SPARE_UNITS,
    simulate, wire,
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

    /// Simulates the transaction with its own blockhash. `None` if the node is busy, or behind the slot `floor`, and so
    /// could fail what is sound, or take a blockhash that has run out for a young one.
    pub async fn rehearse(
        &self,
        transaction: &VersionedTransaction,
        floor: u64,
    ) -> Result<Option<Rehearsal>> {
        #[derive(Deserialize)]
        struct Verdict {
            err: Option<Value>,
        }
        let head = Head::read(&self.0, Commitment::Confirmed).await?;
        let options =
            json!({ "encoding": "base64", "commitment": "confirmed", "sigVerify": false });
        let asked = json!([Base64(wire::encode(transaction)), options]);
        let InContext::<Verdict> { context, value } =
            self.rpc().call("simulateTransaction", asked).await?;
        // The two answers may be of two nodes.
        let heights = head.height..=head.most_height_at(context.slot.max(floor));
        let is_sound =
            context.slot >= floor && !value.err.as_ref().is_some_and(simulate::is_the_nodes);
        Ok(is_sound.then_some(Rehearsal { error: value.err, heights }))
    }
}

pub struct Rehearsal {
    pub error: Option<Value>,
    /// The least and the most that the chain's height is, by the node's answers.
    pub heights: std::ops::RangeInclusive<u64>,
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
