//! Who may sign: linking, modes, grants, held Actions and the audit log.

/// Makes a test on each family out of each `fn scenario(scene: Scene)`.
macro_rules! on_both_families {
    ($($scenario:ident),* $(,)?) => {
        mod evm {
            $(#[test]
            fn $scenario() {
                super::$scenario(super::Scene::evm());
            })*
        }
        mod svm {
            $(#[test]
            fn $scenario() {
                super::$scenario(super::Scene::svm());
            })*
        }
    };
}

mod audit;
mod budgets;
mod held;
mod linking;
mod modes;
mod rules;
pub mod scene;
mod scopes;

use scene::{Scene, put};

use crate::harness::*;
