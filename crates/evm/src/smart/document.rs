//! User operations and a Safe's transactions as the typed data that is signed.

use alloy_primitives::Bytes;
use lockgate_core::{
    Code, Error, Result,
    submission::{Authorization, Document, Submission},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub trait Typed: Serialize + DeserializeOwned {
    const NAME: &str;
    /// As EIP-712 spells them.
    const MEMBERS: &str;
    const DOMAIN_MEMBERS: &str;

    fn typed_data(&self, domain: Value) -> Value {
        let listed = |members: &str| -> Value {
            let members = members.split(',').filter_map(|member| member.split_once(' '));
            members.map(|(kind, name)| json!({ "name": name, "type": kind })).collect()
        };
        let types = json!({ "EIP712Domain": listed(Self::DOMAIN_MEMBERS), Self::NAME: listed(Self::MEMBERS) });
        json!({ "types": types, "primaryType": Self::NAME, "domain": domain, "message": self })
    }

    fn submission(&self, domain: Value, authorization: Option<Authorization>) -> Submission {
        let document =
            Document { typed_data: self.typed_data(domain), authorization, signatures: vec![] };
        Submission { bytes: document.bytes(), last_valid_block_height: None }
    }

    /// Only what [`Self::submission`] can make, signed or not. The caller checks the domain.
    fn read(bytes: &[u8]) -> Result<(Self, Document)> {
        let document = Document::read(bytes).ok_or_else(unreadable)?;
        let message =
            Self::deserialize(&document.typed_data["message"]).map_err(|_| unreadable())?;
        let is_same =
            message.typed_data(document.typed_data["domain"].clone()) == document.typed_data;
        is_same.then_some((message, document)).ok_or_else(unreadable)
    }
}

pub fn unreadable() -> Error {
    Code::Internal.because("it is no operation or proposal of ours")
}

pub fn signature(document: &Document, index: usize) -> Result<&Bytes> {
    document.signatures.get(index).ok_or_else(unreadable)
}
