//! A child process that ends with its test and whose output can be read.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually;

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self { child, stdout, stderr }
    }

    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }

    /// Waits for the first complete line of output in which `find` finds something.
    pub fn wait_for_line<T>(&mut self, find: impl Fn(&str) -> Option<T>) -> T {
        eventually("a process to be ready", || {
            let exit = self.child.try_wait().unwrap();
            let output = self.output();
            let found =
                output.split_inclusive('\n').filter_map(|l| l.strip_suffix('\n')).find_map(&find);
            assert!(found.is_some() || exit.is_none(), "it ended before it was ready:\n{output}");
            found
        })
    }

    pub fn finish(mut self) -> Finished {
        self.wait()
    }

    /// No file of its may grow past this size, or any size for `None`.
    #[cfg(target_os = "linux")]
    pub fn limit_files(&self, bytes: Option<u64>) {
        use rustix::process::{Resource, Rlimit, prlimit};
        let limit = Rlimit { current: bytes, maximum: None };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, limit).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, signal).unwrap();
        // On a busy machine, its other threads run on until one of them has taken the signal.
        if signal == Signal::STOP {
            rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::UNTRACED).unwrap();
        }
    }

    pub fn wait(&mut self) -> Finished {
        let exit = eventually("a process to end", || self.child.try_wait().unwrap());
        Finished {
            success: exit.success(),
            code: exit.code(),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }

    /// A crash, not a shutdown: the process gets no chance to tidy up.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprint!("{}", read(&self.stderr));
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub success: bool,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.success, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.success, "expected a failure, got:\n{}", self.stdout);
        self.stderr
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}
