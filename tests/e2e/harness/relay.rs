//! A proxy in front of Lockgate that loses or alters its answers.

use std::sync::Arc;

use axum::{
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
use tokio::task::JoinHandle;

use crate::harness::*;

pub struct Relay {
    pub url: String,
    server: JoinHandle<()>,
}

impl Relay {
    /// `meddle` gets each request's path and its answer. An answer that it sets to null is lost.
    pub fn to(api: &Api, meddle: impl Fn(&str, &mut Value) + Send + Sync + 'static) -> Self {
        let (api, meddle) = (api.clone(), Arc::new(meddle));
        let relay = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let request = api.anonymous(method, &uri.to_string()).headers(headers).body(body);
            let response = request.send().await.unwrap();
            let (status, mut answer) = (response.status(), response.json().await.unwrap());
            meddle(uri.path(), &mut answer);
            match answer {
                Value::Null => StatusCode::BAD_GATEWAY.into_response(),
                answer if answer["error"].is_null() => axum::Json(answer).into_response(),
                answer => (status, axum::Json(answer)).into_response(),
            }
        };
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(relay);
        Self { url, server: RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() }) }
    }

    /// Puts `value` at `pointer` in each answer that has something there.
    pub fn altering(api: &Api, pointer: &'static str, value: Value) -> Self {
        Self::to(api, move |_, answer| {
            if let Some(place) = answer.pointer_mut(pointer) {
                *place = value.clone();
            }
        })
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.server.abort();
    }
}
