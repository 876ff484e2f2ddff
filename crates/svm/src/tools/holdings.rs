//! `svm_get_token_holdings`: an owner's token accounts.

use std::collections::BTreeSet;

use lockgate_core::{Address, Error, Result, arguments::Flag, tools::Figure};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::{Value, json};
use solana_address::Address as Key;
use utoipa::ToSchema;

use super::{Scope, not_a_mint, pubkey};
use crate::{
    accounts::{self, Accounts, NodeAccount},
    address,
    cluster::{InContext, Network},
    evidence::{
        label,
        tokens::{self, Holding, PROGRAMS},
    },
    key, limits,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Holdings {
    /// By default the wallet.
    owner: Option<Address>,
    /// Only the accounts of this mint.
    mint: Option<Address>,
    /// Only the accounts of this token program.
    program_id: Option<Address>,
    /// True by default. It counts only when neither `mint` nor `program_id` is given.
    include_token_2022: Option<Flag>,
}

#[derive(Deserialize)]
struct Listed {
    pubkey: Address,
    account: NodeAccount,
}

pub async fn list(scope: &Scope<'_>, asked: Holdings) -> Result<Value> {
    let owner = scope.or_wallet("owner", asked.owner)?;
    let network = scope.network()?;
    let programs = asked.programs()?;
    let filters = match asked.mint {
        Some(mint) => vec![mint_filter(network, pubkey("mint", mint)?).await?],
        None => programs.iter().map(|program| json!({ "programId": address(*program) })).collect(),
    };
    let options = json!({ "encoding": "base64", "commitment": "confirmed" });
    let call =
        |filter| Call::new("getTokenAccountsByOwner", json!([address(owner), filter, options]));
    let mut found = vec![];
    for reply in network.rpc.batch(&Vec::from_iter(filters.into_iter().map(call))).await? {
        found.extend(reply.read::<InContext<Vec<Listed>>>()?.value.into_iter().filter_map(
            |listed| {
                let account =
                    listed.account.into_account().filter(|it| programs.contains(&it.owner))?;
                Some((key(listed.pubkey), account.owner, tokens::holding(&account)?))
            },
        ));
    }
    // Anyone can open empty accounts for an owner, so those are the first to be left out.
    found.sort_by_key(|(key, _, held)| (held.base.amount == 0, held.base.mint, *key));
    let total = found.len();
    found.truncate(limits::HOLDINGS);

    let mints: BTreeSet<_> = found.iter().map(|(.., held)| held.base.mint).collect();
    let labelling = mints.into_iter().flat_map(label::sources);
    let others = accounts::fetch(network, &Vec::from_iter(labelling)).await?;
    let entries = found.iter().map(|(key, program, held)| entry(*key, *program, held, &others));
    Ok(json!({
        "cluster": network.cluster,
        "owner": address(owner),
        "holdings": Vec::from_iter(entries),
        "total": total,
        "truncated": total > found.len(),
    }))
}

impl Holdings {
    fn programs(&self) -> Result<Vec<Key>> {
        let [token, token_2022] = PROGRAMS;
        match self.program_id.map(|program| pubkey("program_id", program)).transpose()? {
            Some(program) if PROGRAMS.contains(&program) => Ok(vec![program]),
            Some(_) => {
                Err(Error::invalid("program_id", format!("must be {token} or {token_2022}")))
            }
            None if self.mint.is_none() && self.include_token_2022 == Some(Flag(false)) => {
                Ok(vec![token])
            }
            None => Ok(PROGRAMS.to_vec()),
        }
    }
}

/// A node answers a wrong mint with an error, which would pass for an outage.
async fn mint_filter(network: &Network, mint: Key) -> Result<Value> {
    match label::among(&accounts::fetch(network, &[mint]).await?, mint).decimals {
        Some(_) => Ok(json!({ "mint": address(mint) })),
        None => Err(not_a_mint(mint, network)),
    }
}

/// `others` holds the mint and its metadata.
pub fn entry(account: Key, program: Key, held: &Holding, others: &Accounts) -> Value {
    let state = &held.base;
    json!({
        "account": address(account),
        "program_id": address(program),
        "mint": address(state.mint),
        "owner": address(state.owner),
        "balance": Figure::new(state.amount.into(), label::among(others, state.mint)),
        "frozen": state.is_frozen(),
        "delegate": Option::from(state.delegate).map(address),
    })
}
