//! The server does not start on an `[[asset]]` table that cannot mean what was meant.

use super::*;
use crate::harness::solana::{Surfpool, fresh_key, svm_cluster};

#[test]
fn a_bad_table_is_refused_by_its_key() {
    let (anvil, surfpool) = (Anvil::start(), Surfpool::start());
    let chains = evm_chain(anvil.chain_id, &[&anvil.url]) + &svm_cluster(&surfpool.url);
    let (address, key, id) = (fresh_address(), fresh_key(), B256::repeat_byte(7));
    let [ether, sol] =
        ["31337", "'localnet'"].map(|on| format!("[[asset]]\nchain = {on}\naddress = 'native'\n"));
    let feed = format!("chainlink = '{address}'\n");

    for (table, keys, named) in [
        (&ether, String::new(), "asset[0]: a table for native"),
        (&ether, "usd = '0'".into(), "asset[0].usd"),
        (&ether, "usd = '-1'".into(), "usd"),
        (&ether, "usd = '1'\nname = 'COIN'".into(), "asset[0].name"),
        (&ether, "usd = '1'\nmax_age_seconds = 60".into(), "asset[0].max_age_seconds"),
        (&ether, format!("{feed}usd = '1'"), "asset[0]: give only one"),
        (&ether, format!("{feed}max_age_seconds = 0"), "asset[0].max_age_seconds"),
        (&ether, format!("{feed}pyth_feed_id = '{id}'"), "asset[0].pyth_feed_id"),
        (&ether, format!("{feed}{ether}usd = '1'"), "asset[1].address"),
        (&ether, format!("chainlink = '{key}'"), "asset[0].chainlink"),
        (&ether, format!("pyth = '{key}'"), "asset[0].pyth"),
        (&sol, feed.clone(), "asset[0].chainlink"),
        (&sol, format!("pyth = '{address}'"), "asset[0].pyth"),
        (&sol, format!("pyth = '{key}'\npyth_feed_id = '0x07'"), "pyth_feed_id"),
    ] {
        let error = Home::configured(&format!("{chains}{table}{keys}")).run("serve").failed();
        assert!(error.contains(named), "{keys}: {error}");
    }
}
