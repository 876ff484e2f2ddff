//! The server's watch over one worker, on a thread of its own. A worker cannot connect or start a thread by itself:
//! it asks here. The warden also ends one that uses too much of the processor.

mod dial;
mod names;
mod threads;
mod usage;

use std::{
    io::{self, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, OwnedFd},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg},
    process::{Pid, Signal, kill_process},
};

use self::usage::Meter;
use crate::{protocol::Destination, worker::Terms};

const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub struct Warden {
    worker: Pid,
    meter: Meter,
    /// The processor time, since the worker started, at which it is ended.
    allowed: Mutex<Duration>,
    has_ended_it: AtomicBool,
}

impl Warden {
    /// `channel` is our end of the worker's standard input.
    pub fn post(worker: u32, channel: OwnedFd, terms: &Arc<Terms>) -> io::Result<Arc<Self>> {
        let warden = Arc::new(Self {
            meter: Meter::of(worker)?,
            worker: Pid::from_raw(worker.cast_signed()).ok_or(io::ErrorKind::NotFound)?,
            allowed: Mutex::new(crate::limits::LOAD_TIME),
            has_ended_it: AtomicBool::new(false),
        });
        let (watching, terms) = (Arc::clone(&warden), Arc::clone(terms));
        std::thread::Builder::new().spawn(move || watching.watch(channel, &terms))?;
        Ok(warden)
    }

    /// The worker may use this much processor time from now on, and no more.
    pub fn allow(&self, time: Duration) {
        if let Some(usage) = self.meter.read() {
            *self.allowed.lock() = usage.processor + time;
        }
    }

    pub fn has_ended_it(&self) -> bool {
        self.has_ended_it.load(Relaxed)
    }

    /// It goes on until the process is gone, since a plugin can close the channel and keep running.
    fn watch(&self, channel: OwnedFd, terms: &Arc<Terms>) {
        let (mut channel, mut gate) = (Some(channel), None);
        while let Some(usage) = self.meter.read() {
            if usage.processor > *self.allowed.lock() && !self.has_ended_it.swap(true, Relaxed) {
                terms.output.warn("used more than its processor time, so its worker was ended");
                _ = kill_process(self.worker, Signal::KILL);
            }
            wait_for([&channel, &gate]);
            gate.take_if(|gate| !threads::answer(gate, &self.meter, terms));
            let Some(heard) = channel.as_ref().filter(|channel| is_ready(channel)).map(receive)
            else {
                continue;
            };
            match heard {
                Some(Heard::Gate(sent)) => gate = gate.or(Some(sent)),
                Some(Heard::Dial(request)) => request.serve(terms),
                None => channel = None,
            }
        }
    }
}

enum Heard {
    /// Where the kernel asks whether a thread may start. It comes before the plugin is loaded.
    Gate(OwnedFd),
    Dial(dial::Request),
}

/// `None` once the worker has closed the channel, or sent what ours never does.
fn receive(channel: &OwnedFd) -> Option<Heard> {
    let mut bytes = [0; Destination::BYTES];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    recvmsg(channel, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags).ok()?;
    let RecvAncillaryMessage::ScmRights(mut sent) = control.drain().next()? else { return None };
    Some(match (sent.next()?, sent.next()) {
        (gate, None) => Heard::Gate(gate),
        (socket, Some(line)) => {
            let address = Destination(bytes).into();
            Heard::Dial(dial::Request { socket, address, line: line.into() })
        }
    })
}

fn wait_for(watched: [&Option<OwnedFd>; 2]) {
    let watched = watched.into_iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN));
    // An interruption only brings the next look forward.
    _ = poll(&mut Vec::from_iter(watched), Some(&PAUSE));
}

fn is_ready(fd: impl AsFd) -> bool {
    !events(fd).is_empty()
}

fn events(fd: impl AsFd) -> PollFlags {
    let mut watched = [PollFd::new(&fd, PollFlags::IN)];
    _ = poll(&mut watched, Some(&Timespec::default()));
    watched[0].revents()
}
