//! One scenario, run on each of the two EVM engines.

use super::{Anvil, Evm, EvmPeer, Home, evm_chain, payment};

/// Runs each `fn scenario(engine: Engine)` as two tests, `revm::scenario` and `node::scenario`.
macro_rules! on_both_engines {
    ($($scenario:ident),* $(,)?) => {
        $crate::harness::on_both_engines!(@module revm, Revm, $($scenario),*);
        $crate::harness::on_both_engines!(@module node, Node, $($scenario),*);
    };
    (@module $module:ident, $engine:ident, $($scenario:ident),*) => {
        mod $module {
            $(#[test]
            fn $scenario() {
                super::$scenario($crate::harness::Engine::$engine);
            })*
        }
    };
}
pub(crate) use on_both_engines;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Revm,
    Node,
}

impl Engine {
    /// As the configuration and the report spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Revm => "revm",
            Self::Node => "eth_simulateV1",
        }
    }

    /// `lockgate serve` with this engine on a new anvil, and one confirmation.
    pub fn start(self) -> Evm {
        self.start_on(Anvil::start(), "")
    }

    /// The same on `node`, with more keys for its `[[evm]]` table.
    pub fn start_on(self, node: EvmPeer, chain_keys: &str) -> Evm {
        let url = node.url.clone();
        self.start_at(node, &url, chain_keys)
    }

    /// The same, reaching `node` at `url`. Fails unless a report then names this engine.
    pub fn start_at(self, node: EvmPeer, url: &str, chain_keys: &str) -> Evm {
        let (chain, name) = (evm_chain(node.chain_id, &[url]), self.name());
        let settings = format!("{chain}confirmations = 1\nengine = {name:?}\n{chain_keys}");
        let evm = Evm::serve_from(node, Home::configured(&settings));
        assert_eq!(evm.build(&[payment(1)])["report"]["chains"][0]["engine"], name);
        evm
    }
}
