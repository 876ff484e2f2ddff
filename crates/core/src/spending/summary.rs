//! A period's spending at a glance: by day, by asset and by who proposed it.

use std::collections::BTreeMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Booked, Tally, Total, totals::Dollars};
use crate::{Timestamp, TokenId, Who, names::Names};

const DAY_SECONDS: u64 = 24 * 60 * 60;

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SpendingSummary)]
pub struct Summary {
    pub spent: Dollars,
    pub assets: Vec<Total>,
    /// Those on which anything was spent, oldest first.
    pub days: Vec<Day>,
    pub proposers: Vec<Proposer>,
    /// Lines that are in no total, as their amount was not measured.
    pub uncounted_lines: u64,
    /// Why spending may be missing.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = SpendingDay)]
pub struct Day {
    /// A whole number of days after the period's start.
    pub from: Timestamp,
    pub spent: Dollars,
    pub transactions: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = SpendingProposer)]
pub struct Proposer {
    pub token: TokenId,
    /// As it was called when it last spent. Null from an earlier release.
    pub who: Option<Who>,
    pub spent: Dollars,
    pub assets: Vec<Total>,
}

#[derive(Default)]
pub struct Summariser {
    start: Timestamp,
    spent: Dollars,
    assets: Tally,
    days: BTreeMap<u64, (Dollars, u64)>,
    proposers: BTreeMap<TokenId, (Option<Who>, Dollars, Tally)>,
}

impl Summariser {
    pub fn from(start: Timestamp) -> Self {
        Self { start, ..Self::default() }
    }

    pub fn add(&mut self, Booked { time, proposer, booking, .. }: Booked) {
        let day = time.0.saturating_sub(self.start.0) / DAY_SECONDS;
        let (of_day, transactions) = self.days.entry(day).or_default();
        let (who, of_proposer, assets) = self.proposers.entry(proposer).or_default();
        for total in [&mut self.spent, of_day, of_proposer] {
            booking.items.iter().for_each(|item| total.add_item(item));
        }
        *transactions += 1;
        assets.add(&booking);
        self.assets.add(&booking);
        *who = booking.proposer;
    }

    pub fn summary(self, names: &Names, warnings: Vec<String>) -> Summary {
        let day = |(day, (spent, transactions))| Day {
            from: self.start + day * DAY_SECONDS,
            spent,
            transactions,
        };
        let proposer = |(token, (who, spent, assets)): (_, (_, _, Tally))| Proposer {
            token,
            who,
            spent,
            assets: assets.totals(names),
        };
        Summary {
            spent: self.spent,
            days: self.days.into_iter().map(day).collect(),
            proposers: self.proposers.into_iter().map(proposer).collect(),
            uncounted_lines: self.assets.uncounted_lines,
            assets: self.assets.totals(names),
            warnings,
        }
    }
}
