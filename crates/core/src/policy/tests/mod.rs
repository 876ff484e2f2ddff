//! Seeded property tests.

mod budgets;
mod messages;
mod terms;
mod untraced;
