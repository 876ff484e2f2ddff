//! What operations have put together for one Build.

use lockgate_core::{
    Code, Error, Family, Result, build::OperationCall, evidence::Preference, limits,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    host::Lane,
    route::{Bound, Route},
};

/// One step: a transaction or a message.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    pub family: Family,
    pub lane: Lane,
    /// A stage body.
    pub body: Value,
    /// What the route that commits it has asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<Preference>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Draft {
    pub items: Vec<Item>,
    pub operations: Vec<OperationCall>,
    /// Some item came from the caller through a host tool, so the Build is not the App's own.
    pub has_explicit: bool,
    /// What goes on, in this order, once the Build has completed.
    pub routes: Vec<Route>,
}

impl Draft {
    pub fn append(&mut self, later: Self) {
        let offset = self.items.len();
        for mut route in later.routes {
            route.map_promises(|step| Bound::Promised(step + offset));
            self.routes.push(route);
        }
        self.items.extend(later.items);
        self.operations.extend(later.operations);
        self.has_explicit |= later.has_explicit;
    }

    pub fn execution(&self) -> Result<Option<Preference>> {
        let mut asked = self.items.iter().filter_map(|item| item.execution);
        let first = asked.next();
        let cause = "its steps ask for different ways of sending, and one Build has one";
        asked
            .all(|other| Some(other) == first)
            .then_some(first)
            .ok_or_else(|| Error::invalid("aa_preference", cause))
    }

    /// The family of a draft that one Build can hold.
    pub fn family(&self) -> Result<Family> {
        let Some(first) = self.items.first() else {
            let cause = "it stages nothing; POST to its href for its value";
            return Err(Code::OperationFailed.at("operation", cause));
        };
        if self.items.len() > limits::ACTIONS {
            let cause = format!("a Build holds at most {} steps", limits::ACTIONS);
            return Err(Code::TooLarge.at("operations", cause));
        }
        let cause = match self
            .items
            .iter()
            .find(|item| (item.family, item.lane) != (first.family, first.lane))
        {
            None => return Ok(first.family),
            Some(other) if other.family != first.family => "EVM and Solana steps",
            Some(other) if [first.lane, other.lane].contains(&Lane::Message) => {
                "messages and transactions"
            }
            Some(_) => "Solana instructions and complete transactions",
        };
        Err(Error::invalid("operations", format!("one Build cannot hold both {cause}")))
    }
}
