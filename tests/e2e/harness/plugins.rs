//! The plugins in `tests/plugins` and `examples/plugins`, which cargo builds as those packages' examples.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

/// The library of the example `name`.
pub fn plugin(name: &str) -> PathBuf {
    let examples = Path::new(env!("CARGO_BIN_EXE_lockgate")).with_file_name("examples");
    let file = examples.join(format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.replace('-', "_")));
    assert!(file.exists(), "{file:?} is missing; `cargo build --workspace --examples` builds it");
    file
}

/// A `[[plugin]]` table of the configuration. More of its keys may follow it.
pub fn plugin_table(name: &str) -> String {
    let confinable = cfg!(target_os = "linux");
    format!("[[plugin]]\nfile = {:?}\nallow_unconfined = {}\n", plugin(name), !confinable)
}

/// A listener for the `report_to` of `relay`, its address, and the plugin's table, which lets it connect there.
pub fn heard_relay() -> (TcpListener, String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let table = format!("{}hosts = ['{address}']\n", plugin_table("relay"));
    (listener, address, table)
}
