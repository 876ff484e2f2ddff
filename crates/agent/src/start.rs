//! Starting a turn, once for each `Idempotency-Key`, and one at a time in a conversation.

use lockgate_apps::Selection;
use lockgate_core::{
    Address, Caller, Chain, Cluster, Code, Error, Family, Result, Scope, Whole, app::DEFAULT_APP,
    attest, random_id, text,
};
use lockgate_pipeline::check_key;
use lockgate_store::{
    Conversation, EventBody, IdempotencyKey, NewTurn, Sender, StoredTurn, TurnState,
    no_such_conversation,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{Agent, EventPage, limits, turn::Turn};

/// A lost race ends in a repeat or a conflict on the next try, unless whole turns pass in between.
const TRIES: usize = 4;
const FIRST_TITLE_CHARS: usize = 60;

/// Other fields, such as `clientId` and `applicationId`, are ignored.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnRequest {
    message: String,
    /// The conversation to go on with. An id that is new, or none, opens one.
    session_id: Option<String>,
    /// `default` if left out. A conversation keeps its App.
    app: Option<String>,
    /// One of the models that the server offers.
    model: Option<String>,
    /// Left out, it is that of the turn before.
    user_state: Option<UserState>,
    /// The `cursor` of the last page that you have, to be answered from there and miss no event between turns.
    // It is no part of what a repeat must equal.
    #[serde(skip_serializing)]
    #[schema(value_type = Option<String>)]
    cursor: Option<Value>,
}

/// What the user has connected. A tool that needs a wallet which is not linked, or a chain that we lack, is refused.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
struct UserState {
    evm: Option<EvmState>,
    svm: Option<SvmState>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
struct EvmState {
    address: Option<Address>,
    #[serde(alias = "chainId")]
    chain_id: Option<Whole>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
struct SvmState {
    address: Option<Address>,
    cluster: Option<Cluster>,
}

impl UserState {
    fn selected(&self) -> Result<(Vec<Address>, Vec<Chain>)> {
        let evm =
            self.evm.as_ref().map(|evm| (evm.address, evm.chain_id.map(|id| Chain::Evm(id.0))));
        let svm = self.svm.as_ref().map(|svm| (svm.address, svm.cluster.map(Chain::Svm)));
        let (mut wallets, mut chains) = (vec![], vec![]);
        for (family, chosen) in [(Family::Evm, evm), (Family::Svm, svm)] {
            let (wallet, chain) = chosen.unwrap_or_default();
            if wallet.is_some_and(|wallet| wallet.family() != family) {
                let cause = format!("must be an {family} address");
                return Err(Error::invalid(format!("userState.{family}.address"), cause));
            }
            wallets.extend(wallet);
            chains.extend(chain);
        }
        Ok((wallets, chains))
    }
}

impl TurnRequest {
    fn check(&self) -> Result<()> {
        if self.message.trim().is_empty() {
            return Err(Error::invalid("message", "is empty"));
        }
        if self.message.chars().count() > limits::MESSAGE_CHARS {
            let cause = format!("is over the limit of {} characters", limits::MESSAGE_CHARS);
            return Err(Code::TooLarge.at("message", cause));
        }
        let fits_a_path = |id: &String| {
            id.len() <= limits::SESSION_ID_CHARS
                && id.contains(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c))
        };
        if !self.session_id.iter().all(fits_a_path) {
            let most = limits::SESSION_ID_CHARS;
            let cause = format!("must be 1 to {most} letters and digits, with any of _-.:");
            return Err(Error::invalid("sessionId", cause));
        }
        Ok(())
    }

    fn new_conversation(&self) -> Conversation {
        let words = Vec::from_iter(self.message.split_whitespace().take(FIRST_TITLE_CHARS));
        Conversation::new(
            self.session_id.clone().unwrap_or_else(|| random_id("ses")),
            self.app.clone().unwrap_or_else(|| DEFAULT_APP.to_owned()),
            text::inert(&words.join(" "), FIRST_TITLE_CHARS),
        )
    }

