//! A batch as one user operation of EntryPoint 0.8, from a wallet that is upgraded by EIP-7702.
//!
//! Each batch has a nonce key of its own, and that is its place. So only one version of it can land, and it neither
//! follows nor holds up any other.

use alloy_primitives::{Address, B256, Bytes, Signature, U64, U128, U256, address, hex};
use async_trait::async_trait;
use lockgate_core::{
    Amount, Awaited, Code, Hindrance, Result, Timestamp,
    action::{Intervention, Leg},
    evidence::{Carriage, Carrier, Effects},
    family::{Order, Pace, Sender},
    limits::IDS_PER_LEG,
    submission::{Authorization, Decoded, DecodedBatch, Place, Reception, Signed, Submission},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Ordered,
    bundler::{Bundler, Sponsorship},
    delegate::{self, Interface},
    document::{self, Typed, unreadable},
    payer::Payer,
    waiting_for_service,
};
use crate::{
    Envelope, evm_address,
    head::{Freshness, Head},
    limits,
    network::Network,
    replace, send,
};

pub const ENTRY_POINT: Address = address!("0x4337084D9E255Ff0702461CF8895CE9E3b5Ff108");
/// Nobody's, and yet it recovers to some address, so that validation runs to its end.
const STAND_IN_SIGNATURE: [u8; 65] = hex!(
    "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"
    "3fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff1b"
);

pub struct Operations<'a> {
    pub network: &'a Network,
    pub carriage: Carriage,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    sender: Address,
    nonce: U256,
    init_code: Bytes,
    call_data: Bytes,
    /// For validation, and for the call.
    account_gas_limits: B256,
    pre_verification_gas: U128,
    /// The tip, and the most for each unit of gas.
    gas_fees: B256,
    /// The paymaster, its two gas limits and its data.
    paymaster_and_data: Bytes,
}

impl Typed for Operation {
    const NAME: &str = "PackedUserOperation";
    const MEMBERS: &str = "address sender,uint256 nonce,bytes initCode,bytes callData,bytes32 accountGasLimits,\
                           uint256 preVerificationGas,bytes32 gasFees,bytes paymasterAndData";
    const DOMAIN_MEMBERS: &str =
        "string name,string version,uint256 chainId,address verifyingContract";
}

pub fn nonce_of(place: Place) -> U256 {
    U256::from(place.0) << 64
}

pub fn is_one(signed: &Signed) -> bool {
    Operation::read(&signed.bytes.0).is_ok()
}

fn packed(halves: [U128; 2]) -> B256 {
    B256::from_slice(&halves.map(|half| half.to_be_bytes::<16>()).concat())
}

fn halves(word: &[u8]) -> [U128; 2] {
    [&word[..16], &word[16..32]].map(U128::from_be_slice)
}

impl Operation {
    fn sponsor(&mut self, given: &Sponsorship, limits: [U128; 2]) {
        self.paymaster_and_data =
            [&given.paymaster[..], &packed(limits)[..], &given.paymaster_data].concat().into();
    }

    fn fees(&self) -> Envelope {
        let [tip, max_fee] = halves(&self.gas_fees[..]).map(U256::from);
        Envelope { nonce: 0, max_fee, tip: Some(tip) }
    }

    /// What the wallet can be charged for.
    fn own_gas(&self) -> U256 {
        let [validation, call] = halves(&self.account_gas_limits[..]);
        let gas = [validation, call, self.pre_verification_gas].map(U256::from).iter().sum();
        if self.paymaster_and_data.is_empty() { gas } else { U256::ZERO }
    }

    fn most_fee(&self) -> U256 {
        self.own_gas().saturating_mul(self.fees().max_fee)
    }

    fn paymaster(&self) -> Option<Address> {
        self.paymaster_and_data.get(..52).map(|head| Address::from_slice(&head[..20]))
    }

    /// As ERC-7769 has it on the wire. The signatures are of the operation and of its authorization.
    fn unpacked(&self, authorization: Option<Authorization>, signatures: [&[u8]; 2]) -> Value {
        let ([validation, call], [tip, max_fee]) =
            (halves(&self.account_gas_limits[..]), halves(&self.gas_fees[..]));
        let mut operation = json!({
            "sender": self.sender,
            "nonce": self.nonce,
            "callData": self.call_data,
            "callGasLimit": call,
            "verificationGasLimit": validation,
            "preVerificationGas": self.pre_verification_gas,
            "maxFeePerGas": max_fee,
            "maxPriorityFeePerGas": tip,
            "signature": hex::encode_prefixed(signatures[0]),
        });
        if let Some((head, data)) = self.paymaster_and_data.split_at_checked(52) {
            let [validation, after] = halves(&head[20..]);
            operation["paymaster"] = json!(Address::from_slice(&head[..20]));
            operation["paymasterVerificationGasLimit"] = json!(validation);
            operation["paymasterPostOpGasLimit"] = json!(after);
            operation["paymasterData"] = json!(hex::encode_prefixed(data));
        }
        if let Some((authorization, signature)) =
            authorization.zip(Signature::from_raw(signatures[1]).ok())
        {
            operation["eip7702Auth"] = json!({
                "chainId": U64::from(authorization.chain_id),
                "address": authorization.delegate,
                "nonce": U64::from(authorization.nonce),
                "yParity": U64::from(signature.v()),
                "r": B256::from(signature.r()),
                "s": B256::from(signature.s()),
            });
        }
        operation
    }
}

