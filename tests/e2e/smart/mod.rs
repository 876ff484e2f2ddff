//! Smart accounts on geth, with published account code, a real bundler and paymaster, and real Safes.
//! Safe's Transaction Service is a stand-in, which Safe's own client reads.

/// Runs `fn scenario(kind: Kind)` as one test for each of these kinds.
macro_rules! on_kinds {
    ($scenario:ident: $($name:ident = $kind:ident),* $(,)?) => {
        mod $scenario {
            $(#[test]
            fn $name() {
                super::$scenario($crate::smart::scene::Kind::$kind);
            })*
        }
    };
}

mod crashes;
mod enforcement;
mod honest;
mod model;
mod old_rights;
mod operations;
mod safes;
mod scene;
mod upgrades;