    fn first_events(&self, new: Option<&Conversation>) -> Vec<EventBody> {
        let mut events = vec![
            EventBody::Message {
                sender: Sender::User,
                content: self.message.clone(),
                message_key: None,
            },
            EventBody::TurnStateChanged { state: TurnState::Processing },
        ];
        events.extend(new.map(|new| EventBody::TitleChanged { title: new.title.clone() }));
        events
    }
}

impl Agent {
    /// Returns the events from the start of the turn or from the cursor, without waiting for the model.
    pub async fn start(
        &self,
        caller: &Caller,
        key: &str,
        request: TurnRequest,
    ) -> Result<EventPage> {
        caller.require(Scope::AgentWrite)?;
        check_key(key)?;
        request.check()?;
        let key = IdempotencyKey {
            account: caller.account.clone(),
            route: "agent/chat".to_owned(),
            key: key.to_owned(),
            fingerprint: attest::digest(&request)?,
        };
        for tried in 0..TRIES {
            // The conversation is read before the key, so a twin of this request is never taken for a rival.
            let (known, last) = self.latest(caller, request.session_id.as_deref()).await?;
            match self.store.key_use(&key).await? {
                Some(first) if first == key.fingerprint => {
                    return self.started(caller, &key, &request).await;
                }
                Some(_) => {
                    let cause = "it started another turn; use a new key";
                    return Err(Code::IdempotencyConflict.at("Idempotency-Key", cause));
                }
                // The id is taken, by a conversation that this token does not see.
                None if tried > 0 && known.is_none() => return Err(no_such_conversation()),
                None => {}
            }
            let conversation = &known.unwrap_or_else(|| request.new_conversation());
            let position = last.as_ref().map_or(0, |last| last.position + 1);
            let document = &self.next_turn(caller, &request, conversation, last).await?;
            let events = request.first_events((position == 0).then_some(conversation));
            let turn = NewTurn { caller, key: &key, conversation, position, document, events };
            if self.store.start_turn(turn, self.clock().millis()).await? {
                self.turn_is_due.notify_one();
                self.announce(&conversation.key);
                return self.started(caller, &key, &request).await;
            }
        }
        Err(Code::RateLimited.because("the conversation keeps changing; retry the same request"))
    }

    async fn latest(
        &self,
        caller: &Caller,
        id: Option<&str>,
    ) -> Result<(Option<Conversation>, Option<StoredTurn<Turn>>)> {
        let Some(id) = id else { return Ok((None, None)) };
        let Some(known) = self.store.conversation(caller, id).await? else {
            return Ok((None, None));
        };
        let last = self.store.turn(&known, None).await?.ok_or_else(no_such_conversation)?;
        Ok((Some(known), Some(last)))
    }

    async fn started(
        &self,
        caller: &Caller,
        key: &IdempotencyKey,
        request: &TurnRequest,
    ) -> Result<EventPage> {
        let (conversation, first) = self.store.conversation_started_by(caller, &key.key).await?;
        // The turn has started, so a cursor that is not this conversation's is passed over and not refused.
        let known = request.cursor.as_ref().and_then(|cursor| Whole::deserialize(cursor).ok());
        self.page(&conversation, known.map_or(first - 1, |known| known.0.min(first - 1))).await
    }

    async fn next_turn(
        &self,
        caller: &Caller,
        request: &TurnRequest,
        conversation: &Conversation,
        last: Option<StoredTurn<Turn>>,
    ) -> Result<Turn> {
        let app = self.apps.catalog.app(caller, &conversation.app)?.name.clone();
        if request.app.as_ref().is_some_and(|asked| *asked != app) {
            let cause = format!("this conversation is with {app}; open another");
            return Err(Error::invalid("app", cause));
        }
        if let (Some(model), Some(asked)) = (&self.model, &request.model) {
            model.check_name(asked)?;
        }
        if conversation.last_event >= limits::EVENTS {
            let cause = format!("it has {} events; open another conversation", limits::EVENTS);
            return Err(Code::TooLarge.at("sessionId", cause));
        }
        // Staged ids belong to the token, so one that comes back may find what it left turns ago.
        let must_discard = last.as_ref().is_some_and(|last| {
            last.state != TurnState::Complete || last.document.token != caller.token
        });
        let (confinement, mut selection) = match last {
            Some(last) if last.state.is_open() => return Err(busy(&last)),
            Some(last) => (last.document.confinement, last.document.selection),
            None => {
                let session = Some(conversation.key.clone());
                (caller.wallets.clone(), Selection { app, session, ..Selection::default() })
            }
        };
        let before = selection.clone();
        if let Some(state) = &request.user_state {
            (selection.wallets, selection.chains) = state.selected()?;
        }
        Ok(Turn {
            token: caller.token.clone(),
            confinement,
            is_reselected: conversation.last_event > 0 && selection != before,
            selection,
            model: request.model.clone(),
            message: request.message.clone(),
            replies: vec![],
            steps: 0,
            is_calling: false,
            must_discard,
        })
    }
}

fn busy(open: &StoredTurn<Turn>) -> Error {
    let (turn, state) = (&open.claim.turn, open.state);
    Code::RevisionConflict
        .at("sessionId", format!("the turn {turn} is {state}; let it end, or interrupt it"))
        .with_details(json!({ "field": "sessionId", "turnId": turn, "state": state }))
}
