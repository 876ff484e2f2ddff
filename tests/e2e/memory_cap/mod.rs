//! The limits of `docs/configuration.md`, on a server that the kernel holds to 256 MiB.

mod counts;
mod simulations;
mod sizes;

use std::process::Command;

use crate::agent::script::Script;
use crate::harness::{solana::*, *};

const CAP_MIB: usize = 256;
const TOOLS: &str = "/v1/pipeline/apps/default/operations";
const MARKET: &str = "Fg6PaFpoGXkYsidMpWTK6W2BeZ7FEfcYkg476zPFsLnS";

/// `RLIMIT_DATA` counts every private mapping that can be written, whether or not it has been touched.
fn under_cap(program: &str) -> Command {
    let mut command = Command::new("prlimit");
    command.arg(format!("--data={}", CAP_MIB << 20)).arg(program);
    // Each thread's stack counts, so the outcome must not hang on the number of cores.
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("TOKIO_WORKER_THREADS", "2");
    command
}

/// Both families behind proxies that count calls, a model, and a token with every scope.
struct Capped {
    _server: Process,
    home: Home,
    evm: Api,
    svm: Api,
    node: EvmPeer,
    cluster: Surfpool,
    proxies: [Proxy; 2],
    model: Script,
    me: Address,
    my_key: Key,
}

impl Capped {
    fn start() -> Self {
        let (node, cluster, model) = (Anvil::start(), Surfpool::start(), Script::start());
        let proxies = [&node.url, &cluster.url].map(|url| Proxy::to(url));
        let (chain, solana) = (evm_chain(31337, &[&proxies[0].url]), svm_cluster(&proxies[1].url));
        let home = Home::configured(&format!(
            "{chain}{solana}idl_dir = {:?}\n[model]\nurl = {:?}\nname = \"scripted\"\napi_key = \"${{KEY}}\"",
            "idls", model.url
        ));
        let idls = home.path().join("idls");
        std::fs::create_dir(&idls).unwrap();
        std::fs::write(idls.join("market.json"), include_str!("../../idls/market.json")).unwrap();
        let (me, my_key) = (fresh_address(), SvmWallet::funded(&cluster).address);
        node.set_balance(me, ether(100));
        let token = all_scopes_token(&home, "app", &[me.to_string(), my_key.to_string()]);

        let mut serve = under_cap(lockgate_binary());
        serve.args(["serve", "--json"]).current_dir(home.path()).env("KEY", API_KEY);
        let mut server = Process::spawn(&mut serve);
        let url = server.wait_for_line(|line| {
            Some(serde_json::from_str::<Value>(line).ok()?["url"].as_str()?.to_owned())
        });
        let [evm, svm] =
            ["evm", "svm"].map(|family| Api { url: url.clone(), token: token.clone(), family });
        Self { _server: server, home, evm, svm, node, cluster, proxies, model, me, my_key }
    }

    /// The calls that the nodes have had since this was last asked.
    fn node_calls(&self) -> Vec<(String, usize)> {
        self.proxies.iter().flat_map(|proxy| proxy.take_traffic().calls).collect()
    }

    fn transfer(&self) -> Value {
        instruction_lane(&[&[native::transfer(self.my_key, fresh_key(), SOL)]])
    }

    fn grant_terms(&self) -> Value {
        json!({ "expiresAt": now() + 3600, "chains": [31337], "budgets": [] })
    }

    #[track_caller]
    fn assert_still_serves(&self) {
        assert_passed(&self.evm.build(&batch(&[payment(1)])).ok());
        assert_passed(&self.svm.build(&self.transfer()).ok());
    }
}

#[test]
fn the_cap_is_in_force() {
    let allocate = |mebibytes: usize| {
        let arguments = ["if=/dev/zero", "of=/dev/null", "count=1", &format!("bs={mebibytes}M")];
        Process::spawn(under_cap("dd").args(arguments)).finish()
    };
    allocate(CAP_MIB / 2).ok();
    assert!(allocate(CAP_MIB).failed().contains("memory"));
}
