//! Where to look: the contracts, holders, spenders and token ids that a step's calls, writes and logs point to.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, B256, Log, U256};
use alloy_sol_types::{SolCall, SolEvent, sol};
use lockgate_core::{
    Asset,
    evidence::{Effects, Standard},
};

use crate::{
    abi::interfaces::{
        DebtToken, Erc20, Erc721, Erc1155, Governed, Permit2, PositionsV3, PositionsV4, Weth,
    },
    bookkeeping::NATIVE_LOGGER,
    probe::{as_address, likely_address},
    trace::{Trace, TracedCall, Write},
};

sol! {
    /// From before the standards settled which fields are indexed.
    interface Unindexed {
        event Transfer(address from, address to, uint256 amount);
    }

    /// ERC-6909 and ERC-777's operators, which we recognise and do not measure.
    interface Unmeasured {
        event Transfer(address caller, address indexed owner, address indexed to, uint256 indexed id, uint256 amount);
        event Approval(address indexed owner, address indexed spender, uint256 indexed id, uint256 amount);
        event OperatorSet(address indexed owner, address indexed spender, bool approved);
        event AuthorizedOperator(address indexed operator, address indexed owner);
    }
}

#[derive(Debug, Default)]
pub struct Leads {
    wallet: Address,
    /// The call that the wallet signed, when it made it directly.
    pub target: Option<TracedCall>,
    pub is_traced: bool,
    pub paid: BTreeSet<Address>,
    pub contracts: BTreeMap<Address, ContractLeads>,
    /// Permit2's address, the token and the spender, and whether the step says that it set the allowance.
    pub permit2: BTreeMap<[Address; 3], bool>,
    /// Managers of liquidity positions, with the ids that the step touches.
    pub liquidity: BTreeSet<(Address, U256)>,
    /// What V3 says that it pays out of those positions, in each of their two tokens.
    pub collected: Vec<((Address, U256), [U256; 2])>,
    /// What V4 is told to pay out or to forfeit, by currency.
    pub taken: Vec<(Address, U256)>,
}

#[derive(Debug, Clone, Default)]
pub struct ContractLeads {
    pub has_logged: bool,
    /// What its logs make it out to be.
    pub standard: Option<Standard>,
    pub logged: Vec<Move>,
    /// It logged a transfer of some token standard, and not only a deposit or a withdrawal.
    pub logs_transfers: bool,
    /// Calls of `transfer` and `transferFrom`.
    pub called: Vec<Move>,
    pub is_called_by_wallet: bool,
    pub writes: Vec<Write>,
    pub holders: BTreeSet<Address>,
    pub spenders: BTreeSet<Address>,
    /// Those that the step says it set an allowance for.
    pub named_spenders: BTreeSet<Address>,
    pub named_operators: BTreeSet<Address>,
    /// Token ids, if it turns out to be an NFT contract, each with the accounts seen beside it.
    pub ids: BTreeMap<U256, BTreeSet<Address>>,
    pub roles: BTreeSet<(B256, Address)>,
    pub logged_upgrade: Option<Address>,
    /// It logged that the wallet sends or approves something of a standard that we do not measure.
    pub takes_unmeasured: bool,
}

/// A claim that something moved.
#[derive(Debug, Clone, Copy)]
pub struct Move {
    pub from: Address,
    pub to: Address,
    pub id: Option<U256>,
    pub amount: U256,
}

impl Leads {
    pub fn new(
        wallet: Address,
        target: Option<TracedCall>,
        logs: &[Log],
        trace: Option<&Trace>,
    ) -> Self {
        let mut leads = Self { wallet, is_traced: trace.is_some(), ..Self::default() };
        leads.paid.extend(target.as_ref().map(|call| call.to));
        logs.iter().for_each(|log| leads.follow_log(log));
        if let Some(trace) = trace {
            leads.paid.extend(&trace.paid);
            trace.writes.iter().for_each(|write| leads.follow_write(write));
        }
        trace
            .map_or(target.as_slice(), |trace| &trace.calls)
            .iter()
            .for_each(|call| leads.follow_call(call));
        if let (None, Some(target)) = (trace, &target) {
            leads.guess_inner_calls(target);
        }
        Self { target, ..leads }
    }

