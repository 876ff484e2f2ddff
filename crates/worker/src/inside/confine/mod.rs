//! What a worker gives up before it loads a plugin.

#[cfg(target_os = "linux")]
mod asking;
#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod syscalls;

use std::path::Path;

/// All that a plugin may read, besides its own file.
const READABLE: &[&str] = &[
    // Shared libraries.
    "/etc/ld.so.cache",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    // Name resolution. Without the resolver's other files, every name is put to the server.
    "/etc/gai.conf",
    "/etc/services",
    // TLS. Not the whole of /etc/ssl or /etc/pki, which hold private keys.
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/usr/local/share/ca-certificates",
    "/usr/share/ca-certificates",
    "/usr/share/crypto-policies",
    // Time zones and devices.
    "/etc/localtime",
    "/usr/share/zoneinfo",
    "/dev/null",
    "/dev/random",
    "/dev/urandom",
];

/// Whether `path` exists in one of the system's directories that stay open to a confined plugin.
pub fn plugins_can_read(path: &Path) -> bool {
    let mut readable = READABLE.iter().filter_map(|open| Path::new(open).canonicalize().ok());
    path.canonicalize().is_ok_and(|path| readable.any(|open| path.starts_with(open)))
}

/// Applies every layer that it can, and says which it could not.
#[cfg(target_os = "linux")]
pub fn apply(plugin: &Path, memory_mb: u32) -> Vec<String> {
    let layers = [
        ("it may keep the server's open files", process::close_inherited()),
        ("its memory and privileges are not limited", process::limit(memory_mb)),
        ("it can read the server's files and keys", files::restrict(plugin)),
        ("its connections cannot be checked", asking::for_connections()),
        ("its threads are not limited", asking::for_threads()),
        ("it can reach other processes and any address", syscalls::restrict()),
    ];
    layers
        .into_iter()
        .filter_map(|(gap, applied)| Some(format!("{gap} ({:#})", applied.err()?)))
        .collect()
}

#[cfg(not(target_os = "linux"))]
pub fn apply(_plugin: &Path, _memory_mb: u32) -> Vec<String> {
    let gap = "it can read the server's files and keys, reach other processes and any address, and \
               use any amount of memory and processor time (confinement needs Linux)";
    vec![gap.to_owned()]
}
