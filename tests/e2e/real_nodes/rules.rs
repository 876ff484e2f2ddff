//! Stand-ins for the clients that cannot run here: what their source does differently, applied in front of geth.

use alloy_consensus::{Transaction, TxEnvelope};
use alloy_eips::Decodable2718;
use alloy_primitives::{Bytes, U64, address, b256};

use crate::harness::*;

pub const GAS_PRICE_ORACLE: Address = address!("420000000000000000000000000000000000000F");
pub const POL: Address = address!("0000000000000000000000000000000000001010");
const ARBOS_STATE: &str = "0xa4b05fffffffffffffffffffffffffffffffffff";
const BATCH_POSTER: Address = address!("A4b000000000000000000073657175656e636572");
/// Of the access list that makes geth charge as Nitro does for L1 data.
const L1_KEYS: u64 = 150;
pub const L1_GAS: u64 = 2_400 + L1_KEYS * 1_900;

/// Changes each block that the node gives.
fn in_headers(call: &Value, reply: &mut Value, change: impl Fn(&mut Value)) {
    if call["method"].text().starts_with("eth_getBlockBy") && reply["result"].is_object() {
        change(&mut reply["result"]);
    }
}

fn milliseconds(header: &Value) -> Value {
    json!(header["timestamp"].amount() * U256::from(1_000) + U256::from(200))
}

