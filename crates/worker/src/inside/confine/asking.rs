//! What a worker asks the server for: each connection, and each thread. None of this code is trusted. A plugin that
//! goes round it gets neither, since the kernel refuses.

#![expect(unsafe_code, reason = "a signal handler and a seccomp listener have no safe wrapper")]

use std::{
    io::{self, IoSlice},
    mem::MaybeUninit,
    net::SocketAddr,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd},
    sync::OnceLock,
};

use anyhow::{Context, Result};
use libc::{c_int, c_void, siginfo_t, sock_filter, ucontext_t};
use rustix::{
    fs::{fcntl_getfl, fcntl_setfl},
    io::{DupFlags, Errno, retry_on_intr},
    net::{
        AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrAny,
        SocketFlags, SocketType, sendmsg, socketpair, sockopt::socket_type,
    },
};
use seccompiler::SeccompAction;

use super::syscalls::{self, SOCKET_TYPE, WHOLE};
use crate::protocol::{Destination, NAME_SERVICE_PORT};

/// Our end of standard input, which carries requests the other way.
static CHANNEL: OnceLock<OwnedFd> = OnceLock::new();

/// Turns each `connect`, from whatever library, into a request to the server. The resolver wants a datagram socket,
/// which no worker may have, so it gets a stand-in that can lead only to the server's name service.
pub fn for_connections() -> Result<()> {
    _ = CHANNEL.set(io::stdin().as_fd().try_clone_to_owned()?);
    // SAFETY: it holds only integers and a nullable pointer.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = on_call as *const () as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER;
    // SAFETY: the handler has the signature that `SA_SIGINFO` asks for.
    if unsafe { libc::sigaction(libc::SIGSYS, &action, std::ptr::null_mut()) } < 0 {
        return Err(io::Error::last_os_error()).context("sigaction");
    }
    let mut calls = vec![];
    for (family, level, errors) in [
        (libc::AF_INET, libc::IPPROTO_IP, libc::IP_RECVERR),
        (libc::AF_INET6, libc::IPPROTO_IPV6, libc::IPV6_RECVERR),
    ] {
        calls
            .push((libc::SYS_socket, vec![(0, WHOLE, family), (1, SOCKET_TYPE, libc::SOCK_DGRAM)]));
        calls.push((libc::SYS_setsockopt, vec![(1, WHOLE, level), (2, WHOLE, errors)]));
    }
    syscalls::filter(
        [libc::SYS_connect, libc::SYS_rt_sigprocmask],
        calls,
        SeccompAction::Trap,
        SeccompAction::Allow,
    )
}

/// Has the kernel hold each new thread until the server has answered. seccompiler cannot express that.
pub fn for_threads() -> Result<()> {
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_clone as u32, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).context("prctl")?;
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: `program` points at `steps`, which outlive the call.
    let gate = match unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) } {
        ..0 => return Err(io::Error::last_os_error()).context("a seccomp listener"),
        // SAFETY: the call has just made this descriptor.
        gate => unsafe { OwnedFd::from_raw_fd(gate as c_int) },
    };
    // Our copy closes here. With it, the plugin could answer itself.
    Ok(send(io::stdin().as_fd(), Destination::default(), &[gate.as_fd()])?)
}

