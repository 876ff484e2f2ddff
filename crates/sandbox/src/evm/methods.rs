//! The JSON-RPC methods that Lockgate, viem and cast need to read, send and confirm.

use alloy_eips::{BlockId, BlockNumberOrTag};
use alloy_primitives::{B256, U64, U256};
use alloy_rpc_types_eth::{FeeHistory, Filter, FilterBlockOption, Log};
use parking_lot::RwLock;
use revm::{DatabaseRef, state::AccountInfo};

use super::{CHAIN_ID, block::Block, call::DryRun, chain::Chain};
use crate::jsonrpc::{Answer, Call, RpcError, answer};

const SUGGESTED_TIP: u64 = 1_000_000_000;
const MAX_FEE_HISTORY: u64 = 1024;
const MAX_PERCENTILES: usize = 100;
const MAX_LOGS: usize = 10_000;

pub fn dispatch(chain: &RwLock<Chain>, call: &Call) -> Answer {
    match call.method.as_str() {
        "eth_sendRawTransaction" => answer(chain.write().send(call.param(0)?)?),
        "eth_call" => answer(dry_run(chain, call, BlockId::latest())?.call()?),
        "eth_estimateGas" => {
            answer(U64::from(dry_run(chain, call, BlockId::pending())?.estimate_gas()?))
        }
        _ => read(&chain.read(), call),
    }
}

fn read(chain: &Chain, call: &Call) -> Answer {
    match call.method.as_str() {
        "web3_clientVersion" => answer(concat!("lockgate/", env!("CARGO_PKG_VERSION"))),
        "net_version" => answer(CHAIN_ID.to_string()),
        "eth_chainId" => answer(U64::from(CHAIN_ID)),
        "eth_blockNumber" => answer(U64::from(chain.head().header.number)),
        "eth_getBlockByNumber" | "eth_getBlockByHash" => {
            let id: BlockId = call.param(0)?;
            let full = call.options(1)?;
            if id.is_pending() {
                return answer(Block::empty(chain.pending_header()).to_rpc(full));
            }
            answer(chain.block(id).map(|block| block.to_rpc(full)))
        }
        "eth_getBalance" => answer(account(chain, call)?.balance),
        "eth_getTransactionCount" => answer(U64::from(account(chain, call)?.nonce)),
        "eth_getCode" => answer(account(chain, call)?.code.unwrap_or_default().original_bytes()),
        "eth_getStorageAt" => {
            let (_, state) = chain.at(call.options(2)?)?;
            let Ok(value) = state.storage_ref(call.param(0)?, call.param::<U256>(1)?);
            answer(B256::from(value))
        }
        "eth_maxPriorityFeePerGas" => answer(U64::from(SUGGESTED_TIP)),
        "eth_gasPrice" => answer(U64::from(chain.head().next_base_fee() + SUGGESTED_TIP)),
        "eth_feeHistory" => answer(fee_history(chain, call)?),
        "eth_getTransactionByHash" => {
            answer(chain.mined(call.param(0)?).map(|mined| &mined.transaction))
        }
        "eth_getTransactionReceipt" => {
            answer(chain.mined(call.param(0)?).map(|mined| &mined.receipt))
        }
        "eth_getLogs" => answer(logs(chain, &call.param(0)?)?),
        other => Err(RpcError::unknown_method(other)),
    }
}

/// The run holds its own reference to the state, so a slow call never delays mining.
fn dry_run(chain: &RwLock<Chain>, call: &Call, default: BlockId) -> Result<DryRun, RpcError> {
    let (header, state) = chain.read().at(call.param::<Option<_>>(1)?.unwrap_or(default))?;
    DryRun::new(header, state, call.param(0)?, call.options(2)?)
}

fn account(chain: &Chain, call: &Call) -> Result<AccountInfo, RpcError> {
    let (_, state) = chain.at(call.options(1)?)?;
    let Ok(account) = state.basic_ref(call.param(0)?);
    Ok(account.unwrap_or_default())
}

fn fee_history(chain: &Chain, call: &Call) -> Result<FeeHistory, RpcError> {
    let count = call.param::<U64>(0)?.to::<u64>().min(MAX_FEE_HISTORY);
    let newest = chain
        .block(call.param::<BlockNumberOrTag>(1)?.into())
        .ok_or_else(|| RpcError::refused("request beyond head block"))?;
    let percentiles = call.options::<Vec<f64>>(2)?.len();
    if percentiles > MAX_PERCENTILES {
        return Err(RpcError::invalid_params(format!("at most {MAX_PERCENTILES} percentiles")));
    }

    let oldest_block = (newest.header.number + 1).saturating_sub(count);
    let mut history = FeeHistory { oldest_block, ..FeeHistory::default() };
    for Block { header, mined } in chain.blocks(oldest_block, newest.header.number) {
        let base_fee = u128::from(header.base_fee_per_gas.unwrap_or_default());
        history.base_fee_per_gas.push(base_fee);
        history.gas_used_ratio.push(header.gas_used as f64 / header.gas_limit as f64);
        if percentiles > 0 {
            // A block has one transaction, so its tip is every percentile.
            let tip = mined.as_ref().map_or(0, |tx| tx.receipt.effective_gas_price - base_fee);
            history.reward.get_or_insert_default().push(vec![tip; percentiles]);
        }
    }
    history.base_fee_per_gas.push(newest.next_base_fee().into());
    Ok(history)
}

fn logs<'a>(chain: &'a Chain, filter: &Filter) -> Result<Vec<&'a Log>, RpcError> {
    let (first, last) = match filter.block_option {
        FilterBlockOption::Range { from_block, to_block } => (
            chain.number(from_block.unwrap_or_default()),
            chain.number(to_block.unwrap_or_default()),
        ),
        FilterBlockOption::AtBlockHash(hash) => {
            let block =
                chain.block(hash.into()).ok_or_else(|| RpcError::refused("unknown block"))?;
            (block.header.number, block.header.number)
        }
    };
    let logs: Vec<_> = (chain.blocks(first, last).flat_map(|block| &block.mined))
        .flat_map(|mined| mined.receipt.inner.logs())
        .filter(|log| filter.matches(&log.inner))
        .take(MAX_LOGS + 1)
        .collect();
    if logs.len() > MAX_LOGS {
        return Err(RpcError::refused(format!("query returned more than {MAX_LOGS} results")));
    }
    Ok(logs)
}
