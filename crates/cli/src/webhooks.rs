//! The `[[webhook]]` tables of the configuration file.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use lockgate_core::{action::ActionState, limits::NAME_CHARS};
use lockgate_store::{Store, Subscription, Topic};
use lockgate_webhooks::{Receiver, Secret, limits};
use serde::Deserialize;

use crate::{config::expand, plugins::variable};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    /// What the store, the log and the metrics know it by.
    name: String,
    url: String,
    /// Untyped, since the parser's report of a wrong type would quote what may be a secret.
    secret: toml::Value,
    events: Option<Vec<Topic>>,
    accounts: Option<Vec<String>>,
    states: Option<Vec<ActionState>>,
    timeout_seconds: Option<u64>,
}

/// What any command needs to write events: no variable is read.
pub fn subscriptions(tables: &[WebhookConfig]) -> Result<Vec<Subscription>> {
    let most = limits::WEBHOOKS;
    ensure!(tables.len() <= most, "webhook: there may be at most {most} tables");
    let subscription = |(index, table): (usize, &WebhookConfig)| {
        let is_new = tables[..index].iter().all(|earlier| earlier.name != table.name);
        ensure!(is_new, "webhook[{index}].name: an earlier webhook has it; choose another");
        table.subscription(&format!("webhook[{index}]"))
    };
    tables.iter().enumerate().map(subscription).collect()
}

/// What a server needs to deliver them. A misspelt account is refused, since it would lose events without a word.
/// Where there is no `store` yet, the accounts are not checked.
pub async fn receivers(tables: &[WebhookConfig], store: Option<&Store>) -> Result<Vec<Receiver>> {
    let mut receivers = vec![];
    for (index, table) in tables.iter().enumerate() {
        let key = format!("webhook[{index}]");
        receivers.push(table.receiver(&key)?);
        let Some(store) = store else { continue };
        for account in table.accounts.iter().flatten() {
            store.account(account).await.with_context(|| format!("{key}.accounts"))?;
        }
    }
    Ok(receivers)
}

impl WebhookConfig {
    fn receiver(&self, key: &str) -> Result<Receiver> {
        let seconds = self.timeout_seconds.unwrap_or(limits::DEFAULT_TIMEOUT_SECONDS);
        let most = limits::MAX_TIMEOUT_SECONDS;
        ensure!((1..=most).contains(&seconds), "{key}.timeout_seconds: must be from 1 to {most}");
        let secrets = self.secrets().with_context(|| format!("{key}.secret"))?;
        let url = expand(&format!("{key}.url"), &self.url)?;
        Receiver::new(self.name.clone(), &url, secrets, Duration::from_secs(seconds))
            .map_err(|cause| anyhow!("{key}.url: {cause}"))
    }

    fn secrets(&self) -> Result<Vec<Secret>> {
        let named =
            self.secret.as_array().map_or(std::slice::from_ref(&self.secret), Vec::as_slice);
        let most = limits::SECRETS;
        ensure!((1..=most).contains(&named.len()), "a list must hold from 1 to {most} secrets");
        let read = |name| Secret::parse(variable(name)?.trim()).map_err(anyhow::Error::msg);
        named.iter().map(read).collect()
    }

    fn subscription(&self, key: &str) -> Result<Subscription> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        ensure!(
            (1..=NAME_CHARS).contains(&self.name.len()) && self.name.bytes().all(is_plain),
            "{key}.name: must be 1 to {NAME_CHARS} letters, digits, - or _"
        );
        let cause = "is empty; leave it out to hear of all";
        ensure!(!self.accounts.as_ref().is_some_and(Vec::is_empty), "{key}.accounts: {cause}");
        ensure!(!self.states.as_ref().is_some_and(Vec::is_empty), "{key}.states: {cause}");
        // A receiver that was written for Actions alone would take any other event for one.
        let topics = self.events.clone().unwrap_or(vec![Topic::Action]);
        ensure!(!topics.is_empty(), "{key}.events: is empty; leave it out to hear of Actions");
        ensure!(
            self.states.is_none() || topics.contains(&Topic::Action),
            "{key}.states: is about Actions; add \"action\" to `events`"
        );
        Ok(Subscription {
            webhook: self.name.clone(),
            topics,
            accounts: self.accounts.clone().unwrap_or_default(),
            states: self.states.clone().unwrap_or_default(),
        })
    }
}
