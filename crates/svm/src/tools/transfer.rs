//! `svm_transfer` and `svm_transfers`: SOL or tokens in one transaction, with amounts as people say them.

use lockgate_core::{
    Address, Asset, Code, Error, Quantity, Result,
    arguments::renamed,
    evidence::TokenLabel,
    reference::Reference,
    svm::{Assembly, Base64, SvmAccount, SvmInstruction},
    tools::{Figure, ToolOutput},
};
use serde::Deserialize;
use serde_json::{Value, json};
use solana_account::Account;
use solana_address::Address as Key;
use solana_instruction::{AccountMeta, Instruction};
use spl_token_2022_interface::instruction::transfer_checked;
use utoipa::ToSchema;

use super::{Scope, not_a_mint, pubkey};
use crate::{
    accounts::{self, Accounts},
    address,
    assemble::{Compute, Draft},
    cluster::Network,
    evidence::{SYSTEM, label, native_label, tokens},
    key, wire,
};

const CREATE_IDEMPOTENT: u8 = 1;
const MEMO_PROGRAM: Key = Key::from_str_const("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
const MEMO_BYTES: usize = 256;
/// More than this never fit, so no more are looked at.
const MOST_TRANSFERS: usize = 24;
/// The runtime allows 64 instructions, inner ones included, and two set the compute budget.
const MOST_CALLS: usize = 62;
/// Opening a token account takes so many, and two more if it has lamports already.
const CALLS_TO_OPEN: usize = 5;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    /// The recipient's wallet, not a token account.
    to: Address,
    /// In whole tokens, as a string such as "1.5". Not in lamports or base units.
    amount: Quantity,
    /// A token's mint. Leave it out, or give `native`, for SOL.
    mint: Option<Asset>,
    /// A note of up to 256 bytes for the recipient. It is public, on the chain.
    memo: Option<String>,
    /// Your own name for this payment, such as an invoice's number. No name is paid twice.
    reference: Option<Reference>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfers {
    /// Each to another recipient. About 20 of SOL fit, and fewer of a token or with memos.
    transfers: Vec<Transfer>,
}

/// One transfer, as instructions.
struct Payment<'a> {
    asked: &'a Transfer,
    label: TokenLabel,
    amount: u64,
    creation: Option<SvmInstruction>,
    /// What the creation calls in turn.
    inner_calls: usize,
    transfer: SvmInstruction,
}

/// The wallet, and all that its transfers need to know of the chain.
struct Payer<'a> {
    network: &'a Network,
    from: Key,
    found: Accounts,
}

pub async fn one(scope: &Scope<'_>, asked: Transfer) -> Result<ToolOutput> {
    let payer = Payer::read(scope, std::slice::from_ref(&asked)).await?;
    let payment = payer.payment(&asked)?;
    Ok(ToolOutput { value: payment.value(), step: Some(payer.step(&[payment])) })
}

