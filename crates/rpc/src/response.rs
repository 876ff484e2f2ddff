//! Reads one HTTP response: which calls it answers, and why not the others.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    Call, NodeError,
    fault::{Fault, Reason},
    reply::Answer,
    secrets::Secrets,
    wording::Kind,
};

pub(crate) struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct Heard {
    /// By the call's id, each at most once.
    pub answers: Vec<(usize, Answer)>,
    /// Given whenever a call is left without an answer.
    pub shortfall: Option<Shortfall>,
    /// The host turned the request away. That is about these calls only if it still answers others.
    pub is_turned_away: bool,
}

#[derive(Debug)]
pub(crate) enum Shortfall {
    /// The node says that the batch is too large, and perhaps how large one may be.
    BatchSize(Option<usize>),
    /// The batch failed, over its size or over one call in it.
    Batch,
    Fault(Fault),
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    id: Value,
    /// `null` is a result, unlike a missing key.
    #[serde(default, deserialize_with = "present")]
    result: Option<Box<RawValue>>,
    error: Option<Value>,
}

fn present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(deserializer).map(Some)
}

/// The body, sorted by what can be paired with a call.
#[derive(Default)]
struct Contents {
    results: Vec<(usize, Box<RawValue>)>,
    /// Without an id, an error is about the request as a whole.
    errors: Vec<(Option<usize>, NodeError)>,
    backoff: Option<Duration>,
    is_json_rpc: bool,
}

impl From<Fault> for Heard {
    fn from(fault: Fault) -> Self {
        Self { shortfall: Some(Shortfall::Fault(fault)), ..Self::default() }
    }
}

