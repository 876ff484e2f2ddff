//! A server with prices and an `auto` wallet, three people who may approve, and an agent.

use lockgate_test_postgres::Postgres;

use super::*;

pub const AGENT_SCOPES: [&str; 3] =
    ["pipeline:execute", "agent:actions:resolve", "custody:delegate"];

pub struct Scene<M> {
    pub server: Server,
    /// An owner, who can issue an agent's token too.
    pub treasurer: Api,
    /// May approve, and issue tokens.
    pub auditor: Api,
    /// May only approve.
    pub director: Api,
    /// Called `payroll-bot`, and a person of its own.
    pub agent: Api,
    pub proxy: Proxy,
    pub market: M,
    /// The configuration, but for the assets.
    settings: String,
    database: Option<Postgres>,
}

impl<M: Market> Scene<M> {
    pub fn start() -> Self {
        Self::on(M::open())
    }

    pub fn on(market: M) -> Self {
        Self::new(market, |_| None)
    }

    pub fn on_postgres() -> Self {
        Self::new(M::open(), |home| Some(home.on_postgres()))
    }

    fn new(market: M, database: impl FnOnce(&Home) -> Option<Postgres>) -> Self {
        let (proxy, mut home) = (Proxy::to(market.url()), Home::empty());
        let tables = market.tables(&mut home, &proxy.url);
        let settings = format!("public_url = 'http://127.0.0.1'\n{tables}");
        home.configure(&(settings.clone() + &market.all_priced()));
        let database = database(&home);
        home.json("account create firm");
        home.json(&format!("wallet link --account firm {}", market.wallet()));
        let agent_scopes = AGENT_SCOPES.join(",");
        let tokens = [
            format!("treasurer --scope wallet:admin,tokens:issue,{agent_scopes}"),
            "auditor --scope wallet:approve,tokens:issue".into(),
            "director --scope wallet:approve".into(),
            format!("payroll-bot --scope tokens:issue,{agent_scopes}"),
        ]
        .map(|rest| home.json(&format!("token create --account firm --name {rest}")));
        let server = home.serve();
        let [treasurer, auditor, director, agent] =
            tokens.map(|made| server.api(M::FAMILY, made["token"].text()));
        let scene =
            Self { server, treasurer, auditor, director, agent, proxy, market, settings, database };
        scene.set_policy(&json!({ "mode": "auto" })).ok();
        scene
    }

    /// Kills the server and starts it again.
    pub fn restart(&mut self) {
        self.server.restart();
        for api in [&mut self.treasurer, &mut self.auditor, &mut self.director, &mut self.agent] {
            *api = api.at(&self.server);
        }
    }

    /// Puts these tables in the place of the assets', for the next start.
    pub fn configure(&self, tables: &str) {
        self.server.home.configure(&format!("{}{tables}", self.settings));
    }

    /// The wallet's path, with `rest` after it.
    pub fn path(&self, rest: &str) -> String {
        format!("/v1/wallets/{}{rest}", self.market.wallet())
    }

    pub fn set_policy(&self, policy: &Value) -> Reply {
        send(&self.treasurer, Method::PUT, &self.path("/policy"), policy)
    }

    pub fn policy(&self) -> Value {
        self.treasurer.get(&self.path("/policy")).ok()
    }

    /// Makes a grant with these options of the command, and returns it.
    #[track_caller]
    pub fn grant(&self, options: &str) -> Value {
        let create = format!("lockgate grants create {} {options}", self.market.wallet());
        Shell::new(&self.treasurer).json(&create)
    }

    /// At most 500 dollars a day, never lose more than 1% on a trade, and above that two of the three.
    #[track_caller]
    pub fn grant_the_sentence(&self) -> Value {
        let venue = self.market.venue();
        self.grant(&format!("--budget usd=500/1d --max-loss 1% --approvals 2 --venue {venue}"))
    }

    pub fn grants(&self) -> Vec<Value> {
        self.treasurer.get(&self.path("/grants")).ok()["grants"].items().to_vec()
    }

    pub fn edit(&self, grant: &Value, fields: &Value) -> Reply {
        send(&self.treasurer, Method::PATCH, &grant_path(grant), fields)
    }

