//! What one node can do, for `lockgate doctor`. Each family says what to ask.

use lockgate_core::Result;

use crate::{Call, Rpc};

/// A node that answers, and that serves its chain.
#[derive(Debug)]
pub struct Examination {
    /// Its latest block or slot.
    pub head: u64,
    /// `None` for a chain that may stand still.
    pub head_age_seconds: Option<u64>,
    /// The engine that simulated a payment, or why none could.
    pub simulation: Result<String>,
    pub gaps: Vec<Gap>,
    /// What the node's plan costs in evidence, in plain sentences.
    pub costs: Vec<String>,
    /// Where the node's rules are not those that Lockgate expected or was told.
    pub notices: Vec<String>,
    /// Of what the chain's table names beside its nodes.
    pub checks: Vec<Check>,
}

#[derive(Debug)]
pub struct Check {
    /// What was found, in a sentence.
    pub outcome: Result<String>,
    pub fix: &'static str,
}

/// A method that the node would not serve.
#[derive(Debug)]
pub struct Gap {
    pub method: &'static str,
    pub need: Need,
    /// The node's words, cleared of credentials.
    pub answer: String,
}

/// Each says what the method is for.
#[derive(Debug, Clone, Copy)]
pub enum Need {
    Required(&'static str),
    Optional(&'static str),
}

/// A call that changes nothing.
pub struct Trial {
    call: Call,
    need: Need,
    must_succeed: bool,
}

impl Trial {
    pub fn succeeds(call: Call, need: Need) -> Self {
        Self { call, need, must_succeed: true }
    }

    /// For a call whose arguments a good node may refuse.
    pub fn is_known(call: Call, need: Need) -> Self {
        Self { call, need, must_succeed: false }
    }
}

impl Rpc {
    /// One call at a time, since some hosts refuse a whole batch over one method.
    pub async fn gaps(&self, trials: Vec<Trial>) -> Result<Vec<Gap>> {
        let mut gaps = vec![];
        for Trial { call, need, must_succeed } in trials {
            let method = call.method;
            let answer = match self.each([call]).await {
                Ok([reply]) => match reply.error() {
                    Some(error) if must_succeed || error.is_refusal() => error.message.clone(),
                    _ => continue,
                },
                Err(outage) if matches!(need, Need::Optional(_)) => outage.message,
                Err(outage) => return Err(outage),
            };
            gaps.push(Gap { method, need, answer });
        }
        Ok(gaps)
    }
}
