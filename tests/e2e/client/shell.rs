//! A user's shell, with the real binary on its path, and a terminal to type into.

use std::{
    io::Write,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use tempfile::{NamedTempFile, TempDir};

use crate::harness::*;

pub struct Shell {
    home: TempDir,
    environment: Vec<(&'static str, String)>,
}

impl Shell {
    pub fn new(api: &Api) -> Self {
        let shell = Self { home: TempDir::new().unwrap(), environment: vec![] };
        shell.with("LOCKGATE_URL", &api.url).with("LOCKGATE_TOKEN", &api.token)
    }

    /// With the owner's token, the keys of `lockgate dev` and the node.
    pub fn of_owner(evm: &Evm) -> Self {
        Self::new(&evm.api.with_token(evm.server.ready["ownerToken"].text()))
            .with("LOCKGATE_DEV_KEYS", evm.server.home.data_dir().display())
            .with("LOCKGATE_RPC", &evm.node.url)
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.environment.push((name, value.to_string()));
        self
    }

    pub fn path(&self) -> &Path {
        self.home.path()
    }

    pub fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path().join(name), content).unwrap();
        std::fs::set_permissions(self.path().join(name), PermissionsExt::from_mode(0o600)).unwrap();
    }

    fn command(&self, program: &str) -> Command {
        let binaries = Path::new(lockgate_binary()).parent().unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear().envs(self.environment.iter().cloned());
        command.env("PATH", format!("{}:/usr/bin:/bin", binaries.display()));
        command.env("HOME", self.path()).env("TERM", "xterm");
        command
    }

    /// One `lockgate` command, in a process that can be killed.
    pub fn start(&self, arguments: &str) -> Process {
        Process::spawn(self.command("sh").args(["-c", &format!("exec lockgate {arguments}")]))
    }

    pub fn run(&self, line: &str) -> Finished {
        Process::spawn(self.command("sh").args(["-c", line])).finish()
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).ok()).unwrap()
    }

    /// The error of a command that must end with `exit`.
    #[track_caller]
    pub fn refused(&self, line: &str, exit: i32) -> Value {
        let ran = self.run(&format!("{line} --json"));
        assert_eq!(ran.code, Some(exit), "{line}: {ran:?}");
        serde_json::from_str::<Value>(&ran.stderr).unwrap()["error"].take()
    }

    /// Runs the line on a pseudo-terminal, which script(1) opens.
    pub fn terminal(&self, line: &str) -> Terminal {
        let (mut script, screen) = (self.command("script"), NamedTempFile::new().unwrap());
        match cfg!(target_os = "macos") {
            true => script.args(["-q", "/dev/null", "sh", "-c", line]),
            false => script.args(["-qec", line, "/dev/null"]),
        };
        let child = script.stdin(Stdio::piped()).stdout(screen.reopen().unwrap()).spawn().unwrap();
        Terminal { child, screen }
    }
}

pub struct Terminal {
    child: Child,
    screen: NamedTempFile,
}

impl Terminal {
    fn screen(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.screen).unwrap()).replace("\r\n", "\n")
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    #[track_caller]
    pub fn answer(&mut self, question: &str, answer: &str) {
        eventually(question, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            assert!(!has_ended, "it never asked {question}:\n{}", self.screen());
            self.screen().trim_end().ends_with(question).then_some(())
        });
        self.type_line(answer);
    }

    /// All that was shown.
    #[track_caller]
    pub fn ends_with(mut self, exit: i32) -> String {
        let status = eventually("the command to end", || self.child.try_wait().unwrap());
        assert_eq!(status.code(), Some(exit), "{}", self.screen());
        self.screen()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
