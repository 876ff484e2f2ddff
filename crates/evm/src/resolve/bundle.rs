//! Gas in an ERC-4337 bundle. The wallet pays it as an ordinary transfer, which must not pass for an outflow.

use alloy_primitives::{Address, Log, U256, address};
use alloy_sol_types::SolEvent;
use lockgate_core::{
    Asset,
    evidence::{BalanceChange, Direction},
};

use crate::{abi::interfaces::EntryPoint, trace::Frame};

/// Versions 0.6 to 0.9.
const ENTRY_POINTS: [Address; 4] = [
    address!("0x5FF137D4b0FDCD49DcA30c7CF57E578a026d2789"),
    address!("0x0000000071727De22E5E9d8BAf0edAc6f37da032"),
    address!("0x4337084D9E255Ff0702461CF8895CE9E3b5Ff108"),
    address!("0x433709009B8330FDa32311DF1C2AFA402eD8D009"),
];

pub struct BundleGas {
    entry_point: Address,
    /// What the wallet paid into its deposit at the EntryPoint while it was validated.
    pub prefund: U256,
    /// What its operations then cost that deposit.
    cost: U256,
    /// The EntryPoint, the bundler, and those whom the EntryPoint paid.
    collectors: Vec<Address>,
}

impl BundleGas {
    /// `None` unless the transaction is someone else's call to an EntryPoint.
    pub fn of(wallet: Address, root: &Frame, logs: &[Log]) -> Option<Self> {
        let entry_point = root.to.filter(|to| ENTRY_POINTS.contains(to) && root.from != wallet)?;
        let paid = |frame: &Frame| frame.value.filter(|_| frame.kind == "CALL").unwrap_or_default();
        // The EntryPoint validates an account directly, and executes through a call to itself.
        let prefund = (root.calls.iter())
            .filter(|frame| root.error.is_none() && frame.to == Some(wallet))
            .flat_map(Frame::flattened)
            .filter(|(frame, stands)| *stands && frame.from == wallet && frame.to == root.to)
            .fold(U256::ZERO, |sum, (frame, _)| sum.saturating_add(paid(frame)));
        let cost = (logs.iter().filter(|log| log.address == entry_point))
            .filter_map(|log| EntryPoint::UserOperationEvent::decode_log(log).ok())
            .filter(|operation| operation.sender == wallet && operation.paymaster.is_zero())
            .fold(U256::ZERO, |sum, operation| sum.saturating_add(operation.gasCost));
        let payees = root.calls.iter().filter(|frame| !paid(frame).is_zero());
        let collectors = payees.filter_map(|frame| frame.to).chain([entry_point, root.from]);
        let collectors = collectors.filter(|account| *account != wallet).collect();
        Some(Self { entry_point, prefund, cost, collectors })
    }

    /// Whether the change is only gas. What the wallet loses beyond that, its deposit included, still shows.
    pub fn explains(&self, change: &BalanceChange) -> bool {
        if change.asset == Asset::Native {
            return change.account.evm().is_some_and(|account| self.collectors.contains(&account));
        }
        // The EntryPoint has a `balanceOf`, so a deposit is measured as a token.
        let direction = if self.prefund > self.cost { Direction::In } else { Direction::Out };
        change.asset == Asset::Token(self.entry_point.into())
            && (change.direction, change.amount.0) == (direction, self.prefund.abs_diff(self.cost))
    }
}
