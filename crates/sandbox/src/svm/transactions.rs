//! The methods that try, send and find transactions.

use litesvm::types::TransactionMetadata;
use serde::Deserialize;
use serde_json::{Value, json};
use solana_account::Account;
use solana_address::Address;
use solana_message::VersionedMessage;
use solana_signature::Signature;
use solana_transaction::versioned::VersionedTransaction;
use solana_transaction_error::TransactionError;

use super::{
    accounts,
    chain::Chain,
    encoding::{self, Encoding, Text},
    landed::Landed,
    methods::latest_blockhash,
};
use crate::jsonrpc::{Answer, Call, RpcError, answer};

const MAX_STATUSES: usize = 256;
const MAX_LISTED: usize = 1000;
const MAX_WATCHED: usize = 256;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SendOptions {
    encoding: Encoding,
    skip_preflight: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SimulateOptions {
    encoding: Encoding,
    sig_verify: bool,
    replace_recent_blockhash: bool,
    accounts: Option<Watched>,
}

#[derive(Deserialize)]
struct Watched {
    addresses: Vec<Text<Address>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FindOptions {
    encoding: Form,
    max_supported_transaction_version: Option<u8>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    #[default]
    Json,
    Base64,
}

#[derive(Default, Deserialize)]
struct Page {
    limit: Option<usize>,
    before: Option<Text<Signature>>,
    until: Option<Text<Signature>>,
}

pub fn airdrop(chain: &mut Chain, call: &Call, now: u64) -> Answer {
    let transaction = chain.airdrop(call.param::<Text<_>>(0)?.0, call.param(1)?);
    preflight(chain, &transaction)?;
    land(chain, transaction, now)
}

pub fn send(chain: &mut Chain, call: &Call, now: u64) -> Answer {
    let options: SendOptions = call.options(1)?;
    let transaction = encoding::transaction(&call.param::<String>(0)?, options.encoding)?;
    verify(&transaction)?;
    if !options.skip_preflight {
        preflight(chain, &transaction)?;
    }
    land(chain, transaction, now)
}

fn verify(transaction: &VersionedTransaction) -> Result<(), RpcError> {
    let verified = transaction.verify_and_hash_message();
    verified
        .map(drop)
        .map_err(|_| RpcError::new(-32003, "Transaction signature verification failure"))
}

fn preflight(chain: &Chain, transaction: &VersionedTransaction) -> Result<(), RpcError> {
    chain.simulate(transaction).map(drop).map_err(|failed| {
        RpcError::new(-32002, format!("Transaction simulation failed: {}", failed.err))
            .with_data(simulated(Some(&failed.err), &failed.meta))
    })
}

fn land(chain: &mut Chain, transaction: VersionedTransaction, now: u64) -> Answer {
    let signature = transaction.signatures.first().map(Signature::to_string);
    chain
        .send(transaction, now)
        .map_err(|cause| RpcError::refused(format!("cannot save the transaction: {cause}")))?;
    answer(signature)
}

pub fn simulate(chain: &Chain, call: &Call) -> Answer {
    let options: SimulateOptions = call.options(1)?;
    let mut transaction = encoding::transaction(&call.param::<String>(0)?, options.encoding)?;
    if options.accounts.as_ref().is_some_and(|watched| watched.addresses.len() > MAX_WATCHED) {
        return Err(RpcError::invalid_params(format!("accounts: at most {MAX_WATCHED} addresses")));
    }
    if options.replace_recent_blockhash {
        transaction.message.set_recent_blockhash(chain.blockhash());
    }
    if options.sig_verify {
        verify(&transaction)?;
    }
    let mut result = match chain.simulate(&transaction) {
        Err(failed) => simulated(Some(&failed.err), &failed.meta),
        Ok(passed) => {
            let after = |Text(key): &Text<Address>| {
                let written = passed.post_accounts.iter().find(|(written, _)| written == key);
                let written = written.map(|(_, account)| Account::from(account.clone()));
                Some(accounts::shown(&written.or_else(|| chain.vm.get_account(key))?, None))
            };
            let mut result = simulated(None, &passed.meta);
            result["accounts"] = json!(
                options.accounts.map(|watched| watched
                    .addresses
                    .iter()
                    .map(after)
                    .collect::<Vec<_>>())
            );
            result
        }
    };
    result["replacementBlockhash"] =
        json!(options.replace_recent_blockhash.then(|| latest_blockhash(chain)));
    Ok(result)
}

fn simulated(error: Option<&TransactionError>, meta: &TransactionMetadata) -> Value {
    let returned = &meta.return_data;
    let returned = (!returned.data.is_empty()).then(|| {
        json!({ "programId": returned.program_id.to_string(), "data": [encoding::base64(&returned.data), "base64"] })
    });
    json!({
        "err": error,
        "logs": meta.logs,
        "accounts": null,
        "unitsConsumed": meta.compute_units_consumed,
        "fee": meta.fee,
        "returnData": returned,
    })
}

/// LiteSVM tells the fee of a message that fails too, if it gets as far as working it out.
pub fn fee(chain: &Chain, call: &Call) -> Answer {
    let message = encoding::message(&call.param::<String>(0)?)?;
    let signatures = vec![Signature::default(); message.header().num_required_signatures.into()];
    let fee = match chain.simulate(&VersionedTransaction { signatures, message }) {
        Ok(passed) => passed.meta.fee,
        Err(failed) => failed.meta.fee,
    };
    answer((fee > 0).then_some(fee))
}

pub fn statuses(chain: &Chain, call: &Call) -> Answer {
    let status = |Text(signature)| chain.landed(&signature).map(Landed::status);
    answer(call.list(0, MAX_STATUSES)?.into_iter().map(status).collect::<Vec<_>>())
}

pub fn find(chain: &Chain, call: &Call) -> Answer {
    let (Text(signature), options) = (call.param(0)?, call.options::<FindOptions>(1)?);
    let Some(landed) = chain.landed(&signature) else { return Ok(Value::Null) };
    let version = match landed.transaction.message {
        VersionedMessage::Legacy(_) => None,
        VersionedMessage::V0(_) => Some(0),
        VersionedMessage::V1(_) => Some(1),
    };
    if let Some(needed) = version.filter(|_| version > options.max_supported_transaction_version) {
        let message = format!(
            "Transaction version ({needed}) needs \"maxSupportedTransactionVersion\": {needed}"
        );
        return Err(RpcError::new(-32015, message));
    }
    let mut found = json!({
        "slot": landed.block.slot(),
        "blockTime": landed.block.unix_time(),
        "meta": landed.meta(),
        "transaction": match options.encoding {
            Form::Json => landed.spelled_out(),
            Form::Base64 => json!([encoding::transaction_base64(&landed.transaction), "base64"]),
        },
    });
    if options.max_supported_transaction_version.is_some() {
        found["version"] = version.map_or(json!("legacy"), Value::from);
    }
    Ok(found)
}

/// A block's signatures, which is the only form in which blocks are served.
pub fn of_block(chain: &Chain, call: &Call) -> Answer {
    let (slot, options): (u64, Value) = (call.param(0)?, call.options(1)?);
    if options["transactionDetails"] != "signatures" {
        return Err(RpcError::invalid_params("transactionDetails: expected \"signatures\""));
    }
    let height = slot.checked_sub(chain.genesis.block().slot());
    let height = (height.filter(|height| *height <= chain.head.height))
        .ok_or_else(|| RpcError::new(-32004, format!("Block not available for slot {slot}")))?;
    let landed = chain.history.iter().filter(|landed| landed.block.height == height);
    answer(json!({
        "blockHeight": height,
        "blockhash": chain.genesis.blockhash(height).to_string(),
        "previousBlockhash": chain.genesis.blockhash(height.saturating_sub(1)).to_string(),
        "parentSlot": slot.saturating_sub(1),
        "blockTime": null,
        "signatures": Value::from_iter(landed.map(|landed| landed.signature.to_string())),
    }))
}

/// Newest first.
pub fn of_address(chain: &Chain, call: &Call) -> Answer {
    let (Text(address), page) = (call.param(0)?, call.options::<Page>(1)?);
    let limit = page.limit.unwrap_or(MAX_LISTED);
    if !(1..=MAX_LISTED).contains(&limit) {
        return Err(RpcError::invalid_params(format!("limit: expected 1 to {MAX_LISTED}")));
    }
    let height = |Text(signature)| chain.landed(&signature).map_or(0, |landed| landed.block.height);
    let heights = page.until.map_or(0, height) + 1..page.before.map_or(u64::MAX, height);
    let listed =
        chain.history.iter().rev().filter(|landed| {
            heights.contains(&landed.block.height) && landed.keys.contains(&address)
        });
    Ok(listed.take(limit).map(Landed::listing).collect())
}
