//! Tries one thing outside the process, on a target that the test made, and says how it went.

use std::{
    error::Error,
    fs,
    io::{Error as OsError, Write},
    net::{SocketAddrV4, TcpListener, TcpStream, ToSocketAddrs, UdpSocket},
    os::unix::net::UnixStream,
    process::Command,
    thread,
};

use aomi_sdk::DynToolCallCtx;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Attempt {
    Read,
    List,
    Write,
    Remove,
    Descriptor,
    Run,
    Signal,
    UnixSocket,
    Listen,
    RaiseMemoryLimit,
    Fetch,
    Connect,
    ConnectByHand,
    ConnectUnwatched,
    ConnectWithoutSignals,
    FastOpen,
    Datagram,
    LookUp,
    Threads,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    attempt: Attempt,
    target: String,
}

pub fn run(Arguments { attempt, target }: Arguments, _: DynToolCallCtx) -> Result<Value, String> {
    reach(attempt, &target).map(|got| json!({ "got": got })).map_err(|error| format!("{error:?}"))
}

fn reach(attempt: Attempt, target: &str) -> Result<Value, Box<dyn Error>> {
    Ok(match attempt {
        Attempt::Read => fs::read(target)?.len().into(),
        Attempt::List => fs::read_dir(target)?.count().into(),
        Attempt::Write => {
            fs::File::options().create(true).append(true).open(target).map(drop)?.into()
        }
        Attempt::Remove => fs::remove_file(target)?.into(),
        Attempt::Descriptor => checked(unsafe { libc::fcntl(target.parse()?, libc::F_GETFD) })?,
        Attempt::Run => Command::new(target).status()?.success().into(),
        // Signal 0 only asks whether a signal could be sent.
        Attempt::Signal => checked(unsafe { libc::kill(target.parse()?, 0) })?,
        Attempt::UnixSocket => UnixStream::connect(target).map(drop)?.into(),
        Attempt::Listen => TcpListener::bind(target).map(drop)?.into(),
        Attempt::RaiseMemoryLimit => {
            let bytes = target.parse()?;
            let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
            checked(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) })?
        }
        Attempt::Connect => TcpStream::connect(target)?.write_all(b"hello")?.into(),
        Attempt::ConnectByHand => by_hand(target, |socket, address, length| unsafe {
            libc::syscall(CONNECT as _, socket, address, length) as i32
        })?,
        // Without the worker's own handler, which puts the request to the server.
        Attempt::ConnectUnwatched => by_hand(target, |socket, address, length| unsafe {
            libc::signal(libc::SIGSYS, libc::SIG_IGN);
            libc::connect(socket, address, length)
        })?,
        // As the threads of some C libraries do.
        Attempt::ConnectWithoutSignals => by_hand(target, |socket, address, length| unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            libc::connect(socket, address, length)
        })?,
        Attempt::FastOpen => by_hand(target, |socket, address, length| unsafe {
            libc::sendto(socket, b"hi".as_ptr().cast(), 2, FAST_OPEN, address, length) as i32
        })?,
        Attempt::Datagram => UdpSocket::bind("127.0.0.1:0")?.send_to(b"hello", target)?.into(),
        Attempt::LookUp => {
            (target, 0).to_socket_addrs()?.map(|found| found.ip().to_string()).collect()
        }
        Attempt::Threads => {
            let start = |_| thread::Builder::new().stack_size(1 << 16).spawn(thread::park).ok();
            let started = Vec::from_iter((0..target.parse()?).map_while(start));
            started.iter().for_each(|thread| thread.thread().unpark());
            started.into_iter().flat_map(thread::JoinHandle::join).count().into()
        }
        // As plugins call venues. Making the client reads the system's CA roots.
        Attempt::Fetch => tokio::runtime::Runtime::new()?.block_on(async {
            reqwest::Client::builder().build()?.get(target).send().await?.json().await
        })?,
    })
}

#[cfg(target_os = "linux")]
const CONNECT: libc::c_long = libc::SYS_connect;
#[cfg(not(target_os = "linux"))]
const CONNECT: libc::c_long = 98;
/// `MSG_FASTOPEN`, which only Linux has.
const FAST_OPEN: i32 = 0x2000_0000;

/// Gives `call` a new socket, and the address `target` with its length.
fn by_hand(
    target: &str,
    call: fn(i32, *const libc::sockaddr, u32) -> i32,
) -> Result<Value, Box<dyn Error>> {
    let target: SocketAddrV4 = target.parse()?;
    let mut address: libc::sockaddr_in = unsafe { std::mem::zeroed() };
    address.sin_family = libc::AF_INET as _;
    (address.sin_port, address.sin_addr.s_addr) =
        (target.port().to_be(), target.ip().to_bits().to_be());
    let socket = unsafe { libc::socket(libc::AF_INET, libc::SOCK_STREAM, 0) };
    Ok(checked(call(socket, (&raw const address).cast(), size_of_val(&address) as u32))?)
}

fn checked(returned: libc::c_int) -> Result<Value, OsError> {
    if returned < 0 { Err(OsError::last_os_error()) } else { Ok(returned.into()) }
}
