//! A plain transaction as bytes: a call, with a nonce and fees around it.

use alloy_consensus::{
    SignableTransaction, Transaction, TxEip1559, TxEip7702, TxEnvelope, TxLegacy, TypedTransaction,
};
use alloy_eips::{
    Decodable2718,
    eip7702::{Authorization, SignedAuthorization},
};
use alloy_primitives::{Address, U256};
use lockgate_core::{
    Amount,
    build::EvmTransaction,
    evidence::Carrier,
    submission::{Decoded, DecodedBatch, EvmCall, Place, Signed},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Envelope {
    pub nonce: u64,
    /// For each unit of gas. Without a tip, this is a legacy gas price.
    pub max_fee: U256,
    pub tip: Option<U256>,
}

impl Envelope {
    pub(crate) fn of(signed: &Signed) -> Option<Self> {
        let sent = TxEnvelope::decode_2718_exact(&signed.bytes.0).ok()?;
        let tip = sent.max_priority_fee_per_gas().map(U256::from);
        Some(Self { nonce: sent.nonce(), max_fee: U256::from(sent.max_fee_per_gas()), tip })
    }

    /// EIP-1559 when there is a tip, and otherwise legacy with EIP-155's replay protection. `None` if the call has no
    /// gas limit, or a number is out of range.
    pub fn around(&self, call: &EvmTransaction) -> Option<TypedTransaction> {
        let (chain_id, nonce, value) = (call.chain_id, self.nonce, call.value.0);
        let (to, input) = (call.to.evm()?.into(), call.data.clone());
        let (gas_limit, max_fee) = (call.gas?.0.try_into().ok()?, self.max_fee.try_into().ok()?);
        Some(match self.tip {
            Some(tip) => TypedTransaction::Eip1559(TxEip1559 {
                chain_id,
                nonce,
                gas_limit,
                max_fee_per_gas: max_fee,
                max_priority_fee_per_gas: tip.try_into().ok()?,
                to,
                value,
                access_list: Default::default(),
                input,
            }),
            None => TypedTransaction::Legacy(TxLegacy {
                chain_id: Some(chain_id),
                nonce,
                gas_price: max_fee,
                gas_limit,
                to,
                value,
                input,
            }),
        })
    }

    /// The same, with the sender's authorization of `delegate`, for the signer to sign too.
    pub(crate) fn delegating(
        &self,
        call: &EvmTransaction,
        delegate: Address,
    ) -> Option<TypedTransaction> {
        let TypedTransaction::Eip1559(plain) = self.around(call)? else { return None };
        Some(with_authorization(plain, delegate)?.into())
    }
}

fn with_authorization(plain: TxEip1559, address: Address) -> Option<TxEip7702> {
    // The transaction uses its own nonce first.
    let (chain_id, nonce) = (U256::from(plain.chain_id), plain.nonce.checked_add(1)?);
    let unsigned = SignedAuthorization::new_unchecked(
        Authorization { chain_id, address, nonce },
        0,
        U256::ZERO,
        U256::ZERO,
    );
    Some(TxEip7702 {
        chain_id: plain.chain_id,
        nonce: plain.nonce,
        gas_limit: plain.gas_limit,
        max_fee_per_gas: plain.max_fee_per_gas,
        max_priority_fee_per_gas: plain.max_priority_fee_per_gas,
        to: *plain.to.to()?,
        authorization_list: vec![unsigned],
        ..TxEip7702::default()
    })
}

/// Only what [`Envelope::delegating`] can make: one authorization, for this chain alone, and a call with nothing in it.
pub fn decode_delegation(unsigned: &[u8]) -> Option<DecodedBatch> {
    let TypedTransaction::Eip7702(read) =
        TypedTransaction::decode_unsigned(&mut &*unsigned).ok()?
    else {
        return None;
    };
    let TxEip7702 {
        chain_id, nonce, gas_limit, max_fee_per_gas, max_priority_fee_per_gas, to, ..
    } = read;
    let plain = TxEip1559 {
        chain_id,
        nonce,
        gas_limit,
        max_fee_per_gas,
        max_priority_fee_per_gas,
        to: to.into(),
        ..TxEip1559::default()
    };
    let delegate = read.authorization_list.first()?.address;
    (with_authorization(plain, delegate)?.encoded_for_signing() == unsigned).then(|| DecodedBatch {
        carrier: Carrier::Eip7702,
        chain_id,
        account: to.into(),
        place: Place(nonce),
        calls: vec![],
        delegate: Some(delegate.into()),
        gas: gas_limit.into(),
        most_fee: Amount(U256::from(gas_limit) * U256::from(max_fee_per_gas)),
    })
}

/// `like`, with the call and the gas of a signed transaction.
pub fn call_in(signed: &Signed, like: &EvmTransaction) -> Option<EvmTransaction> {
    let sent = TxEnvelope::decode_2718_exact(&signed.bytes.0).ok()?;
    let (to, value, gas) = (sent.to()?.into(), Amount(sent.value()), Some(sent.gas_limit().into()));
    Some(EvmTransaction { to, value, gas, data: sent.input().clone(), ..like.clone() })
}

pub fn is_delegation(signed: &Signed) -> bool {
    signed.bytes.0.first() == Some(&(TxEip7702::tx_type() as u8))
}

/// Only what [`Envelope::around`] can make: no access list, authorisation or new contract, and never for any chain.
pub fn decode(unsigned: &[u8]) -> Option<Decoded> {
    let read = TypedTransaction::decode_unsigned(&mut &*unsigned).ok()?;
    let is_plain = match &read {
        TypedTransaction::Eip1559(read) => read.access_list.is_empty(),
        other => matches!(other, TypedTransaction::Legacy(_)),
    };
    let gas = U256::from(read.gas_limit());
    let decoded = Decoded::Evm {
        chain_id: read.chain_id()?,
        place: Place(read.nonce()),
        call: EvmCall {
            to: read.to()?.into(),
            value: Amount(read.value()),
            data: read.input().clone(),
        },
        gas: Amount(gas),
        most_fee: Amount(gas * U256::from(read.max_fee_per_gas())),
    };
    (is_plain && read.encoded_for_signing() == unsigned).then_some(decoded)
}

#[cfg(test)]
mod tests {
    use alloy_consensus::TxEip2930;
    use alloy_eips::eip2930::AccessListItem;
    use alloy_primitives::{TxKind, hex};
    use proptest::prelude::*;

    use super::*;

    /// EIP-155's own example: 1 ether to 0x3535…35, with nonce 9 and 21,000 gas at 20 gwei.
    const EXAMPLE: [u8; 45] = hex!(
        "ec098504a817c800825208943535353535353535353535353535353535353535880de0b6b3a764000080018080"
    );

    #[test]
    fn the_example_of_eip_155_is_read_as_the_standard_says() {
        let (to, value) = (Address::repeat_byte(0x35).into(), 10_u64.pow(18).into());
        let call = EvmCall { to, value, data: Default::default() };
        let (gas, most_fee) = (21_000.into(), (21_000 * 20_000_000_000).into());
        assert_eq!(
            decode(&EXAMPLE),
            Some(Decoded::Evm { chain_id: 1, place: Place(9), call, gas, most_fee })
        );
    }

    #[test]
    fn what_could_do_more_than_its_call_is_not_read() {
        let to = TxKind::Call(Address::ZERO);
        let plain = TxEip1559 { chain_id: 1, to, ..Default::default() };
        assert!(decode(&plain.encoded_for_signing()).is_some());
        for unsigned in [
            TxEip1559 { access_list: vec![AccessListItem::default()].into(), ..plain.clone() }
                .encoded_for_signing(),
            TxEip1559 { to: TxKind::Create, ..plain.clone() }.encoded_for_signing(),
            TxLegacy { chain_id: None, to, ..Default::default() }.encoded_for_signing(),
            TxEip2930 { chain_id: 1, to, ..Default::default() }.encoded_for_signing(),
            TxEip7702 { chain_id: 1, ..Default::default() }.encoded_for_signing(),
            [plain.encoded_for_signing(), vec![0]].concat(),
        ] {
            assert_eq!(decode(&unsigned), None, "{}", hex::encode(&unsigned));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn other_bytes_never_read_as_the_same_transaction(at: prop::sample::Index, byte: u8) {
            let mut changed = EXAMPLE;
            *at.get_mut(&mut changed) = byte;
            prop_assert_eq!(decode(&changed) == decode(&EXAMPLE), changed == EXAMPLE);
        }
    }
}
