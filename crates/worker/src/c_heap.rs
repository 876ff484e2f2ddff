//! The C library's heap, which SQLite uses. It is tuned here since only this crate may make unsafe calls.

/// Once glibc has freed one large block, it keeps the next ones for their thread. Each SQLite connection has a thread,
/// so each would hold several copies of the largest row that it ever read.
pub fn return_large_blocks_when_freed() {
    // SAFETY: it takes two integers, and locks what it changes.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "it has no safe wrapper")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20)
    };
}
