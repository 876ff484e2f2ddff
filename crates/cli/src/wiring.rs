//! Puts a server together from its settings. `serve`, `dev` and `demo` all start theirs here.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use lockgate_agent::Agent;
use lockgate_apps::{Apps, Catalog, skills::Additions};
use lockgate_core::{Clock, Family, clearance::Signer, family::ChainFamily, tools::FamilyTools};
use lockgate_evm::Evm;
use lockgate_pipeline::{Lifetimes, Pipeline};
use lockgate_server::{BodySchema, Server};
use lockgate_store::Store;
use lockgate_svm::Svm;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinHandle,
    time::timeout,
};

use crate::{
    assets,
    attestation::{Keys, LiveKeys},
    config::Settings,
    model, plugins,
    register::SharedRegister,
    retention, webhooks,
};

/// How long work in flight gets to finish at shutdown. Routes and turns take up to 22 s of it.
const GRACE: Duration = Duration::from_secs(25);

/// Past the usual 128, a burst of connections is dropped unanswered, and each tries again only a second later.
const BACKLOG: u32 = 4096;

/// A server that is answering requests.
pub struct Running {
    /// Of the bound address.
    pub url: String,
    pub store: Store,
    pipeline: Arc<Pipeline>,
    pub metrics_url: Option<String>,
    server: Server,
    /// Each ends once the pipeline has stopped.
    tasks: [JoinHandle<()>; 4],
}

pub async fn start(settings: Settings, signers: Vec<Arc<dyn Signer>>) -> Result<Running> {
    let additions =
        Additions::load(&settings.guard, &settings.skill).map_err(anyhow::Error::msg)?;
    let signers = crate::signers::with_safes(signers, &settings.evm)?;
    let listed = settings.listed_assets()?;
    let model = settings.model.clone().map(model::open).transpose()?;
    let store = open_store(&settings).await?;
    let receivers = webhooks::receivers(&settings.webhook, Some(&store)).await?;
    let keys = Keys::of(&store, &settings).await?;
    keys.trim().await?;
    if keys.check().await? {
        tracing::warn!("whoever reads the database can forge evidence; run `lockgate key rotate`");
    }
    let keys = Box::new(LiveKeys::open(keys).await?);
    let plugins = plugins::load(&settings).await?;
    let mut families = Vec::<Arc<dyn ChainFamily>>::new();
    let mut tools = Vec::<Arc<dyn FamilyTools>>::new();
    if !settings.evm.is_empty() {
        let evm = Arc::new(Evm::connect(settings.evm).await?);
        families.push(evm.clone());
        tools.push(evm);
    }
    if !settings.svm.is_empty() {
        let svm = Svm::connect(settings.svm).await?;
        let register = Box::new(SharedRegister(store.clone()));
        let svm = Arc::new(if store.is_shared() { svm.among_replicas(register) } else { svm });
        families.push(svm.clone());
        tools.push(svm);
    }
    let lifetimes = Lifetimes {
        build_seconds: settings.build_ttl_seconds,
        action_seconds: settings.action_ttl_seconds,
    };
    let catalog = Catalog::new(plugins, tools, &additions).map_err(anyhow::Error::msg)?;
    let pipeline = Pipeline::new(
        store.clone(),
        keys,
        families,
        signers,
        catalog.rulebook(),
        listed,
        lifetimes,
    );
    assets::require_apart_from_coins(&settings.asset, &pipeline.asset_names().await?)?;
    pipeline.announce_signers().await?;

    let listener = listen(settings.listen)?;
    let url = format!("http://{}", listener.local_addr()?);
    let public_url = settings.public_url.unwrap_or_else(|| url.clone());
    let apps = Arc::new(Apps {
        catalog,
        pipeline: Arc::clone(&pipeline),
        workspaces: store.workspaces(),
        public_url,
    });
    let config = lockgate_server::Config {
        cors_origins: settings.cors_origins,
        rates: settings.rate_limit,
        stage_bodies: [
            (Family::Evm, BodySchema::of::<lockgate_evm::StageBody>()),
            (Family::Svm, BodySchema::of::<lockgate_svm::StageBody>()),
        ]
        .into(),
    };
    let agent = Agent::new(Arc::clone(&apps), store.conversations(), model);
    let server = Server::new(Arc::clone(&apps), Arc::clone(&agent), store.credentials(), config)?;
    let metrics_url = settings.metrics_listen.map(|address| serve_metrics(&server, address));
    let metrics_url = metrics_url.transpose()?;
    let http = tokio::spawn(server.clone().serve(listener, settings.connections));
    let outbox = store.outbox(&apps.public_url);
    let follower = tokio::spawn(Arc::clone(&pipeline).follow(apps));
    if let Some(days) = settings.retention_days {
        tokio::spawn(retention::enforce(Arc::clone(&pipeline), store.clone(), days));
    }
    let turns = tokio::spawn(agent.work());
    let deliveries =
        tokio::spawn(lockgate_webhooks::deliver(Arc::clone(&pipeline), outbox, receivers));
    let tasks = [http, follower, turns, deliveries];
    Ok(Running { url, store, pipeline, metrics_url, server, tasks })
}

/// Returns the URL to scrape.
fn serve_metrics(server: &Server, address: std::net::SocketAddr) -> Result<String> {
    let listener = listen(address).context("metrics_listen")?;
    let url = format!("http://{}/metrics", listener.local_addr()?);
    tokio::spawn(server.serve_metrics(listener)?);
    Ok(url)
}

fn listen(address: std::net::SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address}"))
}

impl Running {
    /// Fails `/ready` and goes on serving, so that a balancer has `time` to notice.
    pub async fn drain(&self, time: Duration) {
        self.server.drain();
        tracing::info!(drain_seconds = time.as_secs(), "stopping");
        tokio::time::sleep(time).await;
    }

    pub async fn shut_down(self) -> Result<()> {
        timeout(GRACE, self.finish()).await.unwrap_or_else(|_| {
            tracing::warn!("stopping with work unfinished");
            Ok(())
        })
    }

    async fn finish(self) -> Result<()> {
        self.pipeline.stop();
        for task in self.tasks {
            task.await?;
        }
        self.pipeline.settled().await;
        // Its cause has been logged, and the next start signs the rest.
        drop(self.pipeline.seal_audit().await);
        self.store.close().await;
        Ok(())
    }
}

pub async fn open_store(settings: &Settings) -> Result<Store> {
    create_data_dir(&settings.data_dir)?;
    let subscriptions = webhooks::subscriptions(&settings.webhook)?;
    let store =
        Store::open(&settings.data_dir, settings.database.as_deref(), Clock::system()).await?;
    Ok(store.with_subscriptions(subscriptions))
}

pub fn create_data_dir(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the data directory {}", path.display()))
}
