//! Contract calls, written as a signature and arguments.

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, Bytes, U256, keccak256};
use serde_json::{Value, json};

/// `call!(token, "approve(address,uint256)", spender, 5)`. Arguments are anything that prints as
/// Solidity would read it: `"[1,2]"` for an array, `"(1,true)"` for a tuple.
macro_rules! call {
    ($to:expr, $signature:expr $(, $argument:expr)* $(,)?) => {
        $crate::harness::Call::new($to, $signature, &[$($argument.to_string()),*])
    };
}
pub(crate) use call;

/// `abi_encode!("(address,uint256)", owner, 5)`, as for a constructor.
macro_rules! abi_encode {
    ($types:expr $(, $argument:expr)* $(,)?) => {
        $crate::harness::abi::encode($types, &[$($argument.to_string()),*])
    };
}
pub(crate) use abi_encode;

pub fn encode(types: &str, arguments: &[String]) -> Vec<u8> {
    if types == "()" {
        return Vec::new();
    }
    let values =
        DynSolType::parse(types).unwrap().coerce_str(&format!("({})", arguments.join(",")));
    values.unwrap_or_else(|error| panic!("{types}: {error}")).abi_encode_params()
}

#[derive(Clone, Debug)]
pub struct Call {
    pub to: Address,
    pub data: Bytes,
    pub value: U256,
}

impl Call {
    pub fn new(to: Address, signature: &str, arguments: &[String]) -> Self {
        let types = &signature[signature.find('(').unwrap()..];
        let data = [&keccak256(signature)[..4], &encode(types, arguments)].concat();
        Self { to, data: data.into(), value: U256::ZERO }
    }

    pub fn payment(to: Address, value: U256) -> Self {
        Self { to, data: Bytes::new(), value }
    }

    pub fn paying(self, value: U256) -> Self {
        Self { value, ..self }
    }

    /// This call as an entry of a stage request's `actions`.
    pub fn action(&self) -> Value {
        json!({ "to": self.to, "data": self.data, "value": self.value.to_string() })
    }
}

/// The body of a `stage` or `build` request.
pub fn batch(calls: &[Call]) -> Value {
    json!({ "actions": calls.iter().map(Call::action).collect::<Vec<_>>() })
}

/// Whole coins or tokens of 18 decimals, in base units.
pub fn ether(amount: u64) -> U256 {
    U256::from(amount) * U256::from(10u64.pow(18))
}

/// An address with no code, key or history.
pub fn fresh_address() -> Address {
    Address::from(rand::random::<[u8; 20]>())
}
