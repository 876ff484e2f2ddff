//! The nodes' faults, which go on through the whole run: lost and late round trips, and reorganisations.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use super::*;
use crate::replicas::scene::is_sending;

const LOST_BEFORE: &str = "sendings lost before the node had them";
const LOST_AFTER: &str = "sendings whose reply was lost";
const LATE: &str = "sendings delayed";
const OTHERS: &str = "other round trips lost or delayed";
const UNDONE: &str = "hosted transactions undone by a reorganisation";
pub const FAULTS: [&str; 5] = [LOST_BEFORE, LOST_AFTER, LATE, OTHERS, UNDONE];

const BLOCK_TIME: Duration = Duration::from_millis(250);

/// One of each fault, among so many round trips.
fn fates(among: usize, random: &mut StdRng) -> impl Iterator<Item = Fate> + use<> {
    let mut delay = || Duration::from_millis(random.random_range(100..900));
    let mut cards = vec![
        Fate::RequestLost,
        Fate::ReplyLost,
        Fate::RequestLate(delay()),
        Fate::ReplyLate(delay()),
    ];
    cards.resize(among, Fate::Served);
    deck(cards, random)
}

pub fn meddle(proxy: &Proxy, random: &mut StdRng, tally: &Tally) {
    let (decks, tally) = ([100, 10].map(|among| Mutex::new(fates(among, random))), tally.clone());
    proxy.meddle(move |calls| {
        let is_sending = is_sending(calls);
        let fate = decks[usize::from(is_sending)].lock().unwrap().next().unwrap();
        match fate {
            Fate::Served => {}
            _ if !is_sending => tally.add(OTHERS, 1),
            Fate::RequestLost => tally.add(LOST_BEFORE, 1),
            Fate::ReplyLost => tally.add(LOST_AFTER, 1),
            _ => tally.add(LATE, 1),
        }
        fate
    });
}

/// Mines until `stop` is disconnected. One in four blocks with a hosted transaction is undone before it is final.
pub fn mine(
    node: &EvmPeer,
    wallets: &[String],
    mut random: StdRng,
    tally: &Tally,
    stop: &Receiver<()>,
) {
    let of = |wallet| node.rpc("eth_getTransactionCount", json!([wallet, "latest"])).amount();
    let nonce = || wallets.iter().map(of).sum::<U256>().to::<usize>();
    let mut is_doomed = deck(vec![true, false, false, false], &mut random);
    while stop.recv_timeout(BLOCK_TIME) == Err(RecvTimeoutError::Timeout) {
        let before = nonce();
        node.mine(1);
        if nonce() == before || is_doomed.next() == Some(false) {
            continue;
        }
        let depth = random.random_range(1..CONFIRMATIONS);
        for _ in 1..depth {
            std::thread::sleep(BLOCK_TIME);
            node.mine(1);
        }
        std::thread::sleep(BLOCK_TIME);
        let mined = nonce();
        // The new blocks are empty, and anvil forgets what the old ones held.
        node.rpc("anvil_reorg", json!([depth, []]));
        tally.add("reorganisations", 1);
        tally.add(UNDONE, mined - nonce());
    }
}
