//! Starts Surfpool with no upstream, prints its RPC URL, and runs until it is killed.

use std::{
    env, io, os::unix::process::CommandExt, process::Command, sync::mpsc, thread, time::Duration,
};

use surfpool_sdk::{BlockProductionMode, Surfnet};

const START_TIME: Duration = Duration::from_secs(25);

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Without `offline` it would fetch missing accounts from a public node.
    let mut node = Surfnet::builder().offline(true);
    if let Some(slot_ms) = env::args().nth(1) {
        node =
            node.block_production_mode(BlockProductionMode::Clock).slot_time_ms(slot_ms.parse()?);
    }
    // Surfpool picks free ports and binds them later. If another process takes one first, it fails or hangs.
    let (starting, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(START_TIME) == Err(mpsc::RecvTimeoutError::Timeout) {
            panic!("cannot start again: {}", start_again());
        }
    });
    let node = match node.start().await {
        Err(error) if format!("{error:?}").contains("AddrInUse") => Err(start_again())?,
        started => started?,
    };
    drop(starting);
    println!("Listening on {}", node.rpc_url());
    // Surfpool stalls unless its events are taken.
    tokio::task::block_in_place(|| node.events().iter().for_each(drop));
    Ok(())
}

/// Returns only if it fails.
fn start_again() -> io::Error {
    env::current_exe()
        .map_or_else(|error| error, |own| Command::new(own).args(env::args().skip(1)).exec())
}
