//! What a scenario of hosted sending needs from a chain family.

use std::{io::Write, os::unix::fs::OpenOptionsExt};

use crate::harness::{solana::*, *};

/// A real node, with a wallet of 10,000 units and one payee.
pub trait Node: Sync + Sized {
    const FAMILY: &str;
    /// In base units. It is worth far more than any test's fees.
    const UNIT: u64;
    const SEND: &str;
    /// How many of a wallet's transactions may wait to land.
    const IN_FLIGHT: usize;
    const MAX_ALLOWANCE: U256;

    /// The node, and a server with the wallet in its signer, behind a proxy. Returns the owner's token too.
    fn start() -> (Self, Proxy, Server, String);
    fn chain(&self) -> Value;
    fn wallet(&self) -> String;
    fn payee(&self) -> String;

    /// A stage body that pays the payee.
    fn payment(&self, amount: u64) -> Value;
    /// A stage body that pays one unit to the payee, and fifty through a contract to the payee or a stranger.
    fn relayed_payment(&self, to_payee: bool) -> Value;
    /// A new token that the wallet holds, and that the payee can be allowed to spend.
    fn token(&self) -> String;
    /// A stage body with a transaction for each amount, which sets the payee's allowance to it.
    fn approvals(&self, token: &str, amounts: &[U256]) -> Value;

    fn set_funds(&self, amount: u64);
    fn funds(&self) -> U256;
    fn paid(&self) -> u64;
    /// The wallet's transactions that have landed, failed ones included.
    fn landed(&self) -> usize;
}

pub struct EvmNode {
    pub anvil: EvmPeer,
    pub me: Address,
    pub payee: Address,
}

impl EvmNode {
    pub fn on(anvil: EvmPeer) -> (Self, Proxy, Server, String) {
        let proxy = Proxy::to(&anvil.url);
        let Evm { server, node, wallet, .. } = Evm::dev_at(anvil, &proxy.url);
        let owner = server.ready["ownerToken"].text().to_owned();
        (Self::funding(node, wallet.address), proxy, server, owner)
    }

    pub fn funding(anvil: EvmPeer, me: Address) -> Self {
        anvil.set_balance(me, ether(100));
        Self { anvil, me, payee: fresh_address() }
    }

    pub fn pay(&self, amount: u64) -> Call {
        Call::payment(self.payee, U256::from(amount))
    }

    /// The wallet's transactions in the node's pool, by nonce.
    pub fn pool(&self) -> Vec<Value> {
        let content = self.anvil.rpc("txpool_content", json!([]));
        let senders = ["pending", "queued"].map(|part| content[part].as_object().unwrap().values());
        let all = senders.into_iter().flatten().flat_map(|own| own.as_object().unwrap().values());
        let mut own: Vec<_> = all.filter(|tx| tx["from"].address() == self.me).cloned().collect();
        own.sort_by_key(|tx| tx["nonce"].amount());
        own
    }

    #[track_caller]
    pub fn wait_for_pool(&self, count: usize) -> Vec<Value> {
        eventually("transactions in the pool", || {
            Some(self.pool()).filter(|own| own.len() == count)
        })
    }

    pub fn resume_mining(&self) {
        self.anvil.rpc("evm_setAutomine", json!([true]));
        self.anvil.mine(1);
    }
}

impl Node for EvmNode {
    const FAMILY: &str = "evm";
    const UNIT: u64 = 10_u64.pow(16);
    const SEND: &str = "eth_sendRawTransaction";
    const IN_FLIGHT: usize = 16;
    const MAX_ALLOWANCE: U256 = U256::MAX;

    fn start() -> (Self, Proxy, Server, String) {
        Self::on(Anvil::start())
    }

    fn chain(&self) -> Value {
        json!(self.anvil.chain_id)
    }

    fn wallet(&self) -> String {
        self.me.to_string()
    }

    fn payee(&self) -> String {
        self.payee.to_string()
    }

    fn payment(&self, amount: u64) -> Value {
        batch(&[self.pay(amount)])
    }

    fn relayed_payment(&self, to_payee: bool) -> Value {
        let payer = self.anvil.deploy(compiled("Payer"), &[]);
        let to = if to_payee { self.payee } else { fresh_address() };
        let relayed = call!(payer, "pay(address)", to).paying(U256::from(50 * Self::UNIT));
        batch(&[self.pay(Self::UNIT), relayed])
    }

