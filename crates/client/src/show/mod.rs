//! What a person reads in the terminal.

mod outcome;
mod review;
mod sheet;
mod steps;

pub use outcome::{awaited, outcome, people, standing};
pub use review::{finding, party, review, token};
pub use sheet::{Sheet, Tone, may_colour};
