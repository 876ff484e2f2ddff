//! Pyth's accounts, and a program that delivers USDT for USDC.

use std::{io::Write, os::unix::fs::OpenOptionsExt};

use super::*;
use crate::harness::solana::*;

pub struct SvmMarket {
    pub node: Surfpool,
    wallet: SvmWallet,
    payee: Key,
    pub seller: Forwarder,
    /// The account that says how much the seller delivers.
    terms: Key,
    usdc: Token,
    usdt: Token,
    feeds: [Key; 3],
}

impl SvmMarket {
    pub fn pay(&self, asset: Asset, tokens: &str) -> Instruction {
        let (me, amount) = (self.wallet.address, Self::base_units(asset, tokens).to());
        match self.token(asset) {
            Some(token) => token.transfer(me, self.payee, amount),
            None => native::transfer(me, self.payee, amount),
        }
    }

    pub fn token(&self, asset: Asset) -> Option<Token> {
        [None, Some(self.usdc), Some(self.usdt)][asset as usize]
    }
}

impl Market for SvmMarket {
    const FAMILY: &str = "svm";
    const ORACLE: &str = "pyth";
    const SEND: &str = "sendTransaction";
    const DECIMALS: [u8; 3] = [9, token::DECIMALS, token::DECIMALS];
    const CLAIM: &str = "/instructions/0/usd_amount";

    fn open() -> Self {
        let node = Surfpool::start();
        let (wallet, issuer) = (SvmWallet::funded(&node), SvmWallet::funded(&node));
        let (seller, payee, from) = (Forwarder::deploy(&node), fresh_key(), issuer.address);
        let holding = Self::base_units(Usdc, "10000").to::<u64>();
        let [usdc, usdt] = [(); 2].map(|()| Token::issue(&node, from, 2 * holding, None));
        let mut shares = vec![];
        for token in [usdc, usdt] {
            shares.extend([wallet.address, seller.vault, payee].map(|one| token.open(from, one)));
            let holders = [wallet.address, seller.vault];
            shares.extend(holders.map(|holder| token.transfer(from, holder, holding)));
        }
        issuer.send(&node, &shares, &[]);
        let feeds = [(); 3].map(|()| fresh_key());
        Pyth::publish(&node, &[Coin, Usdt].map(|one| Pyth::at(feeds[one as usize], one.price())));
        Self { node, wallet, payee, seller, terms: fresh_key(), usdc, usdt, feeds }
    }

    fn url(&self) -> &str {
        &self.node.url
    }

    fn tables(&self, home: &mut Home, url: &str) -> String {
        let (mut options, path) = (std::fs::File::options(), home.path().join("id.json"));
        let file = options.write(true).create_new(true).mode(0o600).open(path);
        write!(file.unwrap(), "{:?}", self.wallet.key.to_bytes()).unwrap();
        format!("[[signer]]\nkind = 'solana-keypair'\npath = 'id.json'\n{}", svm_cluster(url))
    }

    fn chain(&self) -> Value {
        json!("localnet")
    }

    fn other_chain() -> Value {
        json!("devnet")
    }

    fn fresh_address() -> String {
        fresh_key().to_string()
    }

    fn wallet(&self) -> String {
        self.wallet.address.to_string()
    }

    fn payee(&self) -> String {
        self.payee.to_string()
    }

    fn venue(&self) -> String {
        self.seller.program.to_string()
    }

    fn address(&self, asset: Asset) -> String {
        self.token(asset).map_or("native".into(), |token| token.mint.to_string())
    }

    fn feed(&self, asset: Asset) -> String {
        self.feeds[asset as usize].to_string()
    }

    fn publish(&self, asset: Asset, price: i64, at: u64) {
        let update = Pyth { published_at: at, ..Pyth::at(self.feeds[asset as usize], price) };
        Pyth::publish(&self.node, &[update]);
    }

    fn payment(&self, asset: Asset, tokens: &str) -> Value {
        instruction_lane(&[&[self.pay(asset, tokens)]])
    }

    fn two_payments(&self) -> Value {
        instruction_lane(&[&[self.pay(Usdc, "1")], &[self.pay(Usdc, "2")]])
    }

    fn swap(&self, tokens: &str, under_par_bps: u64) -> (Value, U256) {
        let (me, vault) = (self.wallet.address, self.seller.vault);
        let sold: u64 = Self::base_units(Usdc, tokens).to();
        let bought = sold * (10_000 - under_par_bps) / 10_000;
        let delivery = self.usdt.transfer(vault, me, bought);
        let delivery = self.seller.forward_stored(&self.node, self.terms, &delivery);
        (instruction_lane(&[&[self.usdc.transfer(me, vault, sold), delivery]]), U256::from(bought))
    }

    fn sign(&self, text: &str) -> String {
        self.wallet.key.sign_message(text.as_bytes()).to_string()
    }

    fn balance(&self, asset: Asset, holder: &str) -> U256 {
        U256::from(match self.token(asset) {
            Some(token) => token.balance(&self.node, holder.parse().unwrap()),
            None => self.node.balance(holder.parse().unwrap()),
        })
    }

    fn landed(&self) -> usize {
        let query = json!([self.wallet(), { "commitment": "confirmed" }]);
        self.node.rpc("getSignaturesForAddress", query).items().len()
    }

    /// Each simulation reads its accounts anew.
    fn is_on_latest_state(&self, _: &Value) -> bool {
        true
    }
}