pub async fn several(scope: &Scope<'_>, Transfers { transfers }: Transfers) -> Result<ToolOutput> {
    if transfers.is_empty() {
        return Err(Error::invalid("transfers", "is empty; give at least one"));
    }
    let candidates = transfers.get(..MOST_TRANSFERS).unwrap_or(&transfers);
    let payer = Payer::read(scope, candidates).await?;
    let mut payments = vec![];
    for (index, asked) in candidates.iter().enumerate() {
        let place = format!("transfers[{index}].");
        // Evidence is net, so it could not tell two payments to one recipient apart.
        if payments.iter().any(|earlier: &Payment| earlier.asked.to == asked.to) {
            let cause = format!("{} is paid twice; put the second in another Build", asked.to);
            return Err(Error::invalid(format!("{place}to"), cause));
        }
        payments.push(payer.payment(asked).map_err(|error| renamed(error, &[("", &place)]))?);
    }
    let fit = (1..=payments.len()).take_while(|count| payer.fits(&payments[..*count])).count();
    if fit < transfers.len() {
        let cause = format!(
            "holds {}, and only the first {fit} fit in one transaction; put the rest in another Build",
            transfers.len()
        );
        let details = json!({ "field": "transfers", "fit": fit });
        return Err(Code::TooLarge.at("transfers", cause).with_details(details));
    }
    let value = json!({ "transfers": Vec::from_iter(payments.iter().map(Payment::value)) });
    Ok(ToolOutput { value, step: Some(payer.step(&payments)) })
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

impl Transfer {
    fn asset(&self) -> Asset {
        self.mint.unwrap_or(Asset::Native)
    }

    /// The recipient and the mint, of a token transfer whose addresses are Solana's.
    fn token_keys(&self) -> Option<(Key, Key)> {
        let Asset::Token(mint) = self.asset() else { return None };
        Some((pubkey("to", self.to).ok()?, pubkey("mint", mint).ok()?))
    }

    fn memo(&self) -> Option<&str> {
        self.memo.as_deref().filter(|memo| !memo.is_empty())
    }

    fn base_units(&self, label: &TokenLabel) -> Result<u64> {
        let amount = label.to_send(&self.amount).and_then(|amount| {
            amount.0.try_into().map_err(|_| "does not fit in 64 bits of base units".to_owned())
        });
        amount.map_err(|cause| Error::invalid("amount", cause))
    }
}

impl Payment<'_> {
    /// A token account that requires a memo looks for it just before the transfer.
    fn instructions(&self) -> impl Iterator<Item = SvmInstruction> {
        let memo = self.asked.memo().map(|memo| SvmInstruction {
            program_id: address(MEMO_PROGRAM),
            accounts: vec![],
            data_base64: Base64(memo.into()),
        });
        self.creation.clone().into_iter().chain(memo).chain([self.transfer.clone()])
    }

    fn description(&self) -> String {
        let amount = self.label.show(self.amount.into(), self.asked.asset());
        let memo = self.asked.memo().map(|memo| format!(" with the memo \"{memo}\""));
        format!("Send {amount} to {}{}", self.asked.to, memo.unwrap_or_default())
    }

    fn value(&self) -> Value {
        let mut value = json!(Figure::new(self.amount.into(), self.label.clone()));
        value["creates_token_account"] = self.creation.is_some().into();
        value
    }
}

impl<'a> Payer<'a> {
    /// Two reads, however many transfers: a token account's address depends on its mint's program.
    async fn read(scope: &'a Scope<'_>, transfers: &[Transfer]) -> Result<Self> {
        let from = pubkey("wallet", scope.context.wallet.clone()?)?;
        let network = scope.network()?;
        let of_tokens = Vec::from_iter(transfers.iter().filter_map(Transfer::token_keys));
        let mut keys = Vec::from_iter(transfers.iter().flat_map(|one| pubkey("to", one.to)));
        keys.extend(of_tokens.iter().flat_map(|(_, mint)| label::sources(*mint)));
        keys.sort_unstable();
        keys.dedup();
        let mut payer = Self { network, from, found: accounts::fetch(network, &keys).await? };
        let destinations = of_tokens
            .into_iter()
            .filter_map(|(to, mint)| Some(token_account(to, mint, payer.account(mint)?.owner)));
        let destinations = Vec::from_iter(destinations);
        payer.found.extend(accounts::fetch(network, &destinations).await?);
        Ok(payer)
    }

    fn account(&self, key: Key) -> Option<&Account> {
        self.found.get(&key)?.as_ref()
    }

