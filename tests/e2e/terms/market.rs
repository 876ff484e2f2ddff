//! What a scenario needs from a chain family: three assets, their feeds and an exchange.

use alloy_primitives::utils::{parse_ether, parse_units};

use super::*;

/// USDC has the fixed price of one dollar, and the others have feeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asset {
    Coin,
    Usdc,
    Usdt,
}

impl Asset {
    pub const ALL: [Self; 3] = [Coin, Usdc, Usdt];

    /// What its feed first answers, with eight decimals.
    pub fn price(self) -> i64 {
        [20_025_000_000, 100_000_000, 99_950_000][self as usize]
    }
}

/// A real node, with a wallet of 100 coins and 10,000 of each token, and one payee.
pub trait Market: Sync + Sized {
    const FAMILY: &str;
    /// The key of an `[[asset]]` that names a feed.
    const ORACLE: &str;
    const SEND: &str;
    /// In the order of [`Asset::ALL`].
    const DECIMALS: [u8; 3];
    /// Where a stage body claims what its first step is worth.
    const CLAIM: &str;

    fn open() -> Self;
    fn url(&self) -> &str;
    /// The tables of the wallet's signer, and of the chain at `url`.
    fn tables(&self, home: &mut Home, url: &str) -> String;

    fn chain(&self) -> Value;
    fn other_chain() -> Value;
    fn fresh_address() -> String;
    fn wallet(&self) -> String;
    fn payee(&self) -> String;
    fn venue(&self) -> String;
    fn address(&self, asset: Asset) -> String;
    fn feed(&self, asset: Asset) -> String;
    fn publish(&self, asset: Asset, price: i64, at: u64);

    /// A stage body that pays the payee so many whole tokens.
    fn payment(&self, asset: Asset, tokens: &str) -> Value;
    /// The same, of one USDC and then two, in a transaction each.
    fn two_payments(&self) -> Value;
    /// Has the exchange pay so much under par. Returns a stage body that sells USDC, and the USDT that it would get.
    fn swap(&self, tokens: &str, under_par_bps: u64) -> (Value, U256);
    /// The wallet's signature of a text.
    fn sign(&self, text: &str) -> String;

    fn balance(&self, asset: Asset, holder: &str) -> U256;
    /// The wallet's transactions that have landed, failed ones included.
    fn landed(&self) -> usize;
    fn is_on_latest_state(&self, build: &Value) -> bool;

    fn holdings(&self) -> [U256; 3] {
        Asset::ALL.map(|asset| self.balance(asset, &self.wallet()))
    }

    fn paid(&self, asset: Asset) -> U256 {
        self.balance(asset, &self.payee())
    }

    fn base_units(asset: Asset, tokens: &str) -> U256 {
        parse_units(tokens, Self::DECIMALS[asset as usize]).unwrap().get_absolute()
    }

    /// In dollars with 18 decimals, at the asset's first price.
    fn worth(asset: Asset, amount: U256) -> U256 {
        amount * U256::from(asset.price()) * U256::from(10_u64.pow(10))
            / Self::base_units(asset, "1")
    }

    /// The worth of each asset's fall since the wallet held this.
    fn lost_since(&self, before: [U256; 3]) -> U256 {
        let falls = before.into_iter().zip(self.holdings()).map(|(a, b)| a.saturating_sub(b));
        Asset::ALL.into_iter().zip(falls).map(|(asset, fall)| Self::worth(asset, fall)).sum()
    }

    /// An `[[asset]]` table that ends with `price`.
    fn asset_table(&self, asset: Asset, price: &str) -> String {
        let name = ["", "name = 'USDC'\n", "name = 'USDT'\n"][asset as usize];
        let (chain, address) = (self.chain(), self.address(asset));
        format!("[[asset]]\nchain = {chain}\naddress = '{address}'\n{name}{price}\n")
    }

    fn all_priced(&self) -> String {
        Asset::ALL.map(|asset| self.priced(asset)).concat()
    }

    fn priced(&self, asset: Asset) -> String {
        match asset {
            Usdc => self.asset_table(asset, "usd = '1'"),
            _ => self.asset_table(asset, &feed_keys::<Self>(self.feed(asset))),
        }
    }
}

pub fn feed_keys<M: Market>(feed: impl std::fmt::Display) -> String {
    format!("{} = '{feed}'\nmax_age_seconds = 3600", M::ORACLE)
}

/// A time that is too long ago for a feed's last update.
pub fn long_ago() -> u64 {
    now() - 4000
}

/// Dollars as the API writes them, with 18 decimals.
#[track_caller]
pub fn usd(written: &Value) -> U256 {
    parse_ether(written.text()).unwrap()
}

/// The server rounds each of so many `amounts` up to a millionth of a dollar.
#[track_caller]
pub fn assert_dollars(counted: U256, exact: U256, amounts: u64) {
    let most = exact + U256::from(amounts * 10_u64.pow(12));
    assert!((exact..=most).contains(&counted), "counted {counted}, and the chain says {exact}");
}
