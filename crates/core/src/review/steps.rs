//! What is signed, step by step, and apart from it what the caller says about it.

use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;

use super::{AssetAmount, plain, push_new};
use crate::{
    Address, Amount, Asset, Chain,
    build::{Broadcaster, BuildAction, Payload, Plan},
    evidence::{Argument, DecodedCall, Evidence, PlainMessage, TokenLabel, step_number},
    svm::SvmAction,
    text,
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReviewStep {
    /// Counts from 1, within the Build.
    pub step: u32,
    #[serde(flatten)]
    pub chain: Chain,
    pub status: StepStatus,
    pub broadcaster: Broadcaster,
    /// The address called, or the program of each instruction.
    pub targets: Vec<Address>,
    /// The coin sent with an EVM call, if any.
    pub value: Option<AssetAmount>,
    /// The size of the calldata, or of all the instructions' data.
    pub data_bytes: usize,
    /// Null when no known signature fits the bytes exactly.
    pub call: Option<DecodedCall>,
    pub revert: Option<String>,
    pub gas_used: Option<Amount>,
    pub gas_limit: Option<Amount>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Passed,
    Failed,
    NotRun,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct ReviewMessage {
    pub step: u32,
    #[serde(flatten)]
    pub chain: Chain,
    /// The whole message: its lines, its bytes or its typed fields. Null for typed data that is only staged.
    pub content: Option<DecodedCall>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Claim {
    pub step: u32,
    pub text: String,
}

fn numbered<'a>(
    plan: &'a Plan,
    range: &Range<usize>,
) -> impl Iterator<Item = (usize, &'a [BuildAction])> {
    plan.actions_by_step().enumerate().take(range.end).skip(range.start)
}

pub(super) fn of(
    plan: &Plan,
    range: &Range<usize>,
    evidence: Option<&Evidence>,
) -> (Vec<ReviewStep>, Vec<ReviewMessage>) {
    let (mut steps, mut messages, planned) = (vec![], vec![], plan.steps());
    for (index, actions) in numbered(plan, range) {
        let report = evidence.and_then(|evidence| evidence.step(index));
        let call = report.and_then(|report| report.call.as_ref()).map(inert_call);
        let (step, chain) = (step_number(index), planned[index].chain);
        if let [BuildAction::Message(message)] = actions {
            let content = call.or_else(|| plain_content(&message.payload));
            messages.push(ReviewMessage { step, chain, content });
            continue;
        }
        let calls: Vec<_> = actions.iter().flat_map(BuildAction::calls).collect();
        let value = match actions {
            [BuildAction::Evm(sent)] if !sent.value.is_zero() => {
                let label =
                    evidence.and_then(|evidence| coin_label(evidence, chain)).unwrap_or_default();
                Some(AssetAmount::new(chain, Asset::Native, &label, None, sent.value))
            }
            _ => None,
        };
        steps.push(ReviewStep {
            step,
            chain,
            status: match report {
                Some(report) if report.success => StepStatus::Passed,
                Some(_) => StepStatus::Failed,
                None => StepStatus::NotRun,
            },
            broadcaster: planned[index].broadcaster,
            targets: calls.iter().map(|call| call.target).collect(),
            value,
            data_bytes: calls.iter().map(|call| call.data.len()).sum(),
            call,
            revert: report.and_then(|report| Some(plain(&report.revert.as_ref()?.reason))),
            gas_used: report.and_then(|report| report.gas_used),
            gas_limit: report.and_then(|report| report.gas_limit),
        });
    }
    (steps, messages)
}

/// A batch's later steps have no fee of their own, and a sponsored batch has none at all.
fn coin_label(evidence: &Evidence, chain: Chain) -> Option<TokenLabel> {
    let mut fees = evidence.report.steps.iter().flat_map(|step| &step.fees);
    let fee = fees.find(|fee| fee.chain == chain);
    let mut changes = evidence.simulation.balance_changes.iter();
    let change = changes.find(|change| (change.chain, change.asset) == (chain, Asset::Native));
    fee.map(|fee| TokenLabel::of_coin(&fee.symbol, fee.decimals))
        .or_else(|| Some(change?.label.clone()))
}

fn plain_content(payload: &Payload) -> Option<DecodedCall> {
    Some(PlainMessage(&payload.plain_bytes()?).call("message"))
}

/// Nothing is cut: what is signed is shown whole.
fn inert_call(call: &DecodedCall) -> DecodedCall {
    let whole = |words: &str| text::inert(words, usize::MAX);
    let args =
        call.args.iter().map(|arg| Argument { name: whole(&arg.name), value: whole(&arg.value) });
    DecodedCall { signature: whole(&call.signature), args: args.collect() }
}

pub(super) fn claims(plan: &Plan, range: &Range<usize>) -> Vec<Claim> {
    let mut claims = vec![];
    for (index, actions) in numbered(plan, range) {
        let said = actions.iter().flat_map(|action| match action {
            BuildAction::Evm(transaction) => vec![&transaction.label],
            BuildAction::Message(message) => vec![&message.description],
            BuildAction::Svm(SvmAction::Instruction { instruction, .. }) => {
                vec![&instruction.assembly.description, &instruction.description]
            }
            BuildAction::Svm(SvmAction::Transaction { transaction, .. }) => {
                vec![&transaction.description]
            }
        });
        for words in said.filter(|words| !is_placeholder(words)) {
            push_new(&mut claims, Claim { step: step_number(index), text: plain(words) });
        }
    }
    claims
}

/// Staging puts these where the caller gave no description.
fn is_placeholder(words: &str) -> bool {
    let kind = words.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end();
    words.trim().is_empty() || ["Transaction", "Message", "Sign a message"].contains(&kind)
}
