//! Solana for the scenarios that run on every family.

use serde_json::Value;

use super::solana::{
    Forwarder, Instruction, Key, SOL, Svm, Token, fresh_key, instruction_lane, native,
};
use super::{Api, Family};

/// What a stall delivers for one SOL, until its terms change.
const GOODS: u64 = 1_000_000;

pub struct SvmFamily {
    svm: Svm,
    /// Starts with one SOL, so that the smallest payment leaves it exempt from rent.
    payee: Key,
}

/// Takes one SOL, and a program delivers as many tokens as the account `terms` says.
pub struct Stall {
    seller: Forwarder,
    goods: Token,
    terms: Key,
    purchase: Value,
}

impl SvmFamily {
    fn pay(&self, amount: u64) -> Instruction {
        native::transfer(self.svm.me(), self.payee, amount)
    }

    fn stall(&self) -> Stall {
        let Svm { node, wallet, .. } = &self.svm;
        let seller = Forwarder::deploy(node);
        let goods = Token::issue(node, seller.vault, 1_000 * GOODS, None);
        wallet.send(node, &[goods.open(wallet.address, wallet.address)], &[]);
        let stall = Stall { seller, goods, terms: fresh_key(), purchase: Value::Null };
        let purchase = instruction_lane(&[&[self.pay(SOL), self.deliver(&stall, GOODS)]]);
        Stall { purchase, ..stall }
    }

    /// Sets the terms. The instruction is the same whatever they are.
    fn deliver(&self, stall: &Stall, amount: u64) -> Instruction {
        let delivery = stall.goods.transfer(stall.seller.vault, self.svm.me(), amount);
        stall.seller.forward_stored(&self.svm.node, stall.terms, &delivery)
    }
}

impl Family for SvmFamily {
    const OTHER: &str = "evm";
    type Exchange = Stall;
    type Shop = Stall;

    fn start(settings: &str) -> Self {
        let (svm, payee) = (Svm::serve(settings), fresh_key());
        svm.node.set_balance(payee, SOL);
        Self { svm, payee }
    }

    fn api(&self) -> &Api {
        &self.svm.api
    }

    fn stranger(&self) -> Api {
        let token = self.svm.server.home.open_account("stranger", &self.svm.me().to_string());
        self.svm.api.with_token(&token)
    }

    fn payment(&self, amount: u64) -> Value {
        instruction_lane(&[&[self.pay(amount)]])
    }

    fn two_payments(&self, first: u64, second: u64) -> Value {
        instruction_lane(&[&[self.pay(first)], &[self.pay(second)]])
    }

    fn failing(&self) -> Value {
        self.payment(1_000_000 * SOL)
    }

    fn paid(&self) -> u64 {
        self.svm.node.balance(self.payee) - SOL
    }

    fn exchange(&self) -> Stall {
        self.stall()
    }

    fn trade(&self, exchange: &Stall) -> Value {
        exchange.purchase.clone()
    }

    fn move_price(&self, exchange: &Stall, bps: i64) {
        self.deliver(exchange, GOODS / 10_000 * u64::try_from(10_000 - bps).unwrap());
    }

    fn shop(&self) -> Stall {
        self.stall()
    }

    fn purchase(&self, shop: &Stall) -> Value {
        shop.purchase.clone()
    }

    fn stop_delivering(&self, shop: &Stall) -> String {
        self.deliver(shop, 0);
        shop.goods.mint.to_string()
    }

    fn build(&self, body: &Value) -> Value {
        self.svm.api.build(body).ok()
    }

    fn send(&self, action: &Value) -> Vec<String> {
        self.svm.send(action)
    }

    fn pay_directly(&self, amount: u64) -> String {
        self.svm.wallet.send(&self.svm.node, &[self.pay(amount)], &[])
    }

    fn send_unrelated(&self) -> String {
        let gift = native::transfer(self.svm.me(), fresh_key(), SOL);
        self.svm.wallet.send(&self.svm.node, &[gift], &[])
    }
}
