//! Asks a model behind an OpenAI-compatible endpoint, and takes only a whole reply to a whole prompt.

mod config;
mod endpoint;
mod fault;
mod needs;
pub mod reply;
mod window;

use std::collections::{BTreeSet, HashMap};

use lockgate_core::{Code, Error, Result};
use parking_lot::Mutex;
use serde_json::Value;

pub use config::ModelConfig;

use self::{
    endpoint::Endpoint,
    fault::{Fault, Patience},
    needs::Need,
    reply::PartialReply,
};
use crate::turn::Reply;

/// Is given a reply's text so far. It starts again from nothing when a request is repeated.
pub type Listener<'a> = dyn FnMut(&str) + Send + 'a;

pub struct Model {
    pub(crate) config: ModelConfig,
    endpoint: Endpoint,
    /// By the model's name. A restart only costs the requests that learn them again.
    habits: Mutex<HashMap<String, Habits>>,
}

#[derive(Default)]
struct Habits {
    needs: BTreeSet<Need>,
    /// It has read a prompt whole for few tokens, as one does that shortens tools' schemas.
    shortens_tools: bool,
}

impl Model {
    /// The error starts with the key that is wrong.
    pub fn new(config: ModelConfig) -> Result<Self, String> {
        config.check()?;
        Ok(Self { endpoint: Endpoint::new(&config)?, config, habits: Mutex::default() })
    }

    pub(crate) fn check_name(&self, asked: &String) -> Result<()> {
        let offered = [std::slice::from_ref(&self.config.name), &self.config.alternatives].concat();
        if offered.contains(asked) {
            return Ok(());
        }
        Err(Error::invalid("model", format!("this server offers only {}", offered.join(", "))))
    }

    /// Names one model at one host. Another would refuse the reasoning that this one wants back.
    pub(crate) fn author(&self, name: &str) -> String {
        format!("{name}@{}", self.endpoint.host())
    }

    pub(crate) async fn ask(&self, request: &Value, listener: &mut Listener<'_>) -> Result<Reply> {
        let whole = async {
            let reply = self.insist(request, listener).await?;
            self.require_whole_prompt(request, &reply.usage).await?;
            Ok(reply.finish(self.author(name_in(request)))?)
        };
        whole.await.map_err(|fault: Fault| {
            Code::OperationFailed.because(format!("the model {}", fault.explain(&self.config)))
        })
    }

    /// Tries again for as long as the fault may pass, or says what the request lacks.
    async fn insist(
        &self,
        request: &Value,
        listener: &mut Listener<'_>,
    ) -> Result<PartialReply, Fault> {
        let mut needs = self.with_habits(request, |habits| habits.needs.clone());
        needs.extend(Need::shown_by(request));
        let mut patience = Patience::default();
        loop {
            match self.endpoint.stream(&needs::met(request, &needs), listener).await {
                Ok(reply) => {
                    // Only now, since a refusal may have quoted a user's words.
                    self.with_habits(request, |habits| habits.needs.extend(needs));
                    return Ok(reply);
                }
                Err(Fault::Refused { lacks: Some(need), .. }) if needs.insert(need) => {}
                Err(fault) => tokio::time::sleep(patience.pause_after(&fault).ok_or(fault)?).await,
            }
        }
    }

    fn with_habits<T>(&self, request: &Value, work: impl FnOnce(&mut Habits) -> T) -> T {
        work(self.habits.lock().entry(name_in(request).to_owned()).or_default())
    }
}

fn name_in(request: &Value) -> &str {
    request["model"].as_str().unwrap_or_default()
}

/// The elements of an array, or none.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
