//! Lets a worker's thread start, or not. No resource limit counts the threads of one process, or binds root.

#![expect(unsafe_code, reason = "seccomp's notifications have no safe wrapper")]

use std::os::fd::{AsRawFd, OwnedFd};

use libc::{
    EAGAIN, SECCOMP_IOCTL_NOTIF_RECV, SECCOMP_IOCTL_NOTIF_SEND, SECCOMP_USER_NOTIF_FLAG_CONTINUE,
    seccomp_notif, seccomp_notif_resp,
};
use rustix::event::PollFlags;

use super::{events, usage::Meter};
use crate::worker::Terms;

/// Answers the request that waits at `gate`, if one does. Returns whether another can come.
pub fn answer(gate: &OwnedFd, meter: &Meter, terms: &Terms) -> bool {
    let events = events(gate);
    if !events.contains(PollFlags::IN) {
        return events.is_empty();
    }
    // SAFETY: it holds only integers, and the kernel wants it zeroed.
    let mut asked: seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: the request's number holds the size of `asked`.
    if unsafe { libc::ioctl(gate.as_raw_fd(), SECCOMP_IOCTL_NOTIF_RECV, &mut asked) } < 0 {
        // A signal has interrupted the thread that asked, or us.
        let cause = std::io::Error::last_os_error().raw_os_error();
        return matches!(cause, Some(libc::ENOENT | libc::EINTR));
    }
    let most = terms.limits.threads;
    let (error, flags) = if meter.read().is_some_and(|usage| usage.threads < most.into()) {
        (0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32)
    } else {
        terms.output.warn(&format!("may not start a thread: its worker has {most}"));
        (-EAGAIN, 0)
    };
    let mut answer = seccomp_notif_resp { id: asked.id, val: 0, error, flags };
    // SAFETY: as above. It fails only if the thread has stopped waiting.
    unsafe { libc::ioctl(gate.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
    true
}
