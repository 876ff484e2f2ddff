//! Lockgate on geth, and on other chains' and clients' rules in front of it. geth judges every amount.

/// Runs each `fn scenario(fork: Fork, engine: Engine)` as four tests, such as `amsterdam::revm::scenario`.
macro_rules! on_both_forks_and_engines {
    ($($scenario:ident),* $(,)?) => {
        on_both_forks_and_engines!(@module osaka, Osaka, $($scenario),*);
        on_both_forks_and_engines!(@module amsterdam, Amsterdam, $($scenario),*);
    };
    (@module $module:ident, $fork:ident, $($scenario:ident),*) => {
        mod $module {
            use crate::harness::*;

            on_both_engines!($($scenario),*);
            $(fn $scenario(engine: Engine) {
                super::$scenario(Fork::$fork, engine);
            })*
        }
    };
}

mod cancelling;
mod chains;
mod doctor;
mod forks;
mod lagging;
mod lifecycle;
mod load;
mod pruning;
mod readme;
mod replaced;
mod rules;
mod scene;
mod sending;
mod traces;
