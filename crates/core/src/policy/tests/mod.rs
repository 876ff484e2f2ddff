//! Seeded property tests, and each rule alone.

mod budgets;
mod changes;
mod debts;
mod messages;
mod rules;
mod terms;
mod untraced;
