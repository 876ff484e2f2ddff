//! MiniStack's KMS, behind a proxy that can throttle or be slow as AWS can.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::{API_KEY, Home, Json, Process, RUNTIME, api::HTTP, eventually, python_tool};

#[derive(Clone, Copy)]
pub enum KmsFault {
    Throttled,
    Slow(Duration),
}

struct Shared {
    upstream: String,
    fault: Mutex<Option<KmsFault>>,
}

pub struct Kms {
    pub url: String,
    shared: Arc<Shared>,
    proxy: JoinHandle<()>,
    _process: Process,
}

impl Kms {
    pub fn start() -> Self {
        let port = lockgate_test_postgres::free_port();
        let mut command = python_tool("ministack");
        command.env("GATEWAY_PORT", port.to_string()).envs([
            ("BIND_HOST", "127.0.0.1"),
            ("SERVICES", "kms"),
            ("SFTP_ENABLED", "0"),
            ("IOT_MTLS_ENABLED", "0"),
            ("DOCKER_HOST", "unix:///none"),
        ]);
        let _process = Process::spawn(&mut command);
        eventually("KMS to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());

        let shared = Arc::new(Shared {
            upstream: format!("http://127.0.0.1:{port}"),
            fault: Mutex::default(),
        });
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(relay).with_state(shared.clone());
        let proxy = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, shared, proxy, _process }
    }

    #[track_caller]
    pub fn call(&self, operation: &str, body: Value) -> Value {
        let request = HTTP
            .post(&self.shared.upstream)
            .header("x-amz-target", format!("TrentService.{operation}"));
        let request =
            request.header("content-type", "application/x-amz-json-1.1").body(body.to_string());
        let answer: Value = RUNTIME.block_on(async { request.send().await?.json().await }).unwrap();
        assert!(answer["__type"].is_null(), "{answer}");
        answer
    }

    /// Returns its id.
    pub fn create(&self, spec: &str) -> String {
        let usage = if spec == "SYMMETRIC_DEFAULT" { "ENCRYPT_DECRYPT" } else { "SIGN_VERIFY" };
        let created = self.call("CreateKey", json!({ "KeySpec": spec, "KeyUsage": usage }));
        created["KeyMetadata"]["KeyId"].text().to_owned()
    }

    /// The point is the last so many bytes of the key's DER.
    pub fn point<const BYTES: usize>(&self, key: &str) -> [u8; BYTES] {
        let public = self.call("GetPublicKey", json!({ "KeyId": key }));
        *BASE64_STANDARD.decode(public["PublicKey"].text()).unwrap().last_chunk().unwrap()
    }

    /// The keys of a `[[signer]]` or `[attestation]` table. More may follow them.
    pub fn table(&self, key: &str) -> String {
        format!(
            "kind = 'aws-kms'\nkey = '{key}'\nregion = 'us-east-1'\nendpoint = '{}'\n",
            self.url
        )
    }

    /// Its credentials hold `API_KEY`.
    pub fn admit(home: &mut Home) {
        home.environment.extend([
            ("AWS_ACCESS_KEY_ID", "test".into()),
            ("AWS_SECRET_ACCESS_KEY", API_KEY.into()),
            ("AWS_SESSION_TOKEN", API_KEY.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("HOME", home.path().display().to_string()),
        ]);
    }

    pub fn suffer(&self, fault: Option<KmsFault>) {
        *self.shared.fault.lock().unwrap() = fault;
    }
}

impl Drop for Kms {
    fn drop(&mut self) {
        self.proxy.abort();
    }
}

async fn relay(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Bytes) {
    let fault = *shared.fault.lock().unwrap();
    match fault {
        Some(KmsFault::Throttled) => {
            let error =
                json!({ "__type": "ThrottlingException", "message": format!("{headers:?}") });
            return (StatusCode::BAD_REQUEST, error.to_string().into());
        }
        Some(KmsFault::Slow(delay)) => tokio::time::sleep(delay).await,
        None => {}
    }
    let answer = HTTP.post(&shared.upstream).headers(headers).body(body).send().await.unwrap();
    (answer.status(), answer.bytes().await.unwrap())
}
