//! Delivers the store's outbox to the operator's receivers, as Standard Webhooks.

mod deliver;
pub mod limits;
mod receiver;
mod secret;

pub use deliver::deliver;
pub use receiver::Receiver;
pub use secret::Secret;
