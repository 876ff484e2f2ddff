//! What a process uses, as the kernel counts it.

use std::{fs::File, io, os::unix::fs::FileExt, time::Duration};

/// The file stays that process's, even when its id goes to another.
pub struct Meter(File);

pub struct Usage {
    pub processor: Duration,
    pub threads: u64,
}

impl Meter {
    pub fn of(process: u32) -> io::Result<Self> {
        File::open(format!("/proc/{process}/stat")).map(Self)
    }

    /// `None` once the process is gone.
    pub fn read(&self) -> Option<Usage> {
        let mut line = [0; 2048];
        let length = self.0.read_at(&mut line, 0).ok()?;
        // The second field is the process's name in brackets, and it can choose any bytes for that.
        let after_name = line.get(..length)?.rsplit(|byte| *byte == b')').next()?;
        let fields = Vec::from_iter(str::from_utf8(after_name).ok()?.split_whitespace());
        // Numbered as in proc(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let millis = (field(14)? + field(15)?) * 1000 / rustix::param::clock_ticks_per_second();
        Some(Usage { processor: Duration::from_millis(millis), threads: field(20)? })
    }
}
