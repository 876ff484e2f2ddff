//! `svm_transfer`: SOL or a token, with the amount as people say it.

use lockgate_core::{
    Address, Asset, Code, Error, Quantity, Result,
    evidence::TokenLabel,
    svm::{Base64, SvmAccount, SvmInstruction},
    tools::{Figure, ToolOutput},
};
use serde::Deserialize;
use serde_json::json;
use solana_account::Account;
use solana_address::Address as Key;
use solana_instruction::{AccountMeta, Instruction};
use spl_token_2022_interface::instruction::transfer_checked;
use utoipa::ToSchema;

use super::{Scope, not_a_mint, pubkey};
use crate::{
    accounts, address,
    cluster::Network,
    evidence::{SYSTEM, label, native_label, tokens},
    wire,
};

const CREATE_IDEMPOTENT: u8 = 1;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    /// The recipient's wallet, not a token account.
    to: Address,
    /// In whole tokens, as a string such as "1.5". Not in lamports or base units.
    amount: Quantity,
    /// A token's mint, never its symbol. Leave it out, or give `native`, for SOL.
    mint: Option<Asset>,
}

struct Payment<'a> {
    network: &'a Network,
    from: Key,
    to: Key,
    quantity: &'a Quantity,
}

/// How a payment is made.
struct Draft {
    label: TokenLabel,
    amount: u64,
    creation: Option<SvmInstruction>,
    transfer: SvmInstruction,
}

pub async fn transfer(scope: &Scope<'_>, asked: Transfer) -> Result<ToolOutput> {
    let (to, asset) = (pubkey("to", asked.to)?, asked.mint.unwrap_or(Asset::Native));
    let from = pubkey("wallet", scope.context.wallet.clone()?)?;
    let network = scope.network()?;
    if let Some(Some(recipient)) = accounts::fetch(network, &[to]).await?.get(&to) {
        check_recipient(recipient)
            .map_err(|cause| Error::invalid("to", format!("{to} {cause}")))?;
    }
    let payment = Payment { network, from, to, quantity: &asked.amount };
    let Draft { label, amount, creation, transfer } = match asset {
        Asset::Native => payment.in_sol()?,
        Asset::Token(mint) => payment.in_token(pubkey("mint", mint)?).await?,
    };
    let description = format!("Send {} to {to}", label.show(amount.into(), asset));
    let mut value = json!(Figure::new(amount.into(), label));
    value["creates_token_account"] = creation.is_some().into();
    let batch = json!({
        "instructions": Vec::from_iter(creation.into_iter().chain([transfer])),
        "description": description,
        "kind": "transfer",
    });
    let step =
        json!({ "kind": "instructions", "cluster": network.cluster, "instructions": [batch] });
    Ok(ToolOutput { value, step: Some(step) })
}

fn check_recipient(account: &Account) -> Result<(), String> {
    let lost = "what is sent to it would be lost; give the recipient's wallet";
    match tokens::holding(account) {
        Some(held) => Err(format!(
            "is a token account, not a wallet; to pay its owner, give {}",
            held.base.owner
        )),
        None if tokens::mint(account).is_some() => Err(format!("is a token's mint, and {lost}")),
        None if account.executable => Err(format!("is a program, and {lost}")),
        None => Ok(()),
    }
}

impl Payment<'_> {
    fn amount(&self, label: &TokenLabel) -> Result<u64> {
        let amount = label.to_send(self.quantity).and_then(|amount| {
            amount.0.try_into().map_err(|_| "does not fit in 64 bits of base units".to_owned())
        });
        amount.map_err(|cause| Error::invalid("amount", cause))
    }

    fn in_sol(&self) -> Result<Draft> {
        let label = native_label();
        let amount = self.amount(&label)?;
        let transfer = wire::transfer(self.from, self.to, amount);
        Ok(Draft { label, amount, creation: None, transfer })
    }

    /// Whether the wallet has the tokens is for simulation to say: an earlier step may bring them.
    async fn in_token(&self, mint: Key) -> Result<Draft> {
        let found = accounts::fetch(self.network, &label::sources(mint)).await?;
        let account = found.get(&mint).and_then(Option::as_ref);
        let (program, state) = account
            .and_then(|account| Some((account.owner, tokens::mint(account)?)))
            .ok_or_else(|| not_a_mint(mint, self.network))?;
        if tokens::hook(&state).is_some() {
            let cause = "has a transfer hook, which needs accounts that only its program knows";
            return Err(Error::invalid(
                "mint",
                format!("{mint} {cause}; use svm_stage_ix with base units"),
            ));
        }
        let label = label::among(&found, mint);
        let amount = self.amount(&label)?;

        let [source, destination] = [self.from, self.to].map(|owner| {
            let seeds = [owner.as_ref(), program.as_ref(), mint.as_ref()];
            Key::find_program_address(&seeds, &tokens::ASSOCIATED).0
        });
        let existing = accounts::fetch(self.network, &[destination]).await?.remove(&destination);
        let creation = match existing.flatten().as_ref().and_then(tokens::holding) {
            Some(held) if held.base.owner == self.to => None,
            Some(held) => {
                let cause = format!(
                    "its token account {destination} has been handed to {}, who would get the tokens",
                    held.base.owner
                );
                return Err(Error::invalid("to", cause));
            }
            None => Some(on_the_wire(self.creation(destination, mint, program))),
        };
        let decimals = state.base.decimals;
        let transfer = transfer_checked(
            &program,
            &source,
            &mint,
            &destination,
            &self.from,
            &[],
            amount,
            decimals,
        )
        .map_err(|_| Code::Internal.because("a mint belongs to no token program"))?;
        Ok(Draft { label, amount, creation, transfer: on_the_wire(transfer) })
    }

    fn creation(&self, account: Key, mint: Key, program: Key) -> Instruction {
        let written = [AccountMeta::new(self.from, true), AccountMeta::new(account, false)];
        let read =
            [self.to, mint, SYSTEM, program].map(|key| AccountMeta::new_readonly(key, false));
        Instruction {
            program_id: tokens::ASSOCIATED,
            accounts: written.into_iter().chain(read).collect(),
            data: vec![CREATE_IDEMPOTENT],
        }
    }
}

fn on_the_wire(instruction: Instruction) -> SvmInstruction {
    let account = |meta: AccountMeta| SvmAccount {
        pubkey: address(meta.pubkey),
        is_signer: meta.is_signer,
        is_writable: meta.is_writable,
    };
    SvmInstruction {
        program_id: address(instruction.program_id),
        accounts: instruction.accounts.into_iter().map(account).collect(),
        data_base64: Base64(instruction.data),
    }
}
