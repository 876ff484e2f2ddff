//! A venue's HTTP API, whose answers the test gives.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, extract::Path, http::StatusCode, routing::post};
use tokio::task::JoinHandle;

use crate::harness::{RUNTIME, Value, json};

type Handler = Arc<dyn Fn(&Value) -> Result<Value, String> + Send + Sync>;

#[derive(Default)]
struct Books {
    /// Makes a quote of a request; fills an order, which comes with its `quote`.
    handlers: Option<[Handler; 2]>,
    quotes: Vec<Value>,
    orders: Vec<Value>,
}

pub struct Venue {
    pub url: String,
    books: Arc<Mutex<Books>>,
    server: JoinHandle<()>,
}

impl Venue {
    pub fn start() -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let shared = books.clone();
        let serve = move |Path(path): Path<String>, Json(body): Json<Value>| {
            let books = shared.clone();
            async move {
                let answer = move || books.lock().unwrap().answer(&path, body);
                let answer = tokio::task::spawn_blocking(answer).await.unwrap();
                answer.map(Json).map_err(|cause| (StatusCode::BAD_REQUEST, cause))
            }
        };
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().route("/{path}", post(serve));
        let server = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, books, server }
    }

    pub fn trade(
        &self,
        quote: impl Fn(&Value) -> Result<Value, String> + Send + Sync + 'static,
        fill: impl Fn(&Value) -> Result<Value, String> + Send + Sync + 'static,
    ) {
        self.books.lock().unwrap().handlers = Some([Arc::new(quote), Arc::new(fill)]);
    }

    /// Every order that it was sent, filled or not.
    pub fn orders(&self) -> Vec<Value> {
        self.books.lock().unwrap().orders.clone()
    }
}

impl Books {
    fn answer(&mut self, path: &str, mut body: Value) -> Result<Value, String> {
        let [quote, fill] = self.handlers.clone().unwrap();
        if path == "quotes" {
            let mut quote = quote(&body)?;
            quote["id"] = json!(format!("quote-{}", self.quotes.len()));
            self.quotes.push(quote.clone());
            return Ok(quote);
        }
        assert_eq!(path, "orders");
        let quoted = self.quotes.iter().find(|quote| quote["id"] == body["quote_id"]);
        body["quote"] = quoted.ok_or("no such quote")?.clone();
        self.orders.push(body.clone());
        fill(&body)
    }
}

impl Drop for Venue {
    fn drop(&mut self) {
        self.server.abort();
    }
}
