//! What the holder of a signature can do with it.

use alloy_primitives::{Address, U256};
use lockgate_core::{
    Amount, Asset, Chain,
    call::PERMIT2,
    evidence::{
        ApprovalKind, BalanceChange, Direction, FindingCode, MeasuredStep, Right, Standard,
        StepReport, TokenLabel,
    },
    limits::SAFE_INTEGER,
};

use super::{
    Message,
    permit::{Allowance, Permit},
    safe::SafeTx,
    typed_data::TypedData,
};
use crate::{
    abi::interfaces::{Erc20, Permit2},
    evidence::{self, is_key, is_unlimited, label},
    probe::{Moment, Query, Readings},
};

/// Complete only once it leaves no question of its [`Readings`] unanswered.
pub fn read(
    message: &Message,
    wallet: Address,
    chain: Chain,
    step: u32,
    state: &Readings,
) -> MeasuredStep {
    let measured = MeasuredStep::new(StepReport {
        call: Some(message.call()),
        ..StepReport::new(step, chain)
    });
    let mut reader = Reader { wallet, chain, step, state: Some(state), measured };
    match message {
        Message::Personal(personal) => {
            reader.measured.findings.extend(personal.findings(step, wallet))
        }
        Message::Typed(typed) => reader.typed_data(typed),
    }
    reader.measured
}

/// Signatures are used one by one, in the holder's own time: a later permit adds to an earlier one and cannot take it back.
pub fn accumulate(steps: &mut [MeasuredStep]) {
    let mut rights: Vec<_> = steps.iter_mut().flat_map(|step| &mut step.effects.rights).collect();
    for index in 1..rights.len() {
        let (earlier, [right, ..]) = rights.split_at_mut(index) else { continue };
        let Some(last) = earlier.iter_mut().rfind(|earlier| earlier.is_same(right)) else {
            continue;
        };
        right.after = right.after.saturating_add(last.after);
        right.unlimited |= last.unlimited || is_unlimited(right.after.0);
        if !right.after.is_zero() {
            // Or else a revocation would hide the permit beside it in the Build's totals.
            right.before = Amount::ZERO;
            let same = earlier.iter_mut().filter(|earlier| earlier.is_same(right));
            same.for_each(|earlier| earlier.before = Amount::ZERO);
        }
    }
}

struct Reader<'a> {
    wallet: Address,
    /// Where the signature can be used.
    chain: Chain,
    step: u32,
    /// `None` for another chain, where the same address may be another token.
    state: Option<&'a Readings>,
    measured: MeasuredStep,
}