fn simulated_blocks(call: &mut Value) -> impl Iterator<Item = &mut Value> {
    call.pointer_mut("/params/0/blockStateCalls")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// Returns 7 gwei to every question, as the L1 fee and the operator's.
pub fn op_stack_oracle() -> (Address, Bytes) {
    (GAS_PRICE_ORACLE, "0x6401a13b86005f5260205ff3".parse().unwrap())
}

/// reth on an OP-stack chain whose blocks hold `gas_limit`. Since Denim, Base's blocks also have milliseconds.
pub fn op_reth(gas_limit: u64, has_milliseconds: bool) -> impl FnOnce(&Proxy) {
    move |proxy| {
        proxy.intercept(move |call| {
            let most = U256::from(gas_limit.max(50_000_000));
            let is_over = simulated_blocks(call).any(|block| {
                block["blockOverrides"].get("gasLimit").is_some_and(|gas| gas.amount() > most)
            });
            is_over.then(|| rpc_error(call, -38026, "Client adjustable limit reached"))
        });
        proxy.rewrite(move |call, reply| {
            if has_milliseconds {
                in_headers(call, reply, |header| header["timestampMs"] = milliseconds(header));
            }
            if call["method"] == "eth_getTransactionReceipt" && reply["result"].is_object() {
                reply["result"]["l1Fee"] = json!("0x0");
            }
        });
    }
}

/// Arbitrum's client. Its charge for L1 data, which hangs on a call's gas limit, is in simulations only.
pub fn nitro(proxy: &Proxy) {
    proxy.intercept(|call| {
        if mentions(&call["params"], ARBOS_STATE) {
            return Some(rpc_error(call, -32000, "overriding address 0xA4b05F… not allowed"));
        }
        // In truth that overwrites the version of ArbOS, and code then fails in odd ways.
        if call["method"] == "eth_simulateV1" && mentions(call, "prevRandao") {
            return Some(rpc_error(call, -32000, "the version of ArbOS was overwritten"));
        }
        for block in simulated_blocks(call) {
            let coinbase = block["blockOverrides"].get("feeRecipient").map(Json::address);
            let calls = block["calls"].as_array_mut().unwrap();
            for call in calls.iter_mut().filter(|_| coinbase == Some(BATCH_POSTER)) {
                let bytes = u64::from(call["gas"].amount().bit_len() > 24);
                let keys =
                    Vec::from_iter((0..L1_KEYS + bytes).map(|key| B256::from(U256::from(key))));
                call["accessList"] =
                    json!([{ "address": Address::repeat_byte(0x11), "storageKeys": keys }]);
            }
        }
        None
    });
    proxy.rewrite(|call, reply| {
        in_headers(call, reply, |header| {
            (header["difficulty"], header["miner"]) = (json!("0x1"), json!(BATCH_POSTER));
            header["l1BlockNumber"] = json!("0x1500000");
            (header["sendRoot"], header["sendCount"]) = (json!(B256::ZERO), json!("0x0"));
        });
        if reply["result"].get("post").is_some() {
            for (side, value) in [("pre", 1), ("post", 2)] {
                let storage = json!({ B256::ZERO.to_string(): B256::with_last_byte(value) });
                reply["result"][side][ARBOS_STATE] =
                    json!({ "balance": "0x0", "storage": storage });
            }
        }
    });
}

/// Polygon's coin has an ERC-20 face. This one answers `balanceOf` with the account's balance.
pub fn pol_token() -> (Address, Bytes) {
    (POL, "0x600435315f5260205ff3".parse().unwrap())
}

/// Polygon's client. Its logs of tips and payments hold balances, for which random words stand here.
pub fn bor(proxy: &Proxy) {
    const TIP: B256 = b256!("4dfe1bbbcf077ddc3e01291eea2d5c70c2b422b415d95645b9adcfd678cb1d63");
    const PAYMENT: B256 = b256!("e6497e3ee548a3372136af2fcb0696db31fc6cf20260707645068bd3fe97f3c4");
    fn add_logs(outcome: &mut Value, call: &Value, coinbase: Address) {
        for (event, to) in [(PAYMENT, call["to"].address()), (TIP, coinbase)] {
            let parties = [POL, call["from"].address(), to].map(|account| account.into_word());
            let data = Bytes::from_iter((0..160).map(|_| rand::random::<u8>()));
            let log = json!({ "address": POL, "topics": ([&[event][..], &parties].concat()), "data": data });
            outcome["logs"].as_array_mut().unwrap().push(log);
        }
    }
    proxy.rewrite(|call, reply| {
        in_headers(call, reply, |header| {
            (header["difficulty"], header["miner"]) = (json!("0x7"), json!(Address::ZERO));
        });
        let result = &mut reply["result"];
        if call["method"] == "eth_getTransactionReceipt" && result.is_object() {
            let receipt = result.clone();
            add_logs(result, &receipt, Address::repeat_byte(0xb0));
        } else if call["method"] == "eth_simulateV1" && result.is_array() {
            let asked = call["params"][0]["blockStateCalls"].items().last().unwrap();
            let ran = result.as_array_mut().unwrap().last_mut().unwrap();
            for (outcome, call) in
                ran["calls"].as_array_mut().unwrap().iter_mut().zip(asked["calls"].items())
            {
                add_logs(outcome, call, asked["blockOverrides"]["feeRecipient"].address());
            }
        }
    });
}

/// BNB Smart Chain's client keeps a block's milliseconds where Ethereum keeps its randomness.
pub fn bsc(proxy: &Proxy) {
    proxy.intercept(|call| {
        mentions(call, "prevRandao")
            .then(|| rpc_error(call, -32000, "the milliseconds were overwritten"))
    });
    proxy.rewrite(|call, reply| {
        in_headers(call, reply, |header| {
            (header["difficulty"], header["milliTimestamp"]) = (json!("0x2"), milliseconds(header));
        });
    });
}

/// The tip that Linea's sequencer asks of a transaction, which is more than the node suggests for anyone.
pub fn linea_tip(data_bytes: usize) -> u128 {
    2_000_000_000 + 10_000_000 * data_bytes as u128
}

/// Besu with Linea's plugins.
pub fn linea_besu(proxy: &Proxy) {
    proxy.intercept(|call| {
        match call["method"].text() {
            "debug_traceCall" if call["params"][1].text().len() > 18 => {
                return Some(rpc_error(call, -32602, "Invalid block params"));
            }
            // It ignores the block's overrides, and lets a call pay less than that block's base fee.
            "debug_traceCall" => {
                call["params"][2].as_object_mut().unwrap().remove("blockOverrides");
                call["params"][0].as_object_mut().unwrap().retain(|key, _| !key.contains("Fee"));
            }
            // It runs the call, and so refuses one that fails.
            "linea_estimateGas" => call["method"] = json!("eth_estimateGas"),
            "eth_sendRawTransaction" => {
                let bytes: Bytes = call["params"][0].text().parse().unwrap();
                let sent = TxEnvelope::decode_2718_exact(&bytes).unwrap();
                if sent.max_priority_fee_per_gas().unwrap() < linea_tip(sent.input().len()) {
                    return Some(rpc_error(call, -32000, "Gas price too low"));
                }
            }
            _ => {}
        }
        None
    });
    proxy.rewrite(|call, reply| {
        if call["method"] == "eth_estimateGas" && reply["result"].is_string() {
            let data = call["params"][0]["data"].as_str().unwrap_or("0x");
            let tip = U64::from(linea_tip(data.len() / 2 - 1));
            reply["result"] =
                json!({ "gasLimit": reply["result"], "baseFeePerGas": "0x7", "priorityFeePerGas": tip });
        }
    });
}

/// Older Nethermind words every failure of code alike.
pub fn nethermind(proxy: &Proxy) {
    proxy.rewrite(|call, reply| {
        if call["method"] == "eth_call" && reply["error"].is_object() {
            let cause = reply["error"]["message"].take();
            reply["error"] =
                json!({ "code": -32015, "message": "VM execution error.", "data": cause });
        }
    });
}
