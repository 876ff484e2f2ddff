//! Webhooks for the changes of Actions and of policy.

mod events;
mod faults;
mod policy;
mod receiver;
#[cfg(target_os = "linux")]
mod tls;

use self::receiver::*;
use crate::harness::*;

const SECRET: &str = "whsec_dGhlIHNlY3JldCB0aGF0IGlzIGluIHVzZSBub3c=";
const NEXT_SECRET: &str = "whsec_dGhlIHNlY3JldCB0aGF0IHdpbGwgcmVwbGFjZSBpdA==";

/// `settings` are top-level keys, then `[[webhook]]` tables.
fn home(node: &EvmPeer, settings: &str) -> Home {
    let chain = evm_chain(node.chain_id, &[&node.url]);
    let mut home = Home::configured(&format!("{settings}\n{chain}confirmations = 1"));
    home.environment.extend([("SECRET", SECRET.into()), ("NEXT_SECRET", NEXT_SECRET.into())]);
    home
}

fn serve(settings: &str) -> Evm {
    let node = Anvil::start();
    let home = home(&node, settings);
    Evm::serve_from(node, home)
}

fn subjects(requests: &[Received]) -> Vec<(String, u64)> {
    let mut subjects: Vec<_> = requests.iter().map(Received::subject).collect();
    subjects.sort();
    subjects
}
