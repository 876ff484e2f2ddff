//! Seeded property tests.

mod budgets;
mod debts;
mod messages;
mod terms;
mod untraced;