impl Operations<'_> {
    fn bundler(&self) -> Result<&Bundler> {
        let lacking = || {
            Code::UnsupportedChain.because(format!("chain {} has no `bundler`", self.network.id))
        };
        self.network.smart.bundler.as_ref().ok_or_else(lacking)
    }

    fn domain(&self) -> Value {
        json!({ "name": "ERC4337", "version": "1", "chainId": self.network.id, "verifyingContract": ENTRY_POINT })
    }

    /// The tip and the most for each unit of gas, above those of the leg's last version. Then the most for all of it.
    async fn fees(&self, head: &Head, leg: &Leg) -> Result<([U128; 2], U256), Hindrance> {
        let mut most = leg.fee_cap.0;
        let mut fees =
            send::priced(&head.next, 0, send::comfortable(&head.next), U256::from(head.next.tip));
        if let Some((first, last)) = leg.bids().next().zip(leg.bids().next_back()) {
            // The owner may pass the cap. The bundler gets the fee, so it does not get to name it.
            if matches!(leg.asked, Some(Intervention::SpeedUp | Intervention::Cancel)) {
                let (first, _) = Operation::read(&first.bytes.0)?;
                let fair = first.own_gas().saturating_mul(fees.max_fee).max(first.most_fee());
                most =
                    most.max(fair.saturating_mul(U256::from(4)).min(U256::from(limits::FEE_WEI)));
            }
            let last = Operation::read(&last.bytes.0)?.0.fees();
            let outbid = replace::outbid(&last, &head.next, U256::from(u128::MAX));
            fees = outbid.ok_or(Hindrance::Wait(Awaited::LowerFees))?;
        }
        let (mut tip, mut max_fee) = (fees.tip.unwrap_or(fees.max_fee), fees.max_fee);
        if let Some(least) = self.bundler()?.price().await {
            (tip, max_fee) =
                (tip.max(least.max_priority_fee_per_gas), max_fee.max(least.max_fee_per_gas));
        }
        Ok(([tip.min(max_fee), max_fee].map(|fee| fee.saturating_to()), most))
    }

    /// Has the bundler run its validation and size it, and the paymaster promise to pay.
    async fn complete(
        &self,
        mut operation: Operation,
        (call_gas, authorization): (U128, Option<Authorization>),
        head: &Head,
        leg: &Leg,
    ) -> Result<Operation, Hindrance> {
        let bundler = self.bundler()?;
        let unsigned =
            |operation: &Operation| operation.unpacked(authorization, [&STAND_IN_SIGNATURE; 2]);
        let (fees, most) = self.fees(head, leg).await?;
        operation.gas_fees = packed(fees);
        let stand_in = match self.carriage.payer {
            Some(_) => None,
            None => Some(
                bundler
                    .sponsorship("pm_getPaymasterStubData", unsigned(&operation))
                    .await
                    .map_err(waiting_for_service)?,
            ),
        };
        let limits = |of: &Sponsorship| {
            [of.paymaster_verification_gas_limit, of.paymaster_post_op_gas_limit]
        };
        if let Some(stand_in) = &stand_in {
            operation.sponsor(stand_in, limits(stand_in).map(Option::unwrap_or_default));
        }
        let estimate = bundler.estimate(unsigned(&operation)).await.map_err(waiting_for_service)?;
        operation.account_gas_limits = packed([estimate.verification_gas_limit, call_gas]);
        operation.pre_verification_gas = estimate.pre_verification_gas;
        if let Some(stand_in) = &stand_in {
            let ([validation, after], estimated) =
                (limits(stand_in), estimate.paymaster_verification_gas_limit);
            let sized = [validation.max(estimated), after.or(estimate.paymaster_post_op_gas_limit)]
                .map(Option::unwrap_or_default);
            operation.sponsor(stand_in, sized);
            let promise = bundler
                .sponsorship("pm_getPaymasterData", unsigned(&operation))
                .await
                .map_err(waiting_for_service)?;
            let [validation, after] = limits(&promise);
            operation
                .sponsor(&promise, [validation.unwrap_or(sized[0]), after.unwrap_or(sized[1])]);
        }
        if operation.most_fee() > most {
            return Err(match leg.signed.is_empty() {
                true => Hindrance::Wait(Awaited::LowerFees),
                false => Code::PolicyDenied.because("its fee would be over its cap").into(),
            });
        }
        Ok(operation)
    }
}

