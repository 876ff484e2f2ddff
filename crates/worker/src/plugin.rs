//! A loaded plugin and its workers.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use aomi_sdk::{DynManifest, DynToolCallCtx};
use lockgate_core::text::quoted;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    Call, CallError, Limits, Reach, Secrets, Surroundings,
    limits::{DIALS_AT_ONCE, WAITING_CALLS},
    manifest,
    output::Output,
    protocol::{Reply, Request},
    redact::Redactor,
    worker::{Greeting, Terms, Worker},
};

pub struct Config {
    pub file: PathBuf,
    pub secrets: Secrets,
    pub surroundings: Surroundings,
    pub limits: Limits,
    pub reach: Reach,
    /// Load it, with a warning, where it cannot be confined.
    pub allow_unconfined: bool,
}

pub struct Plugin {
    manifest: DynManifest,
    terms: Arc<Terms>,
    /// Of the file that the manifest came from.
    modified: SystemTime,
    secrets: HashMap<String, String>,
    surroundings: Surroundings,
    /// Calls that run or wait.
    admitted: Semaphore,
    running: Semaphore,
    idle: Mutex<Vec<Worker>>,
}

impl Plugin {
    /// Reads the manifest in a worker of its own. The program must call [`crate::run_if_worker`].
    pub async fn load(config: Config) -> Result<Self> {
        let private = config.secrets.configured().into_iter().chain(&config.surroundings.private);
        let output = Output::new(&config.file.to_string_lossy(), Redactor::new(private));
        let loaded = Self::inspect(config, &output).await;
        loaded.map_err(|error| anyhow!(output.redactor.message(&format!("{error:#}"))))
    }

    async fn inspect(config: Config, output: &Arc<Output>) -> Result<Self> {
        let Config { file, secrets, surroundings, limits, reach, allow_unconfined } = config;
        surroundings.check()?;
        limits.check()?;
        let modified = modified(&file)?;
        let terms = Terms {
            file: file.canonicalize()?,
            limits,
            allow_unconfined,
            reach: Arc::new(reach),
            dialling: Arc::new(Semaphore::new(DIALS_AT_ONCE)),
            output: Arc::clone(output),
        };
        let (_, Greeting { gaps, manifest }) =
            Worker::start(&Arc::new(terms.clone()), &surroundings).await?;
        let mut manifest: DynManifest =
            serde_json::from_value(manifest).context("its manifest cannot be read")?;
        manifest::check_requirements(&manifest)?;
        let secrets = secrets.fill(manifest.secrets.as_deref().unwrap_or_default())?;
        let redactor = Redactor::new(secrets.values().chain(&surroundings.private));
        let output = Output::new(&manifest.name, redactor);
        manifest::redact(&mut manifest, &output.redactor)?;

        let name = quoted(&manifest.name);
        tracing::info!(confined = gaps.is_empty(), secrets = ?secrets.keys(), "loaded plugin {name}");
        for gap in gaps {
            tracing::warn!("plugin {name} is NOT confined: {gap}");
        }
        let workers = limits.workers as usize;
        Ok(Self {
            manifest,
            terms: Arc::new(Terms { output, ..terms }),
            modified,
            secrets,
            surroundings,
            admitted: Semaphore::new(workers + WAITING_CALLS),
            running: Semaphore::new(workers),
            idle: Mutex::default(),
        })
    }

    pub fn manifest(&self) -> &DynManifest {
        &self.manifest
    }

    /// The tool's final value as it returned it, route envelope included. Dropping the future ends the call.
    pub async fn call(&self, call: Call) -> Result<Value, CallError> {
        let (tool, limits) = (call.tool.clone(), self.terms.limits);
        let not_started =
            |cause: &str| CallError::NotStarted(self.report(&tool, "did not start", cause));
        let cut_short =
            |cause: &str| CallError::CutShort(self.report(&tool, "was cut short", cause));
        if self.manifest.tools.iter().all(|known| known.name != tool) {
            return Err(not_started("the plugin has no such tool"));
        }
        let _admitted =
            self.admitted.try_acquire().map_err(|_| not_started("too many calls are waiting"))?;
        let Ok(Ok(_running)) = timeout(limits.waiting_time(), self.running.acquire()).await else {
            return Err(not_started("all of the plugin's workers stayed busy"));
        };
        let mut worker = self.worker().await.map_err(|error| not_started(&format!("{error:#}")))?;

        let request = self.request(call);
        let exchange = async {
            let sent = worker.send(&request, limits.processor_time()).await;
            sent.map_err(|_| not_started("its worker had ended"))?;
            worker.reply().await.map_err(|error| cut_short(&format!("{error:#}")))
        };
        let late = format!("it gave no answer within {} s", limits.timeout_seconds);
        let reply = timeout(limits.call_time(), exchange).await.map_err(|_| cut_short(&late))??;
        let redactor = &self.terms.output.redactor;
        let answer = match reply {
            Reply::Value(mut value) => {
                redactor.value(&mut value);
                Ok(value)
            }
            Reply::Failed(message) => Err(CallError::Failed(redactor.message(&message))),
            Reply::Broken(cause) => return Err(cut_short(&cause)),
        };
        // Every other way out drops the worker, and so ends it.
        self.idle.lock().push(worker);
        answer
    }

    /// The oldest idle worker, so that calls that do not overlap meet the same state.
    async fn worker(&self) -> Result<Worker> {
        let oldest = {
            let mut idle = self.idle.lock();
            idle.retain_mut(Worker::is_alive);
            idle.sort_by_key(|worker| std::cmp::Reverse(worker.started));
            idle.pop()
        };
        if let Some(worker) = oldest {
            return Ok(worker);
        }
        // Other code would run under the tools and guards of the manifest that was loaded.
        ensure!(
            modified(&self.terms.file).is_ok_and(|time| time == self.modified),
            "the plugin's file has changed; restart the server to load it"
        );
        Ok(Worker::start(&self.terms, &self.surroundings).await?.0)
    }

    fn request(&self, Call { tool, arguments, session_id, state_attributes }: Call) -> Request {
        let context = DynToolCallCtx {
            session_id,
            tool_name: tool,
            call_id: format!("{:032x}", rand::random::<u128>()),
            state_attributes: self.surroundings.state_attributes(state_attributes),
            secrets: self.secrets.clone(),
        };
        Request { arguments, context }
    }

    /// Logs a fault, and words it for the caller.
    fn report(&self, tool: &str, fault: &str, cause: &str) -> String {
        let text = format!("{}/{tool} {fault}: {cause}", self.manifest.name);
        let text = self.terms.output.redactor.message(&text);
        tracing::warn!("{text}");
        text
    }
}

fn modified(file: &Path) -> Result<SystemTime> {
    let metadata = file.metadata().context("cannot read the file")?;
    ensure!(metadata.is_file(), "it is not a file; name the library that cargo built");
    Ok(metadata.modified()?)
}