    fn token(&self) -> String {
        // An allowance to an account without code is a critical finding, which would deny before any other rule.
        self.anvil.copy_code(self.anvil.deploy(compiled("Puller"), &[]), self.payee);
        let token = deploy_token(&self.anvil);
        self.anvil.transact(&transfer(token, self.me, ether(1)));
        token.to_string()
    }

    fn approvals(&self, token: &str, amounts: &[U256]) -> Value {
        let token: Address = token.parse().unwrap();
        let approve = |amount: &U256| call!(token, "approve(address,uint256)", self.payee, amount);
        batch(&amounts.iter().map(approve).collect::<Vec<_>>())
    }

    fn set_funds(&self, amount: u64) {
        self.anvil.set_balance(self.me, U256::from(amount));
    }

    fn funds(&self) -> U256 {
        self.anvil.balance(self.me)
    }

    fn paid(&self) -> u64 {
        self.anvil.balance(self.payee).to()
    }

    fn landed(&self) -> usize {
        self.anvil.rpc("eth_getTransactionCount", json!([self.me, "latest"])).amount().to()
    }
}

pub struct SvmNode {
    pub surfpool: Surfpool,
    pub wallet: SvmWallet,
    pub payee: Key,
}

impl SvmNode {
    pub fn pay(&self, amount: u64) -> Instruction {
        native::transfer(self.wallet.address, self.payee, amount)
    }
}

impl Node for SvmNode {
    const FAMILY: &str = "svm";
    const UNIT: u64 = SOL / 100;
    const SEND: &str = "sendTransaction";
    const IN_FLIGHT: usize = 1;
    const MAX_ALLOWANCE: U256 = U256::from_limbs([u64::MAX, 0, 0, 0]);

    fn start() -> (Self, Proxy, Server, String) {
        let surfpool = Surfpool::start();
        let (proxy, wallet) = (Proxy::to(&surfpool.url), SvmWallet::funded(&surfpool));
        let signer = "[[signer]]\nkind = \"solana-keypair\"\npath = \"id.json\"\n";
        let home = Home::configured(&(svm_cluster(&proxy.url) + signer));
        let mut options = std::fs::File::options();
        let file =
            options.write(true).create_new(true).mode(0o600).open(home.path().join("id.json"));
        write!(file.unwrap(), "{:?}", wallet.key.to_bytes()).unwrap();
        let owner = owner_token(&home, &wallet.address.to_string());
        (Self { surfpool, wallet, payee: fresh_key() }, proxy, home.serve(), owner)
    }

    fn chain(&self) -> Value {
        json!("localnet")
    }

    fn wallet(&self) -> String {
        self.wallet.address.to_string()
    }

    fn payee(&self) -> String {
        self.payee.to_string()
    }

    fn payment(&self, amount: u64) -> Value {
        instruction_lane(&[&[self.pay(amount)]])
    }

    fn relayed_payment(&self, to_payee: bool) -> Value {
        let to = if to_payee { self.payee } else { fresh_key() };
        let rest = native::transfer(self.wallet.address, to, 50 * Self::UNIT);
        instruction_lane(&[&[
            self.pay(Self::UNIT),
            Forwarder::deploy(&self.surfpool).forward(&rest),
        ]])
    }

    fn token(&self) -> String {
        Token::issue(&self.surfpool, self.wallet.address, SOL, None).mint.to_string()
    }

    fn approvals(&self, token: &str, amounts: &[U256]) -> Value {
        let token = Token { mint: token.parse().unwrap(), ..Token::WRAPPED_SOL };
        let approve = |amount: &U256| token.approve(self.wallet.address, self.payee, amount.to());
        let approvals: Vec<_> = amounts.iter().map(approve).collect();
        instruction_lane(&approvals.chunks(1).collect::<Vec<_>>())
    }

    fn set_funds(&self, amount: u64) {
        self.surfpool.set_balance(self.wallet.address, amount);
    }

    fn funds(&self) -> U256 {
        U256::from(self.surfpool.balance(self.wallet.address))
    }

    fn paid(&self) -> u64 {
        self.surfpool.balance(self.payee)
    }

    fn landed(&self) -> usize {
        let query = json!([self.wallet(), { "commitment": "confirmed" }]);
        self.surfpool.rpc("getSignaturesForAddress", query).items().len()
    }
}

/// Opens an account with this wallet, and returns a token that can set its policy and issue an agent's.
pub fn owner_token(home: &Home, wallet: &str) -> String {
    home.open_account("app", wallet);
    let scopes =
        "pipeline:execute,agent:actions:resolve,custody:delegate,tokens:issue,wallet:admin";
    home.json(&format!("token create --account app --scope {scopes}"))["token"].text().to_owned()
}
