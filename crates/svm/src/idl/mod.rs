//! Makes an instruction's data and accounts from its program's Anchor IDL.
//!
//! An IDL is trusted no more than a caller: what it yields is staged and simulated like any other instruction.

mod accounts;
mod borsh;
mod excerpt;
mod limits;
mod names;
mod published;
mod schema;
mod source;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use lockgate_core::{
    Error, Result, json,
    svm::{Base64, SvmAccount, SvmInstruction},
    text,
};
use serde::Deserialize;
use serde_json::Value;
use solana_address::Address as Key;
use utoipa::ToSchema;

pub use schema::Idl;
use schema::Instruction;
pub use source::Library;

use crate::address;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SvmEncode)]
pub struct Encode {
    /// Its name in the IDL, in snake or camel case.
    instruction: String,
    /// An object by name or a list in order, as JSON or JSON text.
    args: Option<Value>,
    /// The addresses that do not follow from the IDL, by name, as JSON or JSON text.
    account_pubkeys: Option<Value>,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    idl: &'a Idl,
    instruction: &'a Instruction,
    args: &'a Value,
    program: Key,
    wallet: Key,
}

impl Encode {
    /// `listed` are the accounts given beside `encode`: further ones after `account_pubkeys`, or without it, all.
    pub fn encode(
        &self,
        field: &str,
        idl: &Idl,
        program: Key,
        wallet: Key,
        listed: Vec<SvmAccount>,
    ) -> Result<SvmInstruction> {
        let invalid = |cause| Error::invalid(format!("{field}.instruction"), cause);
        let known = idl.instructions.iter().map(|instruction| instruction.name.as_str());
        let instruction =
            &idl.instructions[names::position(&self.instruction, known).map_err(invalid)?];
        if instruction.discriminant.is_some() {
            return Err(invalid(
                "its IDL is Shank's, which is not supported; give data_base64".into(),
            ));
        }
        let (args_field, keys_field) =
            (format!("{field}.args"), format!("{field}.account_pubkeys"));
        let args = document(&args_field, self.args.as_ref())?;
        let keys = document(&keys_field, self.account_pubkeys.as_ref())?;

        let mut data = borsh::Writer::new(idl, instruction.discriminator());
        data.fields(&args_field, &instruction.args, &args)?;
        let accounts = if keys.is_null() && !listed.is_empty() {
            listed
        } else {
            let call = Call { idl, instruction, args: &args, program, wallet };
            [accounts::resolve(&call, &keys_field, &keys)?, listed].concat()
        };
        Ok(SvmInstruction {
            program_id: address(program),
            accounts,
            data_base64: Base64(data.bytes),
        })
    }
}

/// JSON, or text that holds it. Models send an empty string for what they leave out.
fn document<'a>(field: &str, given: Option<&'a Value>) -> Result<Cow<'a, Value>> {
    match given {
        Some(Value::String(text)) if text.trim().is_empty() => Ok(Cow::Owned(Value::Null)),
        Some(Value::String(text)) => json::parse(text.as_bytes())
            .map(Cow::Owned)
            .map_err(|error| error.code.at(field, error.message.trim_start_matches("body: "))),
        given => Ok(Cow::Borrowed(given.unwrap_or(&Value::Null))),
    }
}

fn pubkey(field: &str, value: &Value) -> Result<Key> {
    value.as_str().and_then(|typed| typed.trim().parse().ok()).ok_or_else(|| {
        let typed = text::inert(&value.to_string(), 96);
        Error::invalid(field, format!("{typed} is not an address: expected 32 bytes in base58"))
    })
}
