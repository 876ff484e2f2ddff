//! Sends a Build's steps to the node, reads its state around each, and compares that with the evidence.

use std::collections::BTreeMap;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Bytes, I256, keccak256};

use crate::harness::*;

/// A number that the node can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    Native { holder: Address },
    Erc20 { token: Address, holder: Address },
    Erc721 { token: Address, holder: Address, id: u64 },
    Erc1155 { token: Address, holder: Address, id: u64 },
    Allowance { token: Address, spender: Address },
    Permit2 { via: Address, token: Address, spender: Address },
    Approved { token: Address, spender: Address, id: u64 },
    Operator { token: Address, spender: Address },
}

/// What a step does: its gas, how far each balance moves, and where each changed right ends.
#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    gas: U256,
    moves: BTreeMap<Fact, I256>,
    rights: BTreeMap<Fact, U256>,
}

impl Fact {
    fn question(self, me: Address) -> Call {
        match self {
            Self::Native { holder } => Call::payment(holder, U256::ZERO),
            Self::Erc20 { token, holder } => call!(token, "balanceOf(address)", holder),
            Self::Erc721 { token, id, .. } => call!(token, "ownerOf(uint256)", id),
            Self::Erc1155 { token, holder, id } => {
                call!(token, "balanceOf(address,uint256)", holder, id)
            }
            Self::Allowance { token, spender } => {
                call!(token, "allowance(address,address)", me, spender)
            }
            Self::Permit2 { via, token, spender } => {
                call!(via, "allowance(address,address,address)", me, token, spender)
            }
            Self::Approved { token, id, .. } => call!(token, "getApproved(uint256)", id),
            Self::Operator { token, spender } => {
                call!(token, "isApprovedForAll(address,address)", me, spender)
            }
        }
    }

    fn value(self, answer: B256) -> U256 {
        match self {
            Self::Erc721 { holder: account, .. } | Self::Approved { spender: account, .. } => {
                U256::from(answer == account.into_word())
            }
            _ => answer.into(),
        }
    }

    fn is_balance(self) -> bool {
        use Fact::*;
        matches!(self, Native { .. } | Erc20 { .. } | Erc721 { .. } | Erc1155 { .. })
    }

    fn of_change(change: &Value) -> Self {
        let holder = change["account"].address();
        let (token, id) = (|| change["asset"].address(), || change["tokenId"].amount().to());
        match change["standard"].text() {
            "native" => Self::Native { holder },
            "erc20" => Self::Erc20 { token: token(), holder },
            "erc721" => Self::Erc721 { token: token(), holder, id: id() },
            "erc1155" => Self::Erc1155 { token: token(), holder, id: id() },
            other => panic!("unknown standard {other}"),
        }
    }

    fn of_right(right: &Value) -> Self {
        let (token, spender) = (right["asset"].address(), right["spender"].address());
        match (right["kind"].text(), right.get("via")) {
            ("allowance", None) => Self::Allowance { token, spender },
            ("allowance", Some(via)) => Self::Permit2 { via: via.address(), token, spender },
            ("token", _) => Self::Approved { token, spender, id: right["tokenId"].amount().to() },
            ("operator", _) => Self::Operator { token, spender },
            (other, _) => panic!("unknown kind {other}"),
        }
    }
}

/// The steps that a Build says will succeed.
pub fn foreseen(build: &Value) -> Vec<Step> {
    let report = &build["report"];
    let passed = report["steps"].items().iter().filter(|step| step["success"] == true);
    let read = |step: &Value| {
        let here = |item: &&Value| item["step"] == step["step"];
        let mut moves = BTreeMap::new();
        let lists = [&build["simulation"]["balanceChanges"], &report["otherChanges"]];
        for change in lists.into_iter().flat_map(Json::items).filter(here) {
            let amount = I256::from_raw(change["amount"].amount());
            let amount = if change["direction"] == "in" { amount } else { -amount };
            assert_eq!(moves.insert(Fact::of_change(change), amount), None, "twice: {change}");
        }
        let rights = report["rights"].items().iter().filter(here);
        let rights = rights.filter(|right| right["before"] != right["after"]);
        let rights = rights.map(|right| (Fact::of_right(right), right["after"].amount())).collect();
        Step { gas: step["gasUsed"].amount(), moves, rights }
    };
    passed.map(read).collect()
}

/// Evidence must name every change of a watched fact, and nothing else.
pub struct Judge<'a> {
    evm: &'a Evm,
    reader: Address,
    accounts: Vec<Address>,
    facts: Vec<(Fact, Call)>,
}

