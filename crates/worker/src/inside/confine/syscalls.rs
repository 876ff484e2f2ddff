//! seccomp: the system calls of a threaded TCP client, and no others. `connect` is not among them: see `asking`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Memory.
    SYS_brk, SYS_madvise, SYS_membarrier, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap,
    // Threads, and the worker's own signals.
    SYS_exit, SYS_exit_group, SYS_futex, SYS_restart_syscall, SYS_rseq, SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sched_getaffinity, SYS_sched_yield,
    SYS_set_robust_list, SYS_set_tid_address, SYS_sigaltstack,
    // Time, randomness and identity.
    SYS_clock_getres, SYS_clock_gettime, SYS_clock_nanosleep, SYS_getegid, SYS_geteuid, SYS_getgid,
    SYS_getpid, SYS_getrandom, SYS_getrusage, SYS_gettid, SYS_gettimeofday, SYS_getuid,
    SYS_nanosleep, SYS_sysinfo, SYS_uname,
    // Descriptors.
    SYS_close, SYS_dup, SYS_dup3, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2,
    SYS_lseek, SYS_pipe2, SYS_ppoll, SYS_pread64, SYS_pselect6, SYS_read, SYS_readv,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_write, SYS_writev,
    // Looking for files.
    SYS_faccessat, SYS_faccessat2, SYS_fstat, SYS_getcwd, SYS_getdents64, SYS_newfstatat,
    SYS_readlinkat, SYS_statx,
    // A client's sockets.
    SYS_getpeername, SYS_getsockname, SYS_getsockopt, SYS_recvfrom, SYS_recvmsg, SYS_shutdown,
];

/// Older forms of the same, which later architectures lack.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER: &[c_long] = &[
    SYS_access, SYS_dup2, SYS_epoll_wait, SYS_lstat, SYS_pipe, SYS_poll, SYS_readlink, SYS_select,
    SYS_stat, SYS_time,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER: &[c_long] = &[];

/// By level. Others can send a packet by way of another address, or make the server wait as it closes its copy.
#[rustfmt::skip]
const SOCKET_OPTIONS: &[(c_int, &[c_int])] = &[
    (SOL_SOCKET, &[SO_KEEPALIVE, SO_RCVBUF, SO_RCVTIMEO, SO_REUSEADDR, SO_SNDBUF, SO_SNDTIMEO]),
    (IPPROTO_TCP, &[
        TCP_CORK, TCP_KEEPCNT, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_NODELAY, TCP_QUICKACK, TCP_USER_TIMEOUT,
    ]),
    (IPPROTO_IP, &[IP_TOS, IP_TTL]),
    (IPPROTO_IPV6, &[IPV6_TCLASS, IPV6_V6ONLY]),
];

/// An argument's position, a mask, and what the masked argument must be.
type Argument = (u8, c_int, c_int);
pub const WHOLE: c_int = -1;
/// Leaves out a socket's flags.
pub const SOCKET_TYPE: c_int = 0xf;

/// Calls that are allowed only with certain arguments. Any one row of a call admits it.
fn narrowed() -> Vec<(c_long, Vec<Argument>)> {
    let this_process = std::process::id().cast_signed();
    let mut rows = vec![
        // Threads, but no process that could outlive the worker or multiply its memory.
        (SYS_clone, vec![(0, CLONE_THREAD, CLONE_THREAD)]),
        (SYS_kill, vec![(0, WHOLE, this_process)]),
        (SYS_tgkill, vec![(0, WHOLE, this_process)]),
        (SYS_prlimit64, vec![(0, WHOLE, 0)]),
        // Landlock's first version lets a file that may be read be emptied.
        (SYS_openat, vec![(2, O_TRUNC, 0)]),
        #[cfg(target_arch = "x86_64")]
        (SYS_open, vec![(1, O_TRUNC, 0)]),
        // Unlike a pair of datagram sockets, these cannot be aimed at another socket.
        (SYS_socketpair, vec![(0, WHOLE, AF_UNIX), (1, SOCKET_TYPE, SOCK_STREAM)]),
        (SYS_socketpair, vec![(0, WHOLE, AF_UNIX), (1, SOCKET_TYPE, SOCK_SEQPACKET)]),
        // With this flag, sending connects.
        (SYS_sendto, vec![(3, MSG_FASTOPEN, 0)]),
        (SYS_sendmsg, vec![(2, MSG_FASTOPEN, 0)]),
        (SYS_sendmmsg, vec![(3, MSG_FASTOPEN, 0)]),
    ];
    // Each datagram can name an address of its own, which no filter sees.
    for family in [AF_INET, AF_INET6] {
        rows.extend([0, IPPROTO_TCP].map(|protocol| {
            let kind = (1, SOCKET_TYPE, SOCK_STREAM);
            (SYS_socket, vec![(0, WHOLE, family), kind, (2, WHOLE, protocol)])
        }));
    }
    for (level, options) in SOCKET_OPTIONS {
        let row = |option: &c_int| (SYS_setsockopt, vec![(1, WHOLE, *level), (2, WHOLE, *option)]);
        rows.extend(options.iter().map(row));
    }
    // Other commands could have the kernel signal another process, or undo the parent-death signal.
    let fcntl = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_GETFL, F_SETFD, F_SETFL];
    let ioctl = [FIOCLEX, FIONBIO, FIONREAD].map(|command| command as c_int);
    for (call, position, commands) in [
        (SYS_fcntl, 1, &fcntl[..]),
        (SYS_ioctl, 1, &ioctl),
        (SYS_prctl, 0, &[PR_GET_NAME, PR_SET_NAME]),
    ] {
        rows.extend(commands.iter().map(|command| (call, vec![(position, WHOLE, *command)])));
    }
    rows
}

pub fn restrict() -> Result<()> {
    // On this error a library falls back to an older call, as from `clone3` to `clone`.
    let refusal = SeccompAction::Errno(ENOSYS.cast_unsigned());
    filter(ALLOWED.iter().chain(OLDER).copied(), narrowed(), SeccompAction::Allow, refusal)
}

/// Takes `action` on the `whole` calls and on those that fit a row. Of several filters, the strictest counts.
pub fn filter(
    whole: impl IntoIterator<Item = c_long>,
    rows: Vec<(c_long, Vec<Argument>)>,
    action: SeccompAction,
    otherwise: SeccompAction,
) -> Result<()> {
    let mut rules: BTreeMap<_, _> = whole.into_iter().map(|call| (call, Vec::new())).collect();
    for (call, arguments) in rows {
        let conditions = arguments.into_iter().map(|(position, mask, value)| {
            let masked = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
            let value = value.cast_unsigned().into();
            SeccompCondition::new(position, SeccompCmpArgLen::Dword, masked, value)
        });
        let rule = SeccompRule::new(conditions.collect::<Result<_, _>>()?)?;
        rules.entry(call).or_default().push(rule);
    }
    let filter = SeccompFilter::new(rules, otherwise, action, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?).context("seccomp")
}