    /// Without a trace, any address in the calldata may be a token, and the target may spend any token.
    fn guess_inner_calls(&mut self, target: &TracedCall) {
        let named: Vec<_> = named_accounts(&target.input).collect();
        for token in &named {
            self.contract(*token).suspect(named.iter().copied().chain([target.to]));
        }
        if !target.input.is_empty() {
            for contract in self.contracts.values_mut() {
                contract.spenders.insert(target.to);
            }
        }
    }

    /// Also looks wherever another run of the same step found something.
    pub fn follow_effects(&mut self, effects: &Effects) {
        let token = |asset| if let Asset::Token(token) = asset { token.evm() } else { None };
        for change in &effects.changes {
            let Some(contract) = token(change.asset) else {
                self.paid.extend(change.account.evm());
                continue;
            };
            let contract = self.contract(contract);
            contract.standard = contract.standard.or(change.standard);
            contract.holders.extend(change.account.evm());
            if let Some(id) = change.token_id {
                contract.ids.entry(id.0).or_default().extend(change.account.evm());
            }
        }
        for market in effects.debts.iter().filter_map(|debt| debt.market.evm()) {
            self.contract(market).has_logged = true;
        }
        for right in &effects.rights {
            let Some((token, spender)) = token(right.asset).zip(right.spender.evm()) else {
                continue;
            };
            match right.via.and_then(lockgate_core::Address::evm) {
                Some(permit2) => drop(self.permit2.entry([permit2, token, spender]).or_default()),
                None => drop(self.contract(token).spenders.insert(spender)),
            }
        }
    }

    fn contract(&mut self, address: Address) -> &mut ContractLeads {
        self.contracts.entry(address).or_default()
    }