#[async_trait]
impl Sender for Operations<'_> {
    async fn pace(&self) -> Result<Pace> {
        send::one_each_block(self.network).await
    }

    async fn prepare(&self, order: Order<'_>) -> Result<Submission, Hindrance> {
        let (network, Ordered { batch, wallet, calls, gas }) = (self.network, Ordered::new(order)?);
        let head = send::head_for(network, order).await?;
        let nonce = nonce_of(Place(batch.name(order.plan)));
        let (call_data, authorization) = match order.plan.delegate.map(evm_address).transpose()? {
            None => (delegate::interface(network, &head, wallet).await?.wrap(&calls), None),
            Some(delegate) => {
                let nonce = send::next_nonce(network, &head, wallet.into()).await?;
                (Bytes::new(), Some(Authorization { chain_id: network.id, delegate, nonce }))
            }
        };
        let operation = Operation { sender: wallet, nonce, call_data, ..Operation::default() };
        let operation =
            self.complete(operation, (U128::from(gas), authorization), &head, order.leg).await?;
        let effects =
            Effects::net(&Vec::from_iter(batch.steps().map(|step| order.fresh.effects(step))));
        let payer = Payer { network, head: &head, wallet, effects: &effects };
        match operation.paymaster() {
            Some(paymaster) => payer.require_no_allowance(paymaster, &batch.bounds).await?,
            None => payer.require_prefund(operation.most_fee()).await?,
        }
        Ok(operation.submission(self.domain(), authorization))
    }

    /// An operation that makes no call.
    async fn prepare_cancellation(&self, leg: &Leg) -> Result<Submission, Hindrance> {
        let (Operation { sender, nonce, .. }, _) =
            Operation::read(&leg.signed.last().ok_or_else(unreadable)?.bytes.0)?;
        let head = self.network.head(Freshness::Now).await?;
        let empty = Operation { sender, nonce, ..Operation::default() };
        let empty = self.complete(empty, (U128::ZERO, None), &head, leg).await?;
        if let Some(paymaster) = empty.paymaster() {
            let payer = Payer {
                network: self.network,
                head: &head,
                wallet: sender,
                effects: &Effects::default(),
            };
            payer.require_no_allowance(paymaster, &[]).await?;
        }
        Ok(empty.submission(self.domain(), None))
    }

    async fn decode(&self, bytes: &[u8]) -> Result<Decoded> {
        let (operation, document) = Operation::read(bytes)?;
        let place = Place((operation.nonce >> 64_u8).saturating_to());
        let is_ours = document.typed_data["domain"] == self.domain()
            && operation.init_code.is_empty()
            && operation.nonce == nonce_of(place)
            && operation
                .paymaster()
                .map_or(operation.paymaster_and_data.is_empty(), |paymaster| !paymaster.is_zero())
            && document.authorization.is_none_or(|given| given.chain_id == self.network.id);
        let calls = if operation.call_data.is_empty() {
            Some(vec![])
        } else {
            Interface::unwrap(&operation.call_data)
        };
        Ok(Decoded::EvmBatch(DecodedBatch {
            carrier: Carrier::Erc4337,
            chain_id: self.network.id,
            account: operation.sender.into(),
            place,
            calls: calls.filter(|_| is_ours).ok_or_else(unreadable)?,
            delegate: document.authorization.map(|given| given.delegate.into()),
            gas: Amount(U256::from(halves(&operation.account_gas_limits[..])[1])),
            most_fee: Amount(operation.most_fee()),
        }))
    }

    /// A new version also gets a new promise from the paymaster, whose first may have lapsed.
    async fn is_underpriced(
        &self,
        _: lockgate_core::Address,
        leg: &Leg,
        now: Timestamp,
    ) -> Result<bool> {
        let versions = leg.signed.len();
        // Ever more rarely, so that the versions outlast a long outage.
        let is_overdue =
            |last: &Signed| now >= last.at + (send::PATIENCE_SECONDS << (versions - 1));
        Ok(versions < IDS_PER_LEG
            && leg.is_replaceable()
            && leg.signed.last().is_some_and(is_overdue))
    }

    async fn broadcast(&self, signed: &Signed) -> Result<Reception> {
        let (operation, document) = Operation::read(&signed.bytes.0)?;
        let signatures = [
            document::signature(&document, 0)?,
            document.signatures.last().ok_or_else(unreadable)?,
        ];
        self.bundler()?
            .send(operation.unpacked(document.authorization, signatures.map(|one| &one[..])))
            .await
    }
}
