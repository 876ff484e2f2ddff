//! The server's hold on one worker process, which ends when it is dropped.

use std::{
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::PathBuf,
    process::Stdio,
    sync::{Arc, LazyLock, mpsc},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdout, Command},
    runtime::Handle,
    sync::{Semaphore, oneshot},
    time::{Instant, timeout},
};

#[cfg(target_os = "linux")]
use crate::warden::Warden;
use crate::{
    Limits, Reach, Surroundings,
    limits::{IDLE_PROCESSOR_TIME, LOAD_TIME, REPLY_BYTES},
    output::Output,
    protocol::{self, Confinement, Loaded, Reply, Request, SUBCOMMAND, Setup},
};

/// What all of a plugin's workers share.
#[derive(Clone)]
pub struct Terms {
    pub file: PathBuf,
    pub limits: Limits,
    pub allow_unconfined: bool,
    pub reach: Arc<Reach>,
    pub dialling: Arc<Semaphore>,
    pub output: Arc<Output>,
}

pub struct Worker {
    pub started: Instant,
    process: Child,
    requests: tokio::net::UnixStream,
    replies: BufReader<ChildStdout>,
    warden: Arc<Warden>,
}

/// Where nothing is confined, nothing is watched.
#[cfg(not(target_os = "linux"))]
struct Warden;

#[cfg(not(target_os = "linux"))]
impl Warden {
    fn post(_: u32, _: OwnedFd, _: &Arc<Terms>) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self))
    }

    fn allow(&self, _: Duration) {}

    fn has_ended_it(&self) -> bool {
        false
    }
}

/// What a worker says of itself once it is ready.
pub struct Greeting {
    pub gaps: Vec<String>,
    pub manifest: Value,
}

impl Worker {
    /// Errors may hold the plugin's own text.
    pub async fn start(
        terms: &Arc<Terms>,
        surroundings: &Surroundings,
    ) -> Result<(Self, Greeting)> {
        let (requests, workers_end) = UnixStream::pair().context("cannot start a worker")?;
        let command = command(terms, surroundings, workers_end.into())?;
        let mut process = spawn(command).await.context("cannot start a worker")?;
        let (Some(id), Some(replies), Some(printed)) =
            (process.id(), process.stdout.take(), process.stderr.take())
        else {
            bail!("the worker has no pipes");
        };
        // It outlives the process for as long as it takes to log its last words.
        tokio::spawn(Arc::clone(&terms.output).log(printed));
        let warden = Warden::post(id, requests.try_clone()?.into(), terms);
        let warden = warden.context("cannot watch a worker")?;
        requests.set_nonblocking(true)?;
        let (requests, replies) = (requests.try_into()?, BufReader::new(replies));
        let mut worker = Self { started: Instant::now(), process, requests, replies, warden };
        let greeting = timeout(LOAD_TIME, worker.greeting(terms)).await;
        let late = |_| anyhow!("it did not load within {} s", LOAD_TIME.as_secs());
        Ok((worker, greeting.map_err(late)??))
    }

    async fn greeting(&mut self, terms: &Terms) -> Result<Greeting> {
        let Confinement { gaps } = self.receive().await?;
        ensure!(
            gaps.is_empty() || terms.allow_unconfined,
            "it cannot be confined here: {}. Set allow_unconfined = true only if you trust it with your keys",
            gaps.join("; ")
        );
        let manifest = self.receive::<Loaded>().await?.map_err(anyhow::Error::msg)?;
        Ok(Greeting { gaps, manifest })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None)) && !self.warden.has_ended_it()
    }

    /// After an error the worker has not had the whole request, so it cannot have acted on it.
    pub async fn send(&mut self, request: &Request, processor_time: Duration) -> io::Result<()> {
        self.warden.allow(processor_time);
        self.requests.write_all(&protocol::line(request)?).await
    }

    pub async fn reply(&mut self) -> Result<Reply> {
        let reply = self.receive().await;
        self.warden.allow(IDLE_PROCESSOR_TIME);
        reply
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        (&mut self.replies).take(REPLY_BYTES as u64).read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            ensure!(line.len() < REPLY_BYTES, "its answer is over {} MiB", REPLY_BYTES >> 20);
            let status = self.process.wait().await?;
            ensure!(!self.warden.has_ended_it(), "it used more than its processor time");
            bail!(
                "it crashed or ran out of memory ({status}); the server's log has its last words"
            );
        }
        serde_json::from_slice(&line).map_err(|_| anyhow!("its answer cannot be read"))
    }
}

fn command(terms: &Terms, surroundings: &Surroundings, input: OwnedFd) -> Result<Command> {
    let Terms { file, limits, allow_unconfined, .. } = terms;
    let setup = Setup { memory_mb: limits.memory_mb, allow_unconfined: *allow_unconfined };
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
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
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
