//! The worker's descriptors, resources and privileges.

#![expect(unsafe_code, reason = "three calls that have no safe wrapper")]

use anyhow::{Context, Result};
use rustix::{
    process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit},
    thread::{CapabilitySet, CapabilitySets, set_capabilities},
};

use crate::limits::OPEN_FILES;

/// The server's own descriptors close on exec, but those that it was started with may not.
pub fn close_inherited() -> Result<()> {
    // SAFETY: nothing in this process owns a descriptor yet.
    match unsafe { libc::syscall(libc::SYS_close_range, 3_u32, u32::MAX, 0_u32) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()).context("close_range"),
    }
}

pub fn limit(memory_mb: u32) -> Result<()> {
    // SAFETY: no other thread runs.
    unsafe { std::env::remove_var(crate::protocol::ARENA_RESERVE) };
    // Each further arena would reserve 64 MiB of the address space for a thread.
    // SAFETY: it takes two integers, and no other thread runs.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    for (resource, wanted) in [
        (Resource::As, u64::from(memory_mb) << 20),
        (Resource::Nofile, OPEN_FILES),
        // A core dump would hold the plugin's secrets.
        (Resource::Core, 0),
    ] {
        let most = Some(wanted.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        setrlimit(resource, Rlimit { current: most, maximum: most }).context("setrlimit")?;
    }
    // Under root, a plugin could otherwise raise those limits again.
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .context("capset")?;
    set_parent_process_death_signal(Some(Signal::KILL)).context("prctl")
}
