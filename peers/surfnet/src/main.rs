//! Starts Surfpool with no upstream, prints its RPC URL, and runs until it is killed.

use std::{env, os::unix::process::CommandExt, process::Command};

use surfpool_sdk::{BlockProductionMode, Surfnet};

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Without `offline` it would fetch missing accounts from a public node.
    let mut node = Surfnet::builder().offline(true);
    if let Some(slot_ms) = env::args().nth(1) {
        node =
            node.block_production_mode(BlockProductionMode::Clock).slot_time_ms(slot_ms.parse()?);
    }
    let node = match node.start().await {
        // Surfpool picks free ports and binds them later, so another process can take one first.
        Err(error) if format!("{error:?}").contains("AddrInUse") => {
            Err(Command::new(env::current_exe()?).args(env::args().skip(1)).exec())?
        }
        started => started?,
    };
    println!("Listening on {}", node.rpc_url());
    // Surfpool stalls unless its events are taken.
    tokio::task::block_in_place(|| node.events().iter().for_each(drop));
    Ok(())
}
