//! What the gate relies on: bytes are read back as just the calls that they make.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::{SolError, sol};
use lockgate_core::{
    Amount,
    enforcement::{ASSERTIONS, Assertions},
    submission::EvmCall,
};
use proptest::prelude::*;

use super::{assertions, delegate::Interface, safe};

type Wrap = fn(&[EvmCall]) -> alloy_primitives::Bytes;
type Unwrap = fn(&[u8]) -> Option<Vec<EvmCall>>;

const FORMS: [(Wrap, Unwrap); 4] = [
    (|calls| Interface::Erc7821.wrap(calls), Interface::unwrap),
    (|calls| Interface::ExecuteBatch.wrap(calls), Interface::unwrap),
    (safe::multi_send, safe::calls_in),
    (safe::by_module, safe::module_calls_in),
];

#[test]
fn the_assertion_contract_is_created_at_the_address_that_batches_call() {
    assert_eq!(
        assertions::DEPLOYER.create2_from_code(B256::ZERO, assertions::creation_code()),
        ASSERTIONS
    );
}

#[test]
fn its_refusal_is_found_inside_an_accounts_own_error() {
    sol!(error ExecuteError(uint256 index, bytes error););
    let bare = Assertions::OutOfBounds { asset: Address::repeat_byte(0x11) }.abi_encode();
    let wrapped = ExecuteError { index: U256::ONE, error: bare.clone().into() }.abi_encode();
    for output in [bare, wrapped] {
        assert!(assertions::refusal_in(&output).unwrap().contains("0x1111"));
    }
}

fn call() -> impl Strategy<Value = EvmCall> {
    let call = |(to, value, data): ([u8; 20], u128, Vec<u8>)| EvmCall {
        to: Address::from(to).into(),
        value: Amount(U256::from(value)),
        data: data.into(),
    };
    (any::<[u8; 20]>(), any::<u128>(), prop::collection::vec(any::<u8>(), 0..70)).prop_map(call)
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn other_bytes_never_read_as_the_same_calls(
        calls in prop::collection::vec(call(), 0..4), form in 0..FORMS.len(), at: prop::sample::Index, byte: u8,
    ) {
        let (wrap, unwrap) = FORMS[form];
        let bytes = wrap(&calls).to_vec();
        let mut changed = bytes.clone();
        *at.get_mut(&mut changed) = byte;
        prop_assert_eq!(unwrap(&changed).as_ref() == Some(&calls), changed == bytes);
        prop_assert_eq!(unwrap(&[&bytes[..], &[byte]].concat()), None);
        prop_assert_eq!(unwrap(&bytes), Some(calls));
        prop_assert!(assertions::refusal_in(&changed[..at.index(changed.len())]).is_none());
    }
}
