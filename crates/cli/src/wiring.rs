//! Puts a server together from its settings. `serve`, `dev` and `demo` all start theirs here.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use lockgate_agent::Agent;
use lockgate_apps::{Apps, Catalog, skills::Additions};
use lockgate_core::{Family, family::ChainFamily, signing::Signer, tools::FamilyTools};
use lockgate_evm::Evm;
use lockgate_pipeline::{Lifetimes, Pipeline};
use lockgate_server::BodySchema;
use lockgate_store::Store;
use lockgate_svm::Svm;
use lockgate_worker::Plugin;
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
    task::JoinHandle,
};

use crate::{config::Settings, keys, model, plugins, retention, webhooks};

/// How long requests in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(20);

/// Past the usual 128, a burst of connections is dropped unanswered, and each tries again only a second later.
const BACKLOG: u32 = 4096;

/// A server that is answering requests.
pub struct Running {
    /// Of the bound address.
    pub url: String,
    /// Its `store()` makes accounts, tokens and wallets.
    pub pipeline: Arc<Pipeline>,
    http: JoinHandle<std::io::Result<()>>,
    follower: JoinHandle<()>,
    turns: JoinHandle<()>,
    deliveries: JoinHandle<()>,
}

pub async fn start(settings: Settings, signers: Vec<Arc<dyn Signer>>) -> Result<Running> {
    let additions =
        Additions::load(&settings.guard, &settings.skill).map_err(anyhow::Error::msg)?;
    let model = settings.model.clone().map(model::open).transpose()?;
    let store = open_store(&settings).await?;
    let receivers = webhooks::receivers(&settings.webhook, &store).await?;
    let keys = keys::source(&store, &settings.data_dir).await?;
    let plugins: Vec<Plugin> = plugins::load(&settings).await?;
    let mut families = Vec::<Arc<dyn ChainFamily>>::new();
    let mut tools = Vec::<Arc<dyn FamilyTools>>::new();
    if !settings.evm.is_empty() {
        let evm = Arc::new(Evm::connect(settings.evm).await?);
        families.push(evm.clone());
        tools.push(evm);
    }
    if !settings.svm.is_empty() {
        let svm = Arc::new(Svm::connect(settings.svm).await?);
        families.push(svm.clone());
        tools.push(svm);
    }
    let lifetimes = Lifetimes {
        build_seconds: settings.build_ttl_seconds,
        action_seconds: settings.action_ttl_seconds,
    };
    let catalog = Catalog::new(plugins, tools, &additions).map_err(anyhow::Error::msg)?;
    let pipeline = Pipeline::new(store, keys, families, signers, catalog.rulebook(), lifetimes);

    let listener = listen(settings.listen);
    let listener = listener.with_context(|| format!("cannot listen on {}", settings.listen))?;
    let url = format!("http://{}", listener.local_addr()?);
    let public_url = settings.public_url.unwrap_or_else(|| url.clone());
    let apps = Arc::new(Apps { catalog, pipeline: Arc::clone(&pipeline), public_url });
    let config = lockgate_server::Config {
        cors_origins: settings.cors_origins,
        stage_bodies: [
            (Family::Evm, BodySchema::of::<lockgate_evm::StageBody>()),
            (Family::Svm, BodySchema::of::<lockgate_svm::StageBody>()),
        ]
        .into(),
    };
    let agent = Agent::new(Arc::clone(&apps), model);
    let router = lockgate_server::router(Arc::clone(&apps), Arc::clone(&agent), config)?;
    // Failing to set it costs only latency.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let stopping = Arc::clone(&pipeline);
    let http = axum::serve(listener, router)
        .with_graceful_shutdown(async move { stopping.stopped().await });
    let follower = tokio::spawn(Arc::clone(&pipeline).follow(apps));
    if let Some(days) = settings.retention_days {
        tokio::spawn(retention::enforce(Arc::clone(&pipeline), days));
    }
    let turns = tokio::spawn(agent.work());
    let deliveries = tokio::spawn(lockgate_webhooks::deliver(Arc::clone(&pipeline), receivers));
    Ok(Running {
        url,
        pipeline,
        http: tokio::spawn(http.into_future()),
        follower,
        turns,
        deliveries,
    })
}

fn listen(address: std::net::SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Running {
    pub async fn shut_down(self) -> Result<()> {
        self.pipeline.stop();
        match tokio::time::timeout(GRACE, self.http).await {
            Ok(served) => served??,
            Err(_) => tracing::warn!("stopping with requests unanswered"),
        }
        self.follower.await?;
        self.turns.await?;
        self.deliveries.await?;
        self.pipeline.store().close().await;
        Ok(())
    }
}

/// Resolves on SIGINT or SIGTERM. Call it before announcing the server, or an early signal kills it.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

pub async fn open_store(settings: &Settings) -> Result<Store> {
    create_data_dir(&settings.data_dir)?;
    let subscriptions = webhooks::subscriptions(&settings.webhook)?;
    let store = Store::open(&settings.data_dir, settings.database.as_deref()).await?;
    Ok(store.with_subscriptions(subscriptions))
}

pub fn create_data_dir(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the data directory {}", path.display()))
}
