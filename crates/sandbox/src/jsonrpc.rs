//! JSON-RPC 2.0 over HTTP on loopback: single and batch requests, positional parameters.

use std::{fmt::Display, io, net::Ipv4Addr, sync::Arc};

use axum::{Json, Router, body::Bytes, http::StatusCode, routing::post};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::oneshot, task::spawn_blocking};

/// The same cap as geth's.
const MAX_BATCH: usize = 1000;

#[derive(Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

impl RpcError {
    pub fn new(code: i32, message: impl Display) -> Self {
        Self { code, message: message.to_string(), data: None }
    }

    /// A well-formed request that the chain will not serve.
    pub fn refused(message: impl Display) -> Self {
        Self::new(-32000, message)
    }

    pub fn invalid_params(message: impl Display) -> Self {
        Self::new(-32602, message)
    }

    pub fn unknown_method(method: &str) -> Self {
        Self::new(-32601, format!("the method {method} does not exist/is not available"))
    }

    pub fn with_data(self, data: impl Serialize) -> Self {
        Self { data: Some(json!(data)), ..self }
    }
}

#[derive(Deserialize)]
pub struct Call {
    pub method: String,
    params: Option<Vec<Value>>,
}

impl Call {
    /// A parameter that was left out reads as `null`, which an `Option` accepts.
    pub fn param<T: DeserializeOwned>(&self, index: usize) -> Result<T, RpcError> {
        let value = self.params.as_ref().and_then(|params| params.get(index));
        T::deserialize(value.unwrap_or(&Value::Null))
            .map_err(|cause| RpcError::invalid_params(format!("invalid argument {index}: {cause}")))
    }

    /// A parameter that has a default, such as an object of settings.
    pub fn options<T: DeserializeOwned + Default>(&self, index: usize) -> Result<T, RpcError> {
        Ok(self.param::<Option<T>>(index)?.unwrap_or_default())
    }

    pub fn list<T: DeserializeOwned>(&self, index: usize, max: usize) -> Result<Vec<T>, RpcError> {
        let items: Vec<T> = self.param(index)?;
        if items.len() > max {
            return Err(RpcError::invalid_params(format!(
                "invalid argument {index}: at most {max} items"
            )));
        }
        Ok(items)
    }
}

pub type Answer = Result<Value, RpcError>;

pub fn answer(result: impl Serialize) -> Answer {
    serde_json::to_value(result).map_err(|cause| RpcError::new(-32603, cause))
}

/// Serves until dropped.
pub struct Server {
    pub url: String,
    _stop_on_drop: oneshot::Sender<()>,
}

impl Server {
    pub async fn start(
        handler: impl Fn(&Call) -> Answer + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let handler = Arc::new(handler);
        let route = post(|body: Bytes| async move {
            let response = spawn_blocking(move || respond(&body, &*handler)).await;
            response.map(Json).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        });
        let (stop, stopped) = oneshot::channel();
        let serving = axum::serve(listener, Router::new().route("/", route))
            .with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
        tokio::spawn(serving.into_future());
        Ok(Self { url, _stop_on_drop: stop })
    }
}

fn respond(body: &[u8], handler: &impl Fn(&Call) -> Answer) -> Value {
    let respond_to_one = |request: &Value| {
        let call = Call::deserialize(request).map_err(|cause| RpcError::new(-32600, cause));
        envelope(&request["id"], call.and_then(|call| handler(&call)))
    };
    match serde_json::from_slice(body) {
        Ok(Value::Array(batch)) if batch.is_empty() || batch.len() > MAX_BATCH => {
            let message = format!("a batch holds 1 to {MAX_BATCH} requests");
            envelope(&Value::Null, Err(RpcError::new(-32600, message)))
        }
        Ok(Value::Array(batch)) => batch.iter().map(respond_to_one).collect(),
        Ok(request) => respond_to_one(&request),
        Err(cause) => envelope(&Value::Null, Err(RpcError::new(-32700, cause))),
    }
}

fn envelope(id: &Value, answer: Answer) -> Value {
    match answer {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn double(body: &str) -> Value {
        respond(body.as_bytes(), &|call| answer(call.param::<u64>(0)? * 2))
    }

    #[test]
    fn a_bad_request_in_a_batch_fails_alone() {
        let answers = double(
            r#"[{"id":"a","method":"m","params":[4]}, {"id":2,"method":"m"}, {"id":3}, null]"#,
        );
        assert_eq!(answers[0], json!({ "jsonrpc": "2.0", "id": "a", "result": 8 }));
        assert_eq!(answers[1]["error"]["code"], -32602);
        assert_eq!(answers[2]["error"]["code"], -32600);
        assert_eq!(answers[3]["error"]["code"], -32600);
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<i32>().prop_map(Value::from),
            ".{0,4}".prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 16, 4, |inner| {
            let fields = prop::collection::vec(("id|method|params|other", inner.clone()), 0..4);
            prop_oneof![
                prop::collection::vec(inner, 0..4).prop_map(Value::from),
                fields.prop_map(Value::from_iter)
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_request_of_any_batch_gets_its_id_and_a_result_or_an_error(
            mut batch in prop::collection::vec(any_json(), 0..5),
            number: u32,
        ) {
            batch.push(json!({ "id": number, "method": "m", "params": [number] }));
            let answers = double(&json!(batch).to_string());
            prop_assert_eq!(answers.as_array().unwrap().len(), batch.len());
            for (request, answer) in batch.iter().zip(answers.as_array().unwrap()) {
                prop_assert_eq!(&answer["id"], &request["id"]);
                prop_assert_ne!(answer.get("result").is_some(), answer["error"]["code"].is_i64());
            }
            prop_assert_eq!(&answers[batch.len() - 1]["result"], &json!(u64::from(number) * 2));
        }

        #[test]
        fn a_body_that_was_cut_short_is_a_parse_error(params in any_json(), cut: prop::sample::Index) {
            let body = json!({ "id": 1, "method": "m", "params": params }).to_string().into_bytes();
            let answered = respond(&body[..cut.index(body.len())], &|_| answer(0));
            prop_assert_eq!(&answered["error"]["code"], &json!(-32700));
        }
    }

    #[test]
    fn malformed_empty_and_oversized_bodies_get_one_error() {
        assert_eq!(double("{")["error"]["code"], -32700);
        assert_eq!(double("[]")["error"]["code"], -32600);
        assert_eq!(double(&json!(vec![0; MAX_BATCH + 1]).to_string())["error"]["code"], -32600);
    }
}