impl<'a> Judge<'a> {
    /// Watches the native coin of the wallet and of `others`.
    pub fn new(evm: &'a Evm, others: &[Address]) -> Self {
        let (reader, accounts) = (super::deploy(&evm.node, "StateReader"), [&[evm.me()], others]);
        Self { evm, reader, accounts: accounts.concat(), facts: vec![] }
            .each_account(|holder| vec![Fact::Native { holder }])
    }

    pub fn erc20(self, tokens: &[Address]) -> Self {
        self.each_account(|holder| {
            let facts = |&token| {
                [Fact::Erc20 { token, holder }, Fact::Allowance { token, spender: holder }]
            };
            tokens.iter().flat_map(facts).collect()
        })
    }

    pub fn erc721(self, token: Address, ids: &[u64]) -> Self {
        self.each_account(|holder| {
            let facts = |&id| {
                [Fact::Erc721 { token, holder, id }, Fact::Approved { token, spender: holder, id }]
            };
            ids.iter().flat_map(facts).chain([Fact::Operator { token, spender: holder }]).collect()
        })
    }

    pub fn erc1155(self, token: Address, ids: &[u64]) -> Self {
        self.each_account(|holder| {
            let facts = ids.iter().map(|&id| Fact::Erc1155 { token, holder, id });
            facts.chain([Fact::Operator { token, spender: holder }]).collect()
        })
    }

    pub fn permit2(self, via: Address, token: Address) -> Self {
        self.each_account(|spender| vec![Fact::Permit2 { via, token, spender }])
    }

    fn each_account(mut self, facts: impl Fn(Address) -> Vec<Fact>) -> Self {
        let facts = self.accounts.iter().copied().flat_map(facts);
        self.facts.extend(facts.map(|fact| (fact, fact.question(self.evm.me()))));
        self
    }

    /// Builds the calls and sends them. The evidence must equal what happens, with just these findings.
    #[track_caller]
    pub fn check(&self, calls: &[Call], codes: &[&str]) -> Value {
        let build = self.evm.build(calls);
        assert_passed(&build);
        assert_eq!(foreseen(&build), self.execute(calls, &build));
        super::assert_findings(&build, codes);
        build
    }

    /// Sends the calls under the Build's gas limits, up to the first that reverts or returns false.
    pub fn execute(&self, calls: &[Call], build: &Value) -> Vec<Step> {
        let Evm { node, wallet, .. } = self.evm;
        let (mut steps, mut before) = (vec![], self.read());
        for (index, call) in calls.iter().enumerate() {
            let limit = build["report"]["steps"][index].get("gasLimit");
            let signed = wallet.sign(node, call, limit.map_or(2_000_000, |gas| gas.amount().to()));
            let receipt = node.rpc("eth_sendRawTransactionSync", json!([signed]));
            let trace = json!([receipt["transactionHash"], { "tracer": "callTracer" }]);
            let returned = || node.rpc("debug_traceTransaction", trace);
            if receipt["status"] != "0x1"
                || (limit.is_none() && returned()["output"] == json!(B256::ZERO))
            {
                break;
            }
            let (gas, after) = (receipt["gasUsed"].amount(), self.read());
            let mut step = Step { gas, moves: BTreeMap::new(), rights: BTreeMap::new() };
            for (((fact, _), &was), &now) in self.facts.iter().zip(&before).zip(&after) {
                let pays = *fact == Fact::Native { holder: wallet.address };
                let now = now + U256::from(pays) * gas * receipt["effectiveGasPrice"].amount();
                if was != now && fact.is_balance() {
                    step.moves.insert(*fact, I256::from_raw(now.wrapping_sub(was)));
                } else if was != now {
                    step.rights.insert(*fact, now);
                }
            }
            steps.push(step);
            before = after;
        }
        steps
    }

    fn read(&self) -> Vec<U256> {
        let question = |(_, call): &(Fact, Call)| {
            DynSolValue::Tuple(vec![call.to.into(), call.data.to_vec().into()])
        };
        let questions = DynSolValue::Array(self.facts.iter().map(question).collect());
        let data = [&keccak256("read((address,bytes)[])")[..4], &questions.abi_encode()].concat();
        let request = json!({ "to": self.reader, "data": Bytes::from(data) });
        let answer = self.evm.node.rpc("eth_call", json!([request, "latest"]));
        let answer: Bytes = answer.text().parse().unwrap();
        let words = answer[64..].chunks(32).map(B256::from_slice);
        self.facts.iter().zip(words).map(|((fact, _), word)| fact.value(word)).collect()
    }
}