/// It runs as a signal handler, so it neither allocates nor locks.
extern "C" fn on_call(_: c_int, _: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's registers, which nothing else uses meanwhile.
    let ucontext_t { uc_mcontext: registers, uc_sigmask: blocked, .. } =
        unsafe { &mut *context.cast() };
    // The call's number, its first three arguments, and its result.
    #[cfg(target_arch = "x86_64")]
    let (registers, places, result) = {
        use libc::{REG_RAX, REG_RDI, REG_RDX, REG_RSI};
        (&mut registers.gregs, [REG_RAX, REG_RDI, REG_RSI, REG_RDX], REG_RAX)
    };
    #[cfg(target_arch = "aarch64")]
    let (registers, places, result) = (&mut registers.regs, [8, 0, 1, 2], 0);
    #[cfg(target_arch = "riscv64")]
    let (registers, places, result) = (&mut registers.__gregs, [17, 10, 11, 12], 10);

    let [call, first, second, third] = places.map(|place| registers[place as usize] as usize);
    let (socket, length) = (first as c_int, third as u32);
    let lengths = size_of::<libc::sockaddr_in>()..=size_of::<libc::sockaddr_storage>();
    let answer = match call as libc::c_long {
        libc::SYS_socket => {
            let flags =
                SocketFlags::from_bits_truncate((second as c_int & !SOCKET_TYPE).cast_unsigned());
            pair(flags).map(|(stand_in, _)| stand_in.into_raw_fd())
        }
        libc::SYS_setsockopt => Ok(0),
        // SAFETY: the kernel's set of signals is 64 bits, and the caller vouches for both of its pointers.
        libc::SYS_rt_sigprocmask => unsafe {
            block_all_but_ours(
                &mut *(&raw mut *blocked).cast(),
                first as c_int,
                second as _,
                third as _,
            )
        },
        _ if socket < 0 || second == 0 || !lengths.contains(&(length as usize)) => {
            Err(Errno::INVAL)
        }
        _ => {
            // SAFETY: the caller of `connect` vouches for the descriptor, and for this many bytes of address.
            let (socket, address) = unsafe {
                (BorrowedFd::borrow_raw(socket), SocketAddrAny::read(second as _, length))
            };
            SocketAddr::try_from(address).and_then(|address| connect(socket, address)).map(|()| 0)
        }
    };
    registers[result as usize] = answer.unwrap_or_else(|error| -error.raw_os_error()) as _;
}

/// `rt_sigprocmask`, which takes effect as the handler returns. Some clients block every signal on their threads, and
/// the kernel would end the worker at their first `connect`.
unsafe fn block_all_but_ours(
    blocked: &mut u64,
    how: c_int,
    asked: *const u64,
    before: *mut u64,
) -> Result<c_int, Errno> {
    // SAFETY: each is null or points at a set.
    let asked = (!asked.is_null()).then(|| unsafe { asked.read_unaligned() });
    let after = match (how, asked) {
        (_, None) => *blocked,
        (libc::SIG_BLOCK, Some(asked)) => *blocked | asked,
        (libc::SIG_UNBLOCK, Some(asked)) => *blocked & !asked,
        (libc::SIG_SETMASK, Some(asked)) => asked,
        _ => return Err(Errno::INVAL),
    };
    if !before.is_null() {
        // SAFETY: as above.
        unsafe { before.write_unaligned(*blocked) };
    }
    *blocked = after & !(1 << (libc::SIGSYS - 1));
    Ok(0)
}

/// Like datagrams, its messages stay apart.
fn pair(flags: SocketFlags) -> Result<(OwnedFd, OwnedFd), Errno> {
    socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)
}

fn connect(socket: BorrowedFd<'_>, address: SocketAddr) -> Result<(), Errno> {
    // The resolver also connects one to each address that it finds, to learn the route there.
    if socket_type(socket)? != SocketType::STREAM && address.port() != NAME_SERVICE_PORT {
        return Err(Errno::NETUNREACH);
    }
    let (line, servers_end) = pair(SocketFlags::CLOEXEC)?;
    let channel = CHANNEL.get().ok_or(Errno::NETDOWN)?;
    send(channel.as_fd(), address.into(), &[socket, servers_end.as_fd()])?;
    drop(servers_end);
    let mut answer = [0; size_of::<c_int>()];
    if retry_on_intr(|| rustix::io::read(&line, &mut answer))? < answer.len() {
        return Err(Errno::NOBUFS);
    }
    match c_int::from_ne_bytes(answer) {
        // The server is the name server, and goes on at the other end of the line.
        0 if address.port() == NAME_SERVICE_PORT => {
            fcntl_setfl(&line, fcntl_getfl(socket)?)?;
            // SAFETY: the descriptor stays its caller's, since this one is never dropped.
            let socket = unsafe { OwnedFd::from_raw_fd(socket.as_raw_fd()) };
            rustix::io::dup3(&line, &mut std::mem::ManuallyDrop::new(socket), DupFlags::CLOEXEC)
        }
        0 => Ok(()),
        number => Err(Errno::from_raw_os_error(number)),
    }
}

fn send(channel: BorrowedFd<'_>, to: Destination, fds: &[BorrowedFd<'_>]) -> Result<(), Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(fds));
    let bytes = [IoSlice::new(&to.0)];
    retry_on_intr(|| sendmsg(channel, &bytes, &mut control, SendFlags::NOSIGNAL)).map(drop)
}
