//! Chainlink's feeds and Uniswap V2.

use alloy_signer::SignerSync;

use super::*;

pub struct EvmMarket {
    pub node: EvmPeer,
    pub wallet: Wallet,
    pub payee: Address,
    /// It sells USDC for USDT.
    pub dex: UniswapV2,
    pub coin_feed: Chainlink,
    pub usdt_feed: Chainlink,
    /// What the wallet can be upgraded to.
    delegate: Address,
}

impl EvmMarket {
    pub fn on(node: EvmPeer, wallet: Wallet) -> Self {
        let dex = UniswapV2::deploy(&node, wallet.address);
        node.transact(&transfer(dex.sold, wallet.address, ether(9_000)));
        node.transact(&transfer(dex.bought, wallet.address, ether(10_000)));
        node.set_balance(wallet.address, ether(100));
        let [coin_feed, usdt_feed] = [Coin, Usdt].map(|one| Chainlink::deploy(&node, one.price()));
        let account = published("@account-abstraction/contracts/artifacts/Simple7702Account.json");
        let delegate = node.deploy(account, &[]);
        Self { node, wallet, payee: fresh_address(), dex, coin_feed, usdt_feed, delegate }
    }

    pub fn chain_table(&self, url: &str) -> String {
        let chain = evm_chain(self.node.chain_id, &[url]);
        format!("{chain}confirmations = 1\ndelegates = ['{}']\n", self.delegate)
    }

    pub fn pay(&self, asset: Asset, tokens: &str) -> Call {
        let amount = Self::base_units(asset, tokens);
        match self.token(asset) {
            Some(token) => transfer(token, self.payee, amount),
            None => Call::payment(self.payee, amount),
        }
    }

    fn token(&self, asset: Asset) -> Option<Address> {
        [None, Some(self.dex.sold), Some(self.dex.bought)][asset as usize]
    }

    fn chainlink(&self, asset: Asset) -> Chainlink {
        if asset == Coin { self.coin_feed } else { self.usdt_feed }
    }

    fn reserves(&self) -> [U256; 2] {
        [self.dex.sold, self.dex.bought].map(|token| self.node.token_balance(token, self.dex.pair))
    }
}

impl Market for EvmMarket {
    const FAMILY: &str = "evm";
    const ORACLE: &str = "chainlink";
    const SEND: &str = "eth_sendRawTransaction";
    const DECIMALS: [u8; 3] = [18; 3];
    const CLAIM: &str = "/actions/0/usd_amount";

    fn open() -> Self {
        Self::on(Anvil::start(), Wallet::random())
    }

    fn url(&self) -> &str {
        &self.node.url
    }

    fn tables(&self, home: &mut Home, url: &str) -> String {
        Geth::signer(home, &self.wallet) + &self.chain_table(url)
    }

    fn chain(&self) -> Value {
        json!(self.node.chain_id)
    }

    fn other_chain() -> Value {
        json!(4242)
    }

    fn fresh_address() -> String {
        fresh_address().to_string()
    }

    fn wallet(&self) -> String {
        self.wallet.address.to_string()
    }

    fn payee(&self) -> String {
        self.payee.to_string()
    }

    fn venue(&self) -> String {
        self.dex.router.to_string()
    }

    fn address(&self, asset: Asset) -> String {
        self.token(asset).map_or("native".into(), |token| token.to_string())
    }

    fn feed(&self, asset: Asset) -> String {
        self.chainlink(asset).0.to_string()
    }

    fn publish(&self, asset: Asset, price: i64, at: u64) {
        self.chainlink(asset).publish(&self.node, price, at);
    }

    fn payment(&self, asset: Asset, tokens: &str) -> Value {
        batch(&[self.pay(asset, tokens)])
    }

    fn two_payments(&self) -> Value {
        batch(&["1", "2"].map(|tokens| self.pay(Usdc, tokens)))
    }

    /// Uniswap's fee of 0.3% comes on top.
    fn swap(&self, tokens: &str, under_par_bps: u64) -> (Value, U256) {
        let (Self { node, dex, .. }, [usdc, usdt]) = (self, self.reserves());
        let (whole, rate) = (U256::from(10_000), U256::from(10_000 - under_par_bps));
        node.transact(&match (usdt * whole / rate).checked_sub(usdc) {
            Some(lacking) => transfer(dex.sold, dex.pair, lacking),
            None => transfer(dex.bought, dex.pair, (usdc * rate / whole).saturating_sub(usdt)),
        });
        node.transact(&call!(dex.pair, "sync()"));
        node.let_a_second_pass();
        let (amount, [usdc, usdt]) = (Self::base_units(Usdc, tokens), self.reserves());
        let quote = call!(dex.router, "getAmountOut(uint256,uint256,uint256)", amount, usdc, usdt);
        (batch(&dex.approve_and_swap(amount, self.wallet.address)), node.read(&quote))
    }

    fn sign(&self, text: &str) -> String {
        self.wallet.key.sign_message_sync(text.as_bytes()).unwrap().to_string()
    }

    fn balance(&self, asset: Asset, holder: &str) -> U256 {
        match self.token(asset) {
            Some(token) => self.node.token_balance(token, holder.parse().unwrap()),
            None => self.node.balance(holder.parse().unwrap()),
        }
    }

    fn landed(&self) -> usize {
        self.node.rpc("eth_getTransactionCount", json!([self.wallet(), "latest"])).amount().to()
    }

    fn is_on_latest_state(&self, build: &Value) -> bool {
        simulated_block(build, self.node.chain_id) == self.node.head()
    }
}
