//! Accepting connections, and bounding how many there are and how long they may say nothing.

use std::{
    num::{NonZeroU16, NonZeroU32},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{Router, serve::Listener};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
    service::TowerToHyperService,
};
use serde::Deserialize;
use tokio::net::{TcpListener, TcpStream};

/// Of a request's line and headers.
const HEAD_BYTES: usize = 128 << 10;

/// The `[connections]` table.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConnectionLimits {
    max: NonZeroU32,
    /// For the head of a connection's first request.
    header_seconds: NonZeroU16,
    /// From an answer to the end of the next request's head.
    idle_seconds: NonZeroU16,
}

impl Default for ConnectionLimits {
    fn default() -> Self {
        Self {
            // Room for every long poll and stream, and for requests beside them.
            max: const { NonZeroU32::new(10_000).unwrap() },
            header_seconds: const { NonZeroU16::new(10).unwrap() },
            // Over the usual 60 s of a balancer, which must be the one to close.
            idle_seconds: const { NonZeroU16::new(75).unwrap() },
        }
    }
}

impl ConnectionLimits {
    pub fn max(self) -> u32 {
        self.max.get()
    }

    pub fn at_most(self, connections: u32) -> Self {
        Self { max: self.max.min(NonZeroU32::new(connections).unwrap_or(NonZeroU32::MIN)), ..self }
    }
}

/// Serves until `stop`, and then until every request that has begun is answered. `name` labels the metrics.
pub async fn serve(
    name: &'static str,
    mut listener: TcpListener,
    router: Router,
    limits: ConnectionLimits,
    stop: impl Future<Output = ()>,
) {
    let (open, mut stop) = (GracefulShutdown::new(), pin!(stop));
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut stop => break,
        };
        if open.count() >= limits.max() as usize {
            metrics::counter!("lockgate_connections_refused_total", "listener" => name)
                .increment(1);
            continue;
        }
        let answered = answer(stream, router.clone(), limits, open.watcher());
        tokio::spawn(async move {
            let gauge = metrics::gauge!("lockgate_connections_open", "listener" => name);
            gauge.increment(1);
            answered.await;
            gauge.decrement(1);
        });
    }
    drop(listener);
    open.shutdown().await;
}

async fn answer(stream: TcpStream, router: Router, limits: ConnectionLimits, watcher: Watcher) {
    let seconds = |count: NonZeroU16| Duration::from_secs(count.get().into());
    // Failing to set it costs only latency.
    drop(stream.set_nodelay(true));
    let (router, has_asked) = (TowerToHyperService::new(router), Arc::new(AtomicBool::new(false)));
    let asked = Arc::clone(&has_asked);
    let service = service_fn(move |request| {
        asked.store(true, Relaxed);
        router.call(request)
    });
    // hyper starts this timer as soon as a connection is idle.
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(seconds(limits.idle_seconds))
        .max_buf_size(HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(watcher.watch(connection));
    let early = tokio::time::timeout(seconds(limits.header_seconds), &mut connection).await;
    if early.is_err() && has_asked.load(Relaxed) {
        // A connection's failure is its client's business.
        drop(connection.await);
    }
}
