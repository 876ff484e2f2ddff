//! A wallet with a coin and a token on either family, and a shell that pays lists from it.

use std::{collections::BTreeMap, os::unix::fs::PermissionsExt};

use alloy_primitives::utils::parse_units;

use super::*;
use crate::harness::solana::*;

/// What a row's asset is. The server lists the token under that name.
pub const ASSETS: [&str; 2] = ["native", "USDX"];

pub enum Peer {
    Evm(EvmPeer, Address),
    Svm(Surfpool, Token),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Signing {
    Hosted,
    Local,
}

pub struct Payroll {
    pub server: Server,
    pub owner: Api,
    pub shell: Shell,
    pub peer: Peer,
    pub me: String,
}

pub type Record = BTreeMap<String, String>;

impl Payroll {
    /// `settings` are further tables of the configuration.
    pub fn evm(node: EvmPeer, signing: Signing, settings: &str) -> Self {
        let (wallet, token, mut home) = (Wallet::random(), deploy_token(&node), Home::empty());
        node.set_balance(wallet.address, ether(100));
        node.transact(&transfer(token, wallet.address, ether(1000)));
        let signer = if signing == Signing::Hosted {
            Geth::signer(&mut home, &wallet)
        } else {
            String::new()
        };
        let chain = evm_chain(node.chain_id, &[&node.url]);
        let tables = format!("{signer}{chain}confirmations = 1\n{settings}");
        let scene =
            Self::serve(home, &tables, Peer::Evm(node, token), wallet.address.to_string(), signing);
        scene.shell.save("dev-evm-key.json", json!(wallet.key.to_bytes()).to_string());
        scene
    }

    pub fn svm(signing: Signing) -> Self {
        let (node, home) = (Surfpool::start(), Home::empty());
        let wallet = SvmWallet::funded(&node);
        let token = Token::issue(&node, wallet.address, 1_000_000_000, None);
        let key = home.path().join("id.json");
        std::fs::write(&key, format!("{:?}", wallet.key.to_bytes())).unwrap();
        std::fs::set_permissions(&key, PermissionsExt::from_mode(0o600)).unwrap();
        let mut tables = svm_cluster(&node.url);
        if signing == Signing::Hosted {
            tables += "[[signer]]\nkind = 'solana-keypair'\npath = 'id.json'\n";
        }
        let scene =
            Self::serve(home, &tables, Peer::Svm(node, token), wallet.address.to_string(), signing);
        scene.shell.save("dev-svm-key.json", json!(wallet.key.to_base58_string()).to_string());
        scene
    }

    fn serve(home: Home, tables: &str, peer: Peer, me: String, signing: Signing) -> Self {
        let (chain, token) = (peer.chain(), peer.token());
        home.configure(&format!(
            "{tables}\n[[asset]]\nchain = {chain}\naddress = '{token}'\nname = 'USDX'\n"
        ));
        let owner = all_scopes_token(&home, "app", std::slice::from_ref(&me));
        let server = home.serve();
        let (family, url) = match &peer {
            Peer::Evm(node, _) => ("evm", &node.url),
            Peer::Svm(node, _) => ("svm", &node.url),
        };
        let owner = server.api(family, &owner);
        let scopes = ["pipeline:execute", "agent:actions:resolve", "custody:delegate"];
        let mut shell = Shell::new(&owner.narrowed(&json!({ "scopes": scopes })));
        if signing == Signing::Local {
            shell = shell.with("LOCKGATE_DEV_KEYS", ".").with("LOCKGATE_RPC", url);
        }
        let scene = Self { server, owner, shell, peer, me };
        if signing == Signing::Hosted {
            scene.shell.json(&scene.as_owner(&format!("wallets mode {} auto", scene.me)));
        }
        scene
    }

    pub fn as_owner(&self, command: &str) -> String {
        format!("LOCKGATE_TOKEN={} lockgate {command}", self.owner.token)
    }

    /// An ordinary grant: budgets, and these further terms.
    pub fn grant(&self, mut terms: Value) {
        let chain = self.peer.chain();
        let budget = |asset: &str, amount: U256| json!({ "chain": chain, "asset": asset, "perWindow": amount.to_string(), "windowSeconds": 3600 });
        terms["budgets"] = json!([
            budget("native", self.units("native", "90")),
            budget(&self.peer.token(), self.units("USDX", "900")),
        ]);
        let terms = terms.with("/expiresAt", now() + 3600).with("/chains", [&chain]);
        self.owner.post(&format!("/v1/wallets/{}/grants", self.me), &terms).ok();
    }

