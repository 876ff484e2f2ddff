//! EIP-712 typed data. Whatever a wallet could hash in one way and a reviewer read in another is refused.

use alloy_primitives::{Address, B256, U256, keccak256};
use lockgate_core::{Code, Error, Result, evidence::DecodedCall, json, limits::SAFE_INTEGER, text};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    limits,
    node::{Node, Reader},
    schema::{self, Declarations, Declared, Kind, Schema},
};

const DOMAIN: &str = "EIP712Domain";
const DOMAIN_MEMBERS: [(&str, &str); 5] = [
    ("name", "string"),
    ("version", "string"),
    ("chainId", "uint256"),
    ("verifyingContract", "address"),
    ("salt", "bytes32"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    types: Declarations,
    primary_type: String,
    domain: Map<String, Value>,
    message: Value,
}

#[derive(Debug)]
pub struct TypedData {
    /// Only those that are hashed.
    types: Declarations,
    domain: Node,
    pub schema: Schema,
    pub primary_type: String,
    pub encode_type: String,
    pub message: Node,
}

impl TypedData {
    /// `value` is the object, or its JSON text as `eth_signTypedData_v4` takes it.
    pub fn read(field: &str, value: &Value) -> Result<Self> {
        let parsed = value.as_str().map(|text| json::parse(text.as_bytes())).transpose();
        let parsed = parsed.map_err(|error| error.code.at(field, error.message))?;
        let value = parsed.as_ref().unwrap_or(value);
        if !value.is_object() {
            return Err(Error::invalid(field, "must be {types, primaryType, domain, message}"));
        }
        check_size(field, value)?;
        let Written { mut types, primary_type, mut domain, message } = json::read_at(field, value)?;
        let at = |part| format!("{field}.{part}");

        domain.retain(|_, value| !value.is_null());
        let declared = types.entry(DOMAIN.to_owned()).or_insert_with(|| inferred(&domain));
        check_domain_type(&at("types.EIP712Domain"), declared)?;
        let schema = schema::read(&at("types"), &types)?;
        let Some(primary) = schema.get(&primary_type).filter(|_| primary_type != DOMAIN) else {
            let cause = format!("{} is not a message type in types", text::quoted(&primary_type));
            return Err(Error::invalid(at("primaryType"), cause));
        };
        types.retain(|name, _| name == DOMAIN || primary.uses.contains(name));

        let mut reader = Reader::new(&schema);
        let domain = reader.read(&at("domain"), &Kind::Struct(DOMAIN.into()), &domain.into(), 0)?;
        let message =
            reader.read(&at("message"), &Kind::Struct(primary_type.clone()), &message, 0)?;
        let encode_type = primary.encode_type.clone();
        let typed = Self { types, domain, schema, primary_type, encode_type, message };
        // The Build holds this form, and it is read again at every later stage.
        check_size(field, &typed.json())?;
        Ok(typed)
    }

    pub fn hash(&self) -> B256 {
        keccak256([&[0x19, 0x01][..], &self.domain.word()[..], &self.message.word()[..]].concat())
    }

    pub fn chain_id(&self) -> Option<U256> {
        self.domain.uint("chainId")
    }

    pub fn verifying_contract(&self) -> Option<Address> {
        self.domain.address("verifyingContract")
    }

    /// The account that it names, if its type calls it a sign-in. Those have no standard form.
    pub fn signs_in_as(&self) -> Option<Address> {
        let name = self.primary_type.to_ascii_lowercase().replace('_', "");
        ["signin", "login", "auth"].iter().find(|word| name.ends_with(*word))?;
        ["address", "account", "wallet", "user"]
            .iter()
            .find_map(|member| self.message.address(member))
    }

    /// What the wallet is given.
    pub fn json(&self) -> Value {
        let mut domain = self.domain.json();
        // Wallets compare it with their own chain id, as a number.
        if let Some(id) = self.chain_id().filter(|id| *id < U256::from(SAFE_INTEGER)) {
            domain["chainId"] = id.to::<u64>().into();
        }
        json!({
            "types": self.types,
            "primaryType": self.primary_type,
            "domain": domain,
            "message": self.message.json(),
        })
    }

    pub fn call(&self) -> DecodedCall {
        let args = [self.domain.arguments("domain"), self.message.arguments("message")].concat();
        DecodedCall { signature: self.encode_type.clone(), args }
    }
}

fn check_size(field: &str, value: &Value) -> Result<()> {
    let (size, limit) = (value.to_string().len(), limits::TYPED_DATA_BYTES);
    if size > limit {
        return Err(Code::TooLarge.at(field, format!("is {size} bytes long; the limit is {limit}")));
    }
    Ok(())
}

fn inferred(domain: &Map<String, Value>) -> Vec<Declared> {
    let present = DOMAIN_MEMBERS.iter().filter(|(name, _)| domain.contains_key(*name));
    present.map(|&(name, kind)| Declared { name: name.into(), kind: kind.into() }).collect()
}

/// A chain id or a contract under another type would escape the checks on it.
fn check_domain_type(field: &str, declared: &[Declared]) -> Result<()> {
    let is_standard = |member: &Declared| DOMAIN_MEMBERS.contains(&(&member.name, &member.kind));
    let Some(odd) = declared.iter().find(|member| !is_standard(member)) else { return Ok(()) };
    let odd = text::quoted(&format!("{} {}", odd.kind, odd.name));
    let standard = DOMAIN_MEMBERS.map(|(name, kind)| format!("{kind} {name}")).join(", ");
    Err(Error::invalid(field, format!("{odd} is not one of a domain's members: {standard}")))
}