impl Reader<'_> {
    fn typed_data(&mut self, typed: &TypedData) {
        let contract = typed.verifying_contract();
        self.measured.report.targets.extend(contract.map(lockgate_core::Address::from));
        let mut permit = Permit::recognise(typed);
        let chain_of = |id: U256| (id < U256::from(SAFE_INTEGER)).then(|| Chain::Evm(id.to()));
        if let Some(id) = typed.chain_id().filter(|id| chain_of(*id) != Some(self.chain)) {
            let message = format!("The message is for chain {id}, not for {}.", self.chain);
            self.find(FindingCode::ForeignDomain, message);
            self.state = None;
            match chain_of(id) {
                Some(chain) => self.chain = chain,
                None => permit = None,
            }
        }
        let name = &typed.primary_type;
        match permit {
            None if let Some(safe_tx) = SafeTx::recognise(typed) => self.safe_tx(&safe_tx),
            None => {
                self.unmetered(format!("The {name} message is of no known type"));
                if let Some(account) = typed.signs_in_as().filter(|account| *account != self.wallet)
                {
                    let message =
                        format!("The message signs in as {account}, which is not this wallet.");
                    self.find(FindingCode::ForeignAccount, message);
                }
            }
            Some(Permit::Nft { id, allowance }) => {
                let right = self.right(allowance, None);
                let kind = if id.is_some() { ApprovalKind::Token } else { ApprovalKind::Operator };
                let (token_id, unlimited) =
                    (id.map(Amount), id.is_none() && !right.after.is_zero());
                self.record(Right {
                    kind,
                    standard: Standard::Erc721,
                    token_id,
                    unlimited,
                    ..right
                });
            }
            Some(Permit::Token { owner, .. } | Permit::Transfer { from: owner, .. })
                if owner != self.wallet =>
            {
                self.unmetered(format!("The {name} message speaks for {owner}, not for the wallet"))
            }
            Some(Permit::Token { allowance, .. }) => self.allow(allowance, None),
            Some(Permit::Transfer { token, to, amount, .. }) => self.transfer(token, to, amount),
            Some(Permit::Permit2(allowances)) => {
                allowances.into_iter().for_each(|allowance| self.allow(allowance, contract));
                if contract != Some(PERMIT2) {
                    self.unmetered(format!(
                        "The {name} message has Permit2's form but is not addressed to Permit2"
                    ));
                }
            }
        }
    }

    fn safe_tx(&mut self, safe_tx: &SafeTx) {
        self.measured.report.call.iter_mut().for_each(|call| call.args.extend(safe_tx.arguments()));
        let SafeTx { safe, to, .. } = safe_tx;
        if safe_tx.is_delegate_call {
            let message = format!(
                "The Safe {safe} will run the code of {to} as its own (operation 1). That code can take all that the Safe holds, and replace its owners."
            );
            self.find(FindingCode::DelegateCall, message);
        }
        let function = safe_tx.call.as_ref().map_or("", |call| &call.signature);
        let of = if function.is_empty() { "" } else { " of " };
        self.unmetered(format!(
            "The message has the Safe {safe} call {function}{of}{to}, which was not simulated"
        ));
    }

    fn allow(&mut self, allowance: Allowance, via: Option<Address>) {
        let right = self.right(allowance, via);
        self.record(right);
    }

    fn right(&mut self, allowance: Allowance, via: Option<Address>) -> Right {
        let Allowance { token, spender, amount, deadline } = allowance;
        // The spender can use up what stands and then the permit, so a permit is new in full.
        let before = self.standing(token, spender, via).filter(|_| amount.is_zero());
        let (sides, label) = ([before.unwrap_or_default(), amount], self.label(token));
        let parties = [self.wallet, token, spender];
        // A permit replaces nothing, so `is_set` stays false: see `accumulate`.
        let right = evidence::allowance(parties, sides, label, (self.chain, self.step));
        Right { via: via.map(Into::into), deadline: deadline.map(Amount), ..right }
    }

    fn record(&mut self, right: Right) {
        let spender = right.spender.evm().unwrap_or_default();
        let code_size = self.state.and_then(|state| state.word(&Query::CodeSize(spender)));
        if right.is_raised() && spender != self.wallet && code_size.is_some_and(is_key) {
            let shown = right.shown();
            let message =
                format!("{spender} is a private key and not a contract, and may take {shown}.");
            self.find(FindingCode::SpenderIsEoa, message);
        }
        self.measured.effects.rights.push(right);
    }

    fn standing(&self, token: Address, spender: Address, via: Option<Address>) -> Option<U256> {
        let owner = self.wallet;
        self.state?.word(&match via {
            Some(via) => Query::glance(via, &Permit2::allowanceCall { owner, token, spender }),
            None => Query::glance(token, &Erc20::allowanceCall { owner, spender }),
        })
    }

    fn transfer(&mut self, token: Address, to: Address, amount: U256) {
        let label = self.label(token);
        if amount.is_zero() || to == self.wallet {
            return;
        }
        if to == token {
            let message = format!("The tokens go to the token's own contract, {token}.");
            self.find(FindingCode::RecipientIsToken, message);
        }
        let sides = [(self.wallet, Direction::Out, to), (to, Direction::In, self.wallet)];
        let changes = sides.map(|(account, direction, counterparty)| BalanceChange {
            account: account.into(),
            asset: Asset::Token(token.into()),
            amount: Amount(amount),
            direction,
            standard: Some(Standard::Erc20),
            label: label.clone(),
            token_id: None,
            counterparty: Some(counterparty.into()),
            chain: self.chain,
            step: Some(self.step),
        });
        self.measured.effects.changes.extend(changes);
    }

    fn label(&mut self, token: Address) -> TokenLabel {
        let Some(state) = self.state else { return TokenLabel::default() };
        if state.has_no_code(token) {
            let message = format!("The token {token} has no code on {}.", self.chain);
            self.find(FindingCode::NoCodeAtTarget, message);
        }
        label::read(state, token)
    }

    fn unmetered(&mut self, cause: String) {
        let message = format!("{cause}, so its signature may allow more than is shown.");
        self.find(FindingCode::UnmeteredMessage, message);
    }

    fn find(&mut self, code: FindingCode, message: String) {
        self.measured.findings.push(code.at(self.step, message));
    }
}