    pub fn payee(&self) -> String {
        match self.peer {
            Peer::Evm(..) => fresh_address().to_string(),
            Peer::Svm(..) => fresh_key().to_string(),
        }
    }

    pub fn units(&self, asset: &str, amount: &str) -> U256 {
        let decimals = match self.peer {
            Peer::Evm(..) => 18,
            Peer::Svm(..) if asset == "native" => 9,
            Peer::Svm(..) => token::DECIMALS,
        };
        parse_units(amount, decimals).unwrap().get_absolute()
    }

    pub fn balance(&self, account: &str, asset: &str) -> U256 {
        match (&self.peer, asset) {
            (Peer::Evm(node, _), "native") => node.balance(account.parse().unwrap()),
            (Peer::Evm(node, token), _) => node.token_balance(*token, account.parse().unwrap()),
            (Peer::Svm(node, _), "native") => U256::from(node.balance(account.parse().unwrap())),
            (Peer::Svm(node, token), _) => {
                U256::from(token.balance(node, account.parse().unwrap()))
            }
        }
    }

    #[track_caller]
    pub fn assert_holds(&self, account: &str, asset: &str, amount: &str) {
        assert_eq!(self.balance(account, asset), self.units(asset, amount), "{asset} of {account}");
    }

    /// How many of the wallet's transactions the node has.
    pub fn transactions(&self) -> usize {
        match &self.peer {
            Peer::Evm(node, _) => {
                node.rpc("eth_getTransactionCount", json!([self.me, "pending"])).amount().to()
            }
            Peer::Svm(node, _) => {
                let all = node.rpc(
                    "getSignaturesForAddress",
                    json!([self.me, { "commitment": "confirmed" }]),
                );
                // Funding the wallet and issuing its token name it too.
                let is_its_own = |one: &&Value| {
                    let options = json!({ "encoding": "json", "commitment": "confirmed" });
                    let landed = node.rpc("getTransaction", json!([one["signature"], options]));
                    landed["transaction"]["message"]["accountKeys"][0] == *self.me
                };
                all.items().iter().filter(is_its_own).count()
            }
        }
    }

    /// Saves `list.csv`, pays it, and returns the counts of its rows.
    #[track_caller]
    pub fn pay(&self, list: impl AsRef<[u8]>, options: &str) -> Value {
        self.shell.save("list.csv", list);
        self.shell.json(&format!("lockgate pay list.csv --yes {options}"))["counts"].take()
    }

    /// The error of a list that must be refused before anything is sent.
    #[track_caller]
    pub fn refused(&self, list: &str, options: &str, exit: i32) -> Value {
        let before = self.owner.actions().len();
        self.shell.save("list.csv", list);
        let error = self.shell.refused(&format!("lockgate pay list.csv {options}"), exit);
        assert_eq!(self.owner.actions().len(), before);
        error
    }

    pub fn results(&self) -> Vec<Record> {
        records(&std::fs::read_to_string(self.shell.path().join("list.result.csv")).unwrap())
    }
}

impl Peer {
    fn chain(&self) -> Value {
        match self {
            Self::Evm(node, _) => json!(node.chain_id),
            Self::Svm(..) => json!("localnet"),
        }
    }

    pub fn token(&self) -> String {
        match self {
            Self::Evm(_, token) => token.to_string(),
            Self::Svm(_, token) => token.mint.to_string(),
        }
    }
}

/// The rows of a CSV file, by its headings.
pub fn records(text: &str) -> Vec<Record> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Each fault of a refusal is on one of these lines, and says that line's words.
#[track_caller]
pub fn assert_faults(error: &Value, expected: &[(u64, &str)]) {
    let faults = error["details"]["lines"].items();
    assert_eq!(faults.len(), expected.len(), "{error:#}");
    for (fault, (line, cause)) in faults.iter().zip(expected) {
        assert!(fault["line"] == *line && mentions(&fault["message"], cause), "{cause}: {error:#}");
    }
}