impl Response {
    /// `ids` are the places in `calls` of those that were sent.
    pub(crate) fn heard(&self, calls: &[Call], ids: &[usize], secrets: &Secrets) -> Heard {
        let Contents { results, errors, backoff, is_json_rpc } = self.contents(calls, ids, secrets);
        let mut answers: Vec<_> = results.into_iter().map(|(id, raw)| (id, Ok(raw))).collect();
        if answers.len() == ids.len() {
            return Heard { answers, ..Heard::default() };
        }
        let of_kind = |kind| errors.iter().map(|(_, error)| error).find(|error| error.kind == kind);
        let reason = errors.first().map(|(_, error)| error.reason()).unwrap_or_default();
        let retry_after = self.retry_after.or(backoff);
        let is_limited = self.status == 429 || self.status == 503 && retry_after.is_some();
        let paired = errors.iter().filter(|(id, _)| id.is_some()).count();
        let is_whole = answers.len() + paired == ids.len() && paired == errors.len();

        let shortfall = if let Some(error) = of_kind(Kind::OutOfQuota) {
            Shortfall::Fault(Fault::Refusing(error.reason()))
        } else if let Some(error) = of_kind(Kind::BatchRefused).filter(|_| ids.len() > 1) {
            let numbers = error.message.split(|letter: char| !letter.is_ascii_digit());
            let mut numbers = numbers.filter_map(|digits| digits.parse().ok());
            Shortfall::BatchSize(numbers.find(|most| (1..ids.len()).contains(most)))
        } else if is_limited || of_kind(Kind::RateLimited).is_some() {
            let reason = of_kind(Kind::RateLimited).map_or(reason, NodeError::reason);
            Shortfall::Fault(Fault::RateLimited { reason, retry_after })
        } else if matches!(self.status, ..200 | 300..400 | 408 | 502..) {
            Shortfall::Fault(Fault::Status(self.status, reason))
        } else if let [id] = ids {
            let is_turned_away = !self.is_success() || !is_whole;
            return match errors.into_iter().next() {
                Some((_, error)) => self.sole_error(*id, error, is_json_rpc, is_turned_away),
                None => self.unreadable(reason).into(),
            };
        } else if self.is_success() && is_whole && !is_blanket(calls, ids, &errors) {
            answers.extend(errors.into_iter().filter_map(|(id, error)| Some((id?, Err(error)))));
            return Heard { answers, ..Heard::default() };
        } else {
            return Heard { answers, shortfall: Some(Shortfall::Batch), is_turned_away: true };
        };
        Heard { answers, shortfall: Some(shortfall), is_turned_away: false }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn unreadable(&self, reason: Reason) -> Fault {
        if self.is_success() { Fault::Malformed } else { Fault::Status(self.status, reason) }
    }

    /// Hosts give a call's error under any status, and some without JSON-RPC around it.
    fn sole_error(
        &self,
        id: usize,
        mut error: NodeError,
        is_json_rpc: bool,
        is_turned_away: bool,
    ) -> Heard {
        match (error.kind, self.status) {
            (Kind::Other | Kind::Unsupported, 401..=405 | 501) => error.kind = Kind::Forbidden,
            (Kind::NoMethod | Kind::Forbidden, 400..) => {}
            _ if !is_json_rpc => return self.unreadable(error.reason()).into(),
            (Kind::Other | Kind::Unsupported, 500) => error.kind = Kind::Busy,
            _ => {}
        }
        if !is_json_rpc {
            error.message = format!("HTTP {}{}", self.status, error.reason());
        }
        let is_turned_away = error.kind == Kind::Forbidden || is_turned_away && !error.is_revert();
        Heard { answers: vec![(id, Err(error))], shortfall: None, is_turned_away }
    }

    fn contents(&self, calls: &[Call], ids: &[usize], secrets: &Secrets) -> Contents {
        let method =
            |id: Option<usize>| id.or(ids.first().copied()).map_or("", |id| calls[id].method);
        let body = self.body.trim_ascii();
        let entries = match body.first() {
            Some(b'[') => serde_json::from_slice(body),
            _ => serde_json::from_slice(body).map(|entry| vec![entry]),
        };
        let mut entries: Vec<Entry> = entries.unwrap_or_default();
        entries.retain(|entry| entry.result.is_some() || entry.error.is_some());
        if entries.is_empty() {
            let error = NodeError::new(method(None), &complaint(body), secrets);
            return Contents { errors: vec![(None, error)], ..Contents::default() };
        }

        let mut contents = Contents { is_json_rpc: true, ..Contents::default() };
        let mut unpaired = ids.to_vec();
        // A node that gives an id twice, or one that we did not send, may have mixed up the others too.
        let mut is_muddled = false;
        for Entry { id: given, result, error } in entries.into_iter().take(ids.len() + 1) {
            let place = unpaired.iter().position(|id| given == *id);
            let id = place.map(|place| unpaired.remove(place));
            is_muddled |= id.is_none() && (error.is_none() || !given.is_null());
            if let Some(error) = error {
                contents.backoff = contents.backoff.or(backoff(&error["data"]));
                contents.errors.push((id, NodeError::new(method(id), &error, secrets)));
            } else {
                contents.results.extend(id.zip(result));
            }
        }
        if is_muddled {
            contents.results.clear();
            contents.errors.iter_mut().for_each(|(id, _)| *id = None);
        }
        contents
    }
}

/// Some hosts give each call of a batch the refusal that is meant for one method in it.
fn is_blanket(calls: &[Call], ids: &[usize], errors: &[(Option<usize>, NodeError)]) -> bool {
    errors.len() == ids.len()
        && errors.iter().all(|(_, error)| error.is_refusal())
        && ids.windows(2).any(|pair| calls[pair[0]].method != calls[pair[1]].method)
}

/// A body that is not JSON-RPC: an error with nothing around it, or plain text. A web page tells nothing.
fn complaint(body: &[u8]) -> Value {
    match serde_json::from_slice(body) {
        Ok(error) => error,
        Err(_) if matches!(body.first(), Some(b'<' | b'{' | b'[')) => Value::Null,
        Err(_) => String::from_utf8_lossy(body).into(),
    }
}

/// Infura's counterpart of `Retry-After`.
fn backoff(data: &Value) -> Option<Duration> {
    let seconds = data["backoff_seconds"].as_f64().or(data["rate"]["backoff_seconds"].as_f64());
    Duration::try_from_secs_f64(seconds?).ok()
}
