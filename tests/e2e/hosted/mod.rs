//! Transactions that the server signs under a grant and sends itself. The node is the judge of every count and balance.

/// Makes a test for each family out of each `fn scenario<N: Node>()`.
macro_rules! on_both_nodes {
    ($($scenario:ident),* $(,)?) => {
        mod evm {
            $(#[test]
            fn $scenario() {
                super::$scenario::<$crate::hosted::nodes::EvmNode>();
            })*
        }
        mod svm {
            $(#[test]
            fn $scenario() {
                super::$scenario::<$crate::hosted::nodes::SvmNode>();
            })*
        }
    };
}

mod authority;
mod budgets;
mod crashes;
mod fees;
mod legs;
mod nodes;
mod nonces;
mod outages;
mod refusals;
mod restores;
mod revocation;
mod scene;
mod solana;
mod solana_floors;
mod solana_nodes;