    fn follow_log(&mut self, log: &Log) {
        fn event<E: SolEvent>(log: &Log) -> Option<E> {
            // ERC-20 and ERC-721 share signatures and differ in how many fields they index.
            let fits = log.topics().first() == Some(&E::SIGNATURE_HASH)
                && log.topics().len() == <E::TopicList as alloy_sol_types::TopicList>::COUNT;
            fits.then(|| E::decode_log_data(&log.data).ok())?
        }
        if log.address == NATIVE_LOGGER {
            self.paid.extend(
                event::<Erc20::Transfer>(log).into_iter().flat_map(|moved| [moved.from, moved.to]),
            );
            return;
        }
        let wallet = self.wallet;
        let permit = event::<Permit2::Approval>(log)
            .map(|set| [set.owner, set.token, set.spender])
            .or_else(|| {
                event::<Permit2::Permit>(log).map(|set| [set.owner, set.token, set.spender])
            })
            .or_else(|| {
                event::<Permit2::Lockdown>(log).map(|set| [set.owner, set.token, set.spender])
            });
        if let Some([_, token, spender]) = permit.filter(|[owner, ..]| *owner == wallet) {
            self.permit2.insert([log.address, token, spender], true);
        }

        let collected = event::<PositionsV3::Collect>(log);
        self.collected.extend(
            collected.as_ref().map(|paid| ((log.address, paid.id), [paid.amount0, paid.amount1])),
        );
        let in_v3 = (event::<PositionsV3::IncreaseLiquidity>(log).map(|change| change.id))
            .or_else(|| event::<PositionsV3::DecreaseLiquidity>(log).map(|change| change.id))
            .or(collected.map(|paid| paid.id));
        let in_v4 = event::<PositionsV4::ModifyLiquidity>(log)
            .map(|change| (change.manager, change.id.into()));
        self.liquidity.extend(in_v3.map(|id| (log.address, id)).or(in_v4));

        let contract = self.contract(log.address);
        contract.has_logged = true;
        let givers = [
            event::<Unmeasured::Transfer>(log).map(|moved| moved.owner),
            event::<Unmeasured::Approval>(log)
                .filter(|set| !set.amount.is_zero())
                .map(|set| set.owner),
            event::<Unmeasured::OperatorSet>(log).filter(|set| set.approved).map(|set| set.owner),
            event::<Unmeasured::AuthorizedOperator>(log).map(|set| set.owner),
        ];
        contract.takes_unmeasured |= givers.contains(&Some(wallet));
        let nobody = Address::ZERO;
        if let Some(Erc20::Transfer { from, to, amount }) = event(log) {
            contract.log_move(Standard::Erc20, Move { from, to, id: None, amount });
        } else if let Some(Unindexed::Transfer { from, to, amount }) = event(log) {
            contract.log_move(Standard::Erc20, Move { from, to, id: None, amount });
        } else if let Some(Weth::Deposit { to, amount }) = event(log) {
            contract.note_move(Move { from: nobody, to, id: None, amount });
        } else if let Some(Weth::Withdrawal { from, amount }) = event(log) {
            contract.note_move(Move { from, to: nobody, id: None, amount });
        } else if let Some(Erc721::Transfer { from, to, id }) = event(log) {
            contract.log_move(Standard::Erc721, Move { from, to, id: Some(id), amount: U256::ONE });
        } else if let Some(Erc1155::TransferSingle { from, to, id, amount, .. }) = event(log) {
            contract.log_move(Standard::Erc1155, Move { from, to, id: Some(id), amount });
        } else if let Some(Erc1155::TransferBatch { from, to, ids, amounts, .. }) = event(log) {
            for (id, amount) in ids.into_iter().zip(amounts) {
                contract.log_move(Standard::Erc1155, Move { from, to, id: Some(id), amount });
            }
        } else if let Some(set) = event::<Erc20::Approval>(log).filter(|set| set.owner == wallet) {
            contract.named_spenders.insert(set.spender);
        } else if let Some(set) =
            event::<DebtToken::BorrowAllowanceDelegated>(log).filter(|set| set.owner == wallet)
        {
            contract.named_spenders.insert(set.delegate);
        } else if let Some(set) = event::<Erc721::Approval>(log).filter(|set| set.owner == wallet) {
            contract.standard = Some(Standard::Erc721);
            contract.ids.entry(set.id).or_default();
        } else if let Some(set) =
            event::<Erc721::ApprovalForAll>(log).filter(|set| set.owner == wallet)
        {
            contract.named_operators.insert(set.operator);
        } else if let Some(Governed::RoleGranted { role, account, .. }) = event(log) {
            contract.roles.insert((role, account));
        } else if let Some(Governed::RoleRevoked { role, account, .. }) = event(log) {
            contract.roles.insert((role, account));
        } else if let Some(Governed::Upgraded { implementation }) = event(log) {
            contract.logged_upgrade = Some(implementation);
        } else if let Some(Governed::BeaconUpgraded { beacon }) = event(log) {
            contract.logged_upgrade = Some(beacon);
        } else if log.topics().contains(&wallet.into_word()) {
            // An event that we do not know, about the wallet: whoever else it names may matter.
            contract.suspect(
                log.topics().iter().skip(1).filter_map(|topic| likely_address((*topic).into())),
            );
        }
    }

    fn follow_write(&mut self, write: &Write) {
        let wallet = self.wallet;
        let contract = self.contract(write.contract);
        // The smallest keys are the slots that mappings are declared at.
        let accounts: Vec<_> = write
            .keys
            .iter()
            .filter(|key| key.bit_len() > 8)
            .filter_map(|key| as_address(*key))
            .collect();
        contract.holders.extend(&accounts);
        if accounts.contains(&wallet) {
            contract.spenders.extend(&accounts);
        }
        for key in &write.keys {
            contract.ids.entry(*key).or_default().extend(&accounts);
        }
        contract.writes.push(write.clone());
    }

