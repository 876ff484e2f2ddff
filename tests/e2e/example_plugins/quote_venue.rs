//! The quote venue example. Its quotes are EIP-2612 permits, which alloy and then OpenZeppelin's token verify.

use alloy_dyn_abi::TypedData;
use alloy_primitives::Signature;

use super::*;
use crate::messages::{sign_with_viem, signed};

pub struct Market {
    pub venue: Venue,
    pub token: Address,
    /// The contract that the permits are for.
    pub settlement: Address,
}

impl Market {
    pub fn dev() -> (Scene, Self) {
        let venue = Venue::start();
        let scene = Scene::with_plugin("evm", "quote_venue", Some(&venue));
        let market = Self::open(venue, scene.anvil());
        (scene, market)
    }

    pub fn open(venue: Venue, node: &EvmPeer) -> Self {
        let token = node.deploy(compiled("StandardToken"), &[]);
        let market = Self { venue, token, settlement: deploy_weth(node) };
        market.quote(|permit| permit);
        market
    }

    /// From now on the venue quotes a permit as `change` leaves it.
    pub fn quote(&self, change: fn(Value) -> Value) {
        let (settlement, filled) = (self.settlement, std::sync::Arc::new(std::sync::Mutex::new(0)));
        let nonce = filled.clone();
        let quote = move |wanted: &Value| {
            let permit = permit(wanted, settlement, *nonce.lock().unwrap());
            Ok(json!({ "typed_data": change(permit) }))
        };
        self.venue.trade(quote, move |order| {
            let typed = &order["quote"]["typed_data"];
            let hash = serde_json::from_value::<TypedData>(typed.clone()).unwrap();
            let signature: Signature = order["signature"].text().parse().unwrap();
            let signer =
                signature.recover_address_from_prehash(&hash.eip712_signing_hash().unwrap());
            if signer.ok() != Some(typed["message"]["owner"].address()) {
                return Err("the signature is not the owner's".to_owned());
            }
            *filled.lock().unwrap() += 1;
            Ok(json!({ "filled": order["quote_id"] }))
        });
    }

    #[track_caller]
    pub fn sell(&self, scene: &Scene, tokens: u64) -> Value {
        scene.operate("quote-venue", "take_quote", self.sale(tokens))
    }

    fn sale(&self, tokens: u64) -> Value {
        json!({ "token": self.token, "amount": ether(tokens).to_string() })
    }

    /// A grant of just what selling this many tokens takes.
    pub fn terms(&self, scene: &Scene, tokens: u64) -> Value {
        let budget = json!({
            "chain": scene.chain, "asset": self.token,
            "perWindow": ether(tokens).to_string(), "windowSeconds": 3600,
        });
        json!({
            "expiresAt": now() + 3600, "chains": [scene.chain], "apps": ["quote-venue"],
            "targets": [self.token], "spenders": [self.settlement], "budgets": [budget],
            "messages": [{ "verifyingContract": self.token, "primaryType": "Permit" }],
        })
    }

    /// Uses the last order's permit on chain, and returns the allowance that then stands.
    pub fn settle(&self, node: &EvmPeer) -> U256 {
        let order = self.venue.orders().pop().unwrap();
        let message = &order["quote"]["typed_data"]["message"];
        let (owner, value) = (message["owner"].address(), message["value"].amount());
        let signature = order["signature"].text();
        let [r, s, v] = [2..66, 66..130, 130..132].map(|part| format!("0x{}", &signature[part]));
        let permit = "permit(address,address,uint256,uint256,uint8,bytes32,bytes32)";
        node.transact(&call!(self.token, permit, owner, self.settlement, value, DEADLINE, v, r, s));
        node.allowance(self.token, owner, self.settlement)
    }
}

fn permit(wanted: &Value, spender: Address, nonce: u64) -> Value {
    let members = |list: &[(&str, &str)]| {
        Value::from_iter(list.iter().map(|(kind, name)| json!({ "name": name, "type": kind })))
    };
    json!({
        "types": {
            "EIP712Domain": members(&[
                ("string", "name"), ("string", "version"),
                ("uint256", "chainId"), ("address", "verifyingContract"),
            ]),
            "Permit": members(&[
                ("address", "owner"), ("address", "spender"),
                ("uint256", "value"), ("uint256", "nonce"), ("uint256", "deadline"),
            ]),
        },
        "primaryType": "Permit",
        "domain": {
            "name": "Standard", "version": "1", "chainId": 31337, "verifyingContract": wanted["token"],
        },
        "message": {
            "owner": wanted["wallet"], "spender": spender,
            "value": wanted["amount"], "nonce": nonce, "deadline": DEADLINE,
        },
    })
}

#[test]
fn a_quote_is_filled_for_a_manual_wallet_and_under_a_grant() {
    let (scene, market) = Market::dev();
    let Side::Evm(node, wallet) = &scene.side else { unreachable!() };

    let path = "/v1/pipeline/apps/quote-venue/operations/take_quote";
    let quoted = scene.agent.post(path, &market.sale(5)).ok();
    let action = scene.agent.commit_one(&quoted["build"]);
    let [output] = sign_with_viem(wallet, [&action["request"]["payloads"][0]]);
    assert!(market.venue.orders().is_empty());
    scene.agent.report(&action, &signed(&output.signature)).ok();
    assert_eq!(scene.continued(&action), json!({ "filled": quoted["quote_id"].text() }));
    assert_eq!(market.settle(node), ether(5));

    let grant = scene.grant(&market.terms(&scene, 10));
    let build = market.sell(&scene, 7);
    let action = scene.delegate(&build);
    let filled = scene.continued(&action);
    assert_eq!(market.settle(node), ether(7));

    let order = &market.venue.orders()[1];
    assert_eq!(filled["filled"], order["quote_id"]);
    scene.assert_withheld(&build, order["signature"].text());
    let [audited] = &scene.audited_signatures(&action)[..] else { panic!("not one signature") };
    assert_eq!(audited["authority"], json!({ "by": "grant", "id": grant["id"] }));
    scene.agent.report_on_latest(&action, &rejected()).refused("result_mismatch");
    assert_eq!((scene.left(0), market.venue.orders().len()), (ether(3), 2));
}