    fn payment<'t>(&self, asked: &'t Transfer) -> Result<Payment<'t>> {
        let to = pubkey("to", asked.to)?;
        if let Some(recipient) = self.account(to) {
            check_recipient(recipient)
                .map_err(|cause| Error::invalid("to", format!("{to} {cause}")))?;
        }
        if let Some(bytes) = asked.memo().map(str::len).filter(|bytes| *bytes > MEMO_BYTES) {
            let cause = format!("is {bytes} bytes long; the limit is {MEMO_BYTES}");
            return Err(Error::invalid("memo", cause));
        }
        if let Asset::Token(mint) = asked.asset() {
            return self.in_token(asked, pubkey("mint", mint)?);
        }
        let label = native_label();
        let amount = asked.base_units(&label)?;
        let transfer = wire::transfer(self.from, to, amount);
        Ok(Payment { asked, label, amount, creation: None, inner_calls: 0, transfer })
    }

    /// Whether the wallet has the tokens is for simulation to say: an earlier step may bring them.
    fn in_token<'t>(&self, asked: &'t Transfer, mint: Key) -> Result<Payment<'t>> {
        let (program, state) = (self.account(mint))
            .and_then(|account| Some((account.owner, tokens::mint(account)?)))
            .ok_or_else(|| not_a_mint(mint, self.network))?;
        if tokens::hook(&state).is_some() {
            let cause = "has a transfer hook, which needs accounts that only its program knows";
            return Err(Error::invalid(
                "mint",
                format!("{mint} {cause}; use svm_stage_ix with base units"),
            ));
        }
        let (to, label) = (key(asked.to), label::among(&self.found, mint));
        let amount = asked.base_units(&label)?;

        let [source, destination] =
            [self.from, to].map(|owner| token_account(owner, mint, program));
        let existing = self.account(destination);
        let (creation, inner_calls) = match existing.and_then(tokens::holding) {
            Some(held) if held.base.owner == to => (None, 0),
            Some(held) => {
                let cause = format!(
                    "its token account {destination} has been handed to {}, who would get the tokens",
                    held.base.owner
                );
                return Err(Error::invalid("to", cause));
            }
            None => {
                let written =
                    [AccountMeta::new(self.from, true), AccountMeta::new(destination, false)];
                let read =
                    [to, mint, SYSTEM, program].map(|key| AccountMeta::new_readonly(key, false));
                let creation = Instruction {
                    program_id: tokens::ASSOCIATED,
                    accounts: written.into_iter().chain(read).collect(),
                    data: vec![CREATE_IDEMPOTENT],
                };
                let calls = CALLS_TO_OPEN + 2 * usize::from(existing.is_some());
                (Some(on_the_wire(creation)), calls - 1)
            }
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
        Ok(Payment { asked, label, amount, creation, inner_calls, transfer: on_the_wire(transfer) })
    }

    /// With room left for a priority fee.
    fn fits(&self, payments: &[Payment]) -> bool {
        let instructions = Vec::from_iter(payments.iter().flat_map(Payment::instructions));
        let calls = instructions.len() + payments.iter().map(|one| one.inner_calls).sum::<usize>();
        let assembly = Assembly { priority_microlamports: Some(1.into()), ..Assembly::plain() };
        let (payer, cluster) = (address(self.from), self.network.cluster);
        let draft = Draft::Instructions { payer, cluster, instructions, assembly, floors: vec![] };
        calls <= MOST_CALLS && draft.assemble(Compute::Sizing, &Accounts::new()).is_ok()
    }

    fn step(&self, payments: &[Payment]) -> Value {
        let description = match payments {
            [only] => only.description(),
            _ => format!("Pay {} recipients", payments.len()),
        };
        let instructions = payments.iter().flat_map(|payment| {
            payment.instructions().map(|instruction| {
                let mut entry = json!(instruction);
                entry["description"] = payment.description().into();
                entry
            })
        });
        let batch = json!({
            "instructions": Vec::from_iter(instructions),
            "description": description,
            "kind": "transfer",
        });
        let cluster = self.network.cluster;
        let mut step =
            json!({ "kind": "instructions", "cluster": cluster, "instructions": [batch] });
        let references = Vec::from_iter(payments.iter().filter_map(|Payment { asked, .. }| {
            Some(json!({ "reference": asked.reference.as_ref()?, "to": asked.to }))
        }));
        if !references.is_empty() {
            step["references"] = references.into();
        }
        step
    }
}

/// The account in which `owner` is paid in a token, and from which it pays. All three must be Solana addresses.
pub fn associated_account(owner: Address, mint: Address, program: Address) -> Address {
    address(token_account(key(owner), key(mint), key(program)))
}

fn token_account(owner: Key, mint: Key, program: Key) -> Key {
    let seeds = [owner.as_ref(), program.as_ref(), mint.as_ref()];
    Key::find_program_address(&seeds, &tokens::ASSOCIATED).0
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