    fn follow_call(&mut self, TracedCall { from, to, input, .. }: &TracedCall) {
        let (wallet, is_traced) = (self.wallet, self.is_traced);
        let pulls = match call::<Permit2::transferFrom_0Call>(input) {
            Some(pull) => vec![(pull.from, pull.token)],
            None => call::<Permit2::transferFrom_1Call>(input)
                .into_iter()
                .flat_map(|batch| batch.pulls)
                .map(|pull| (pull.from, pull.token))
                .collect(),
        };
        for (_, token) in pulls.into_iter().filter(|(owner, _)| *owner == wallet) {
            self.permit2.entry([*to, token, *from]).or_default();
        }

        self.taken
            .extend(call::<PositionsV4::takeCall>(input).map(|take| (take.currency, take.amount)));
        self.taken.extend(
            call::<PositionsV4::clearCall>(input).map(|clear| (clear.currency, clear.amount)),
        );
        let contract = self.contract(*to);
        contract.is_called_by_wallet |= *from == wallet;
        if let Some(Erc20::transferCall { to, amount }) = call(input) {
            contract.call_move(Move { from: *from, to, id: None, amount });
        } else if let Some(Erc20::transferFromCall { from: owner, to, amount }) = call(input) {
            contract.call_move(Move { from: owner, to, id: None, amount });
            contract.spenders.extend((owner == wallet).then_some(*from));
        } else if let Some(set) = call::<Erc20::approveCall>(input).filter(|_| *from == wallet) {
            contract.named_spenders.insert(set.spender);
        } else if let Some(set) =
            call::<Erc721::setApprovalForAllCall>(input).filter(|_| *from == wallet)
        {
            contract.named_operators.insert(set.operator);
        }
        // Where we cannot see the keys of what was written, any argument may be one.
        if !is_traced || contract.writes.iter().any(|write| write.keys.is_empty()) {
            let words: Vec<_> = arguments(input).collect();
            let accounts: Vec<_> =
                words.iter().copied().filter_map(likely_address).chain([*from]).collect();
            for word in words {
                contract.ids.entry(word).or_default().extend(&accounts);
            }
            contract.suspect(accounts);
        }
    }
}

const WORDS_PER_CALL: usize = 16;

fn arguments(input: &[u8]) -> impl Iterator<Item = U256> {
    let words = input.get(4..).unwrap_or_default().chunks_exact(32);
    words.take(WORDS_PER_CALL).map(U256::from_be_slice)
}

pub fn named_accounts(input: &[u8]) -> impl Iterator<Item = Address> {
    arguments(input).filter_map(likely_address)
}

fn call<C: SolCall>(input: &[u8]) -> Option<C> {
    input.starts_with(&C::SELECTOR).then(|| C::abi_decode(input).ok())?
}

impl ContractLeads {
    /// Every claim that something moved, by a log or by a call.
    pub fn moves(&self) -> impl Iterator<Item = &Move> + Clone {
        self.logged.iter().chain(&self.called)
    }

    /// Many tokens log an `Approval` as a spender draws on an allowance, and that sets nothing.
    pub fn sets_allowance(&self, wallet: Address, spender: Address) -> bool {
        let is_drawn_on = self.moves().any(|moved| moved.from == wallet && !moved.amount.is_zero());
        self.named_spenders.contains(&spender) && (self.is_called_by_wallet || !is_drawn_on)
    }

    /// The same leads, with each logged amount taken as a token's id.
    pub fn of_ids(&self) -> Self {
        let mut leads = Self { standard: Some(Standard::Erc721), logged: vec![], ..self.clone() };
        for moved in &self.logged {
            leads.note_move(Move { id: Some(moved.amount), amount: U256::ONE, ..*moved });
        }
        for moved in &self.called {
            leads.ids.entry(moved.amount).or_default();
        }
        leads
    }

    fn log_move(&mut self, standard: Standard, moved: Move) {
        self.standard = self.standard.max(Some(standard));
        self.logs_transfers = true;
        self.note_move(moved);
    }

    fn note_move(&mut self, moved: Move) {
        match moved.id {
            Some(id) => self.ids.entry(id).or_default().extend([moved.from, moved.to]),
            None => self.holders.extend([moved.from, moved.to]),
        }
        self.logged.push(moved);
    }

    fn call_move(&mut self, moved: Move) {
        self.holders.extend([moved.from, moved.to]);
        self.called.push(moved);
    }

    fn suspect(&mut self, accounts: impl IntoIterator<Item = Address>) {
        for account in accounts {
            self.holders.insert(account);
            self.spenders.insert(account);
        }
    }
}

impl Move {
    pub fn involves(&self, account: Address) -> bool {
        self.from == account || self.to == account
    }
}