    /// A budget of so many dollars a day.
    pub fn dollar_budget(&self, dollars: &str, assets: &[Asset]) -> Value {
        let entry = |one: &Asset| json!({ "chain": self.market.chain(), "asset": self.market.address(*one) });
        let assets = Value::from_iter(assets.iter().map(entry));
        json!({ "asset": "usd", "assets": assets, "perWindow": dollars, "windowSeconds": 86_400 })
    }

    /// Terms with one such budget over every asset.
    pub fn terms(&self, dollars: &str) -> Value {
        let budgets = [self.dollar_budget(dollars, &Asset::ALL)];
        json!({ "expiresAt": now() + 3600, "chains": [self.market.chain()], "budgets": budgets })
    }

    /// The dollars that are charged to the grant's first budget.
    #[track_caller]
    pub fn charged(&self, grant: &Value) -> U256 {
        let budget = self.treasurer.get(&grant_path(grant)).ok()["budgets"][0].take();
        usd(&budget["perWindow"]) - usd(&budget["left"])
    }

    /// A simulated Build, once the server's view of the chain has caught up with the test's.
    #[track_caller]
    pub fn build_as(&self, proposer: &Api, body: &Value) -> Value {
        eventually("a Build on the latest state", || {
            Some(proposer.build(body).ok()).filter(|build| self.market.is_on_latest_state(build))
        })
    }

    #[track_caller]
    pub fn build(&self, body: &Value) -> Value {
        self.build_as(&self.agent, body)
    }

    pub fn commit(&self, body: &Value) -> Reply {
        self.agent.commit(&self.build(body))
    }

    /// Has the agent commit a payment to the payee.
    pub fn pay(&self, asset: Asset, tokens: &str) -> Reply {
        self.commit(&self.market.payment(asset, tokens))
    }

    /// The one Action of a commit that was not held, once it is completed.
    #[track_caller]
    pub fn lands(&self, commit: Reply) -> Value {
        self.complete(&signable(commit))
    }

    #[track_caller]
    pub fn complete(&self, action: &Value) -> Value {
        self.treasurer.wait_for(action, "completed")
    }

    /// The Action once it has ended, however that was.
    #[track_caller]
    pub fn ended(&self, action: &Value) -> Value {
        let is_over = |action: &Value| !["pending", "submitted"].contains(&action["state"].text());
        eventually("an Action to end", || Some(self.treasurer.refresh(action)).filter(is_over))
    }

    #[track_caller]
    pub fn assert_still_held(&self, action: &Value) {
        let latest = self.treasurer.refresh(action);
        assert!(latest["state"] == "pending" && latest["held"].is_object(), "{latest:#}");
    }

    #[track_caller]
    pub fn assert_paid(&self, asset: Asset, tokens: &str) {
        assert_eq!(self.market.paid(asset), M::base_units(asset, tokens), "{asset:?}");
    }

    /// No transaction reaches the node until the proxy recovers.
    pub fn lose_sendings(&self) {
        let method = M::SEND;
        self.proxy.meddle(move |calls| match calls.iter().any(|call| call["method"] == method) {
            true => Fate::RequestLost,
            false => Fate::Served,
        });
    }

    /// Commits an Action whose second step waits for its first, so that no later one is signed until the proxy recovers.
    pub fn stall_signing(&self) -> Value {
        self.lose_sendings();
        signable(self.commit(&self.market.two_payments()))
    }

    /// A page session from the operator's link, which is nobody's in particular.
    pub fn link_session(&self) -> Api {
        let link = self.server.home.json("sign-in --account firm");
        session_of(&self.agent.with_token(link["url"].text().split_once("#sign-in=").unwrap().1))
    }

    /// Back-dates a token's end, where a short life would race the test. It needs [`Self::on_postgres`].
    pub fn expire(&self, api: &Api) {
        let update = format!("UPDATE tokens SET expires_at = 1 WHERE id = '{}'", id_of(api));
        self.database.as_ref().unwrap().query(&update);
    }

    /// The log's entries of one kind.
    pub fn logged(&self, kind: &str) -> Vec<Value> {
        self.audit("limit=100").into_iter().filter(|entry| entry["kind"] == kind).collect()
    }

    pub fn audit(&self, query: &str) -> Vec<Value> {
        self.treasurer.get(&format!("/v1/audit?{query}")).ok()["entries"].items().to_vec()
    }
}
