//! The server's hold on one worker process, which ends when it is dropped.

use std::{
    io,
    path::Path,
    process::Stdio,
    sync::{Arc, LazyLock, mpsc},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    runtime::Handle,
    sync::oneshot,
    time::{Instant, timeout},
};

use crate::{
    Surroundings,
    limits::{LOAD_TIME, REPLY_BYTES},
    output::Output,
    protocol::{self, Confinement, Loaded, Request, SUBCOMMAND, Setup},
};

pub struct Worker {
    pub started: Instant,
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

/// What a worker says of itself once it is ready.
pub struct Greeting {
    pub gaps: Vec<String>,
    pub manifest: Value,
}

impl Worker {
    /// Errors may hold the plugin's own text.
    pub async fn start(
        file: &Path,
        setup: Setup,
        surroundings: &Surroundings,
        output: &Arc<Output>,
    ) -> Result<(Self, Greeting)> {
        let mut process =
            spawn(command(file, setup, surroundings)?).await.context("cannot start a worker")?;
        let (Some(requests), Some(replies), Some(printed)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            bail!("the worker has no pipes");
        };
        // It outlives the process for as long as it takes to log its last words.
        tokio::spawn(Arc::clone(output).log(printed));
        let replies = BufReader::new(replies);
        let mut worker = Self { started: Instant::now(), process, requests, replies };
        let greeting = timeout(LOAD_TIME, worker.greeting(setup)).await;
        let late = |_| anyhow!("it did not load within {} s", LOAD_TIME.as_secs());
        Ok((worker, greeting.map_err(late)??))
    }

    async fn greeting(&mut self, setup: Setup) -> Result<Greeting> {
        let Confinement { gaps } = self.receive().await?;
        ensure!(
            gaps.is_empty() || setup.allow_unconfined,
            "it cannot be confined here: {}. Set allow_unconfined = true only if you trust it with your keys",
            gaps.join("; ")
        );
        let manifest = self.receive::<Loaded>().await?.map_err(anyhow::Error::msg)?;
        Ok(Greeting { gaps, manifest })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// After an error the worker has not had the whole request, so it cannot have acted on it.
    pub async fn send(&mut self, request: &Request) -> io::Result<()> {
        self.requests.write_all(&protocol::line(request)?).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        (&mut self.replies).take(REPLY_BYTES as u64).read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            ensure!(line.len() < REPLY_BYTES, "its answer is over {} MiB", REPLY_BYTES >> 20);
            let status = self.process.wait().await?;
            bail!(
                "it crashed or ran out of memory ({status}); the server's log has its last words"
            );
        }
        serde_json::from_slice(&line).map_err(|_| anyhow!("its answer cannot be read"))
    }
}

fn command(file: &Path, setup: Setup, surroundings: &Surroundings) -> Result<Command> {
    // This link leads to the running program even after an upgrade has replaced its file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0("lockgate").arg(SUBCOMMAND).arg(serde_json::to_string(&setup)?).arg(file);
    command.env_clear().envs(&surroundings.env).current_dir("/").kill_on_drop(true);
    #[cfg(target_os = "linux")]
    command.env(crate::protocol::ARENA_RESERVE, "0");
    // Ctrl-C is for the server, which then lets the calls in flight finish.
    command.process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// Linux sends the parent-death signal when the *thread* that started a process ends, so all
/// workers are started by one that never does.
async fn spawn(command: Command) -> Result<Child> {
    type Order = (Command, Handle, oneshot::Sender<io::Result<Child>>);
    static ORDERS: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::spawn(move || {
            for (mut command, runtime, answer) in orders {
                let _entered = runtime.enter();
                drop(answer.send(command.spawn()));
            }
        });
        sender
    });
    let (answer, process) = oneshot::channel();
    // A failure drops `answer`, which the next line reports.
    drop(ORDERS.send((command, Handle::current(), answer)));
    Ok(process.await??)
}
