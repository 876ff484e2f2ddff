//! Checks what a wallet reported against the cluster.

mod expiry;
mod history;
mod landed;
mod matching;
mod observe;
mod order;
mod outcome;
mod signatures;
mod statuses;

pub use expiry::Finality;
pub use history::{baseline, first_block, unreported};
pub use landed::Landed;
pub use observe::observe;
pub use outcome::measure;
pub use signatures::{signed_transaction, verify_challenge, verify_signatures};
pub use statuses::Statuses;
