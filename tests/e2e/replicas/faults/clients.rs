//! Clients that ask any replica, and repeat a request until its answer is one that lasts.

use std::sync::mpsc::{Receiver, TryRecvError};

use reqwest::RequestBuilder;

use super::*;

pub const RETRIES: &str = "requests retried";

/// Of each replica, unless it is dead.
pub type Urls = Arc<Mutex<[Option<String>; 3]>>;

/// How a Build is committed.
#[derive(Clone, Copy)]
pub enum Manner {
    Patient,
    /// By two patient clients at once, under two keys.
    Twice,
    /// By one request, which is soon given up.
    HangsUp,
}

pub struct Payment {
    pub api: Api,
    pub payee: String,
    pub body: Value,
    pub manner: Manner,
}

pub struct Outcome {
    pub wallet: Value,
    pub payee: String,
    pub digest: Value,
    /// The ids of the Actions that were acknowledged.
    pub acknowledged: Vec<Value>,
    pub was_refused: bool,
}

pub struct Client {
    urls: Urls,
    random: StdRng,
    tally: Tally,
}

impl Client {
    pub fn new(urls: &Urls, random: &mut StdRng, tally: &Tally) -> Self {
        Self { urls: urls.clone(), random: StdRng::from_rng(random), tally: tally.clone() }
    }

    /// `None` where there is no answer, or one that says to retry.
    fn attempt(&mut self, api: &Api, request: impl Fn(&Api) -> RequestBuilder) -> Option<Value> {
        let url = self.urls.lock().unwrap()[self.random.random_range(0..3_usize)].clone()?;
        let request = request(&Api { url, ..api.clone() });
        let exchange = async {
            let reply = request.send().await.ok()?;
            Some((reply.status().as_u16(), reply.json::<Value>().await.ok()?))
        };
        let (status, body) = RUNTIME.block_on(exchange)?;
        assert_ne!(status, 500, "{body:#}");
        (!matches!(status, 408 | 429 | 502..)).then_some(body)
    }

    fn insist(&mut self, api: &Api, request: impl Fn(&Api) -> RequestBuilder) -> Value {
        eventually("a lasting answer", || {
            let answer = self.attempt(api, &request);
            self.tally.add(RETRIES, answer.is_none().into());
            answer
        })
    }

    fn build(&mut self, api: &Api, body: &Value) -> Value {
        let build = self.insist(api, |api| post(api, &api.route("build"), "", body));
        assert_eq!(build["simulation"]["status"], "passed", "{build:#}");
        build
    }

    /// The lasting answers that came.
    fn commit(&mut self, api: &Api, build: &Value, manner: Manner) -> Vec<Value> {
        let body = json!({ "build": build });
        let commit = |api: &Api, twin: usize| {
            post(api, &api.route("commit"), &format!("{twin} {}", build["digest"].text()), &body)
        };
        match manner {
            Manner::Patient => vec![self.insist(api, |api| commit(api, 0))],
            Manner::Twice => {
                let twins = [(); 2]
                    .map(|()| Mutex::new(Self::new(&self.urls, &mut self.random, &self.tally)));
                at_once(2, |twin| twins[twin].lock().unwrap().insist(api, |api| commit(api, twin)))
            }
            Manner::HangsUp => {
                let patience = Duration::from_millis(self.random.random_range(1..40));
                Vec::from_iter(self.attempt(api, |api| commit(api, 0).timeout(patience)))
            }
        }
    }

    /// Follows the Action until `is_enough`.
    fn follow(&mut self, api: &Api, action: &Value, is_enough: impl Fn(&Value) -> bool) {
        let path = format!("{}?wait=300", action_path(action));
        eventually(&format!("{} to move", action["id"]), || {
            let action = self.insist(api, |api| api.request(Method::GET, &path));
            assert!(action["state"].is_string(), "an acknowledged Action is lost: {action:#}");
            is_enough(&action).then_some(())
        });
    }

    /// Returns once the payment is refused, given up or signed.
    pub fn pay(&mut self, Payment { api, payee, body, manner }: &Payment) -> Outcome {
        let build = self.build(api, body);
        let (committed, refusals): (Vec<_>, Vec<_>) = self
            .commit(api, &build, *manner)
            .into_iter()
            .partition(|answer| answer["status"] == "committed");
        for refusal in &refusals {
            assert_eq!(refusal["error"]["details"]["rule"], "budgets[0].perWindow", "{refusal:#}");
        }
        let actions = Vec::from_iter(committed.iter().flat_map(actions_of));
        if let Some(action) = actions.first() {
            self.follow(api, action, |action| action["state"] != "pending");
        }
        Outcome {
            wallet: body["wallet"].clone(),
            payee: payee.clone(),
            digest: build["digest"].clone(),
            acknowledged: actions.iter().map(|action| action["id"].clone()).collect(),
            was_refused: !refusals.is_empty(),
        }
    }

    /// Pays as a wallet that holds its key, until `stop` is disconnected. Returns each Action with its transaction.
    pub fn send_as_wallet(
        &mut self,
        api: &Api,
        wallet: &Wallet,
        node: &EvmPeer,
        stop: &Receiver<()>,
    ) -> Vec<(Value, B256)> {
        let mut sent = vec![];
        while stop.try_recv() == Err(TryRecvError::Empty) {
            let build = self.build(api, &batch(&[payment(1)]));
            let answers = self.commit(api, &build, Manner::Twice);
            let action = actions_of(&answers[0])[0].clone();
            assert_eq!(action["id"], actions_of(&answers[1])[0]["id"]);

            let signed = wallet.sign_leg(node, &action["request"]["transactions"][0]);
            let hash = broadcast(node, &signed);
            let path = format!("{}/result", action_path(&action));
            let body = json!({ "revision": action["revision"], "result": submitted(&[hash]) });
            let reported = self.insist(api, |api| post(api, &path, "result", &body));
            assert_eq!(reported["action"]["id"], action["id"], "{reported:#}");

            // A reorganisation may drop it. While the node has it, it refuses the repeat.
            let again = json!({ "jsonrpc": "2.0", "id": 1, "method": "eth_sendRawTransaction", "params": [signed] });
            self.follow(api, &action, |action| {
                Api { url: node.url.clone(), ..api.clone() }.post("", &again);
                action["state"] != "submitted"
            });
            sent.push((action, hash));
        }
        sent
    }
}

fn post(api: &Api, path: &str, key: &str, body: &Value) -> RequestBuilder {
    api.request(Method::POST, path).header("idempotency-key", key).json(body)
}
