//! What holds for the API as a whole: the error envelope, CORS, descriptors and OpenAPI.

use crate::harness::*;

const ORIGIN: &str = "https://app.example";

fn preflight(api: &Api, origin: &str) -> Reply {
    let request = api
        .anonymous(Method::OPTIONS, &api.route("commit"))
        .header("origin", origin)
        .header("access-control-request-method", "POST")
        .header(
            "access-control-request-headers",
            "authorization,content-type,idempotency-key,x-session-id",
        );
    Reply::of(request)
}

#[test]
fn no_origin_is_allowed_by_default() {
    for evm in [Evm::dev(), Evm::serve("")] {
        assert_eq!(preflight(&evm.api, ORIGIN).header("access-control-allow-origin"), None);
    }
}

#[test]
fn only_listed_origins_are_allowed() {
    let evm = Evm::serve(&format!("cors_origins = [{ORIGIN:?}]"));

    let allowed = preflight(&evm.api, ORIGIN);
    assert_eq!(allowed.header("access-control-allow-origin"), Some(ORIGIN));
    let headers = allowed.header("access-control-allow-headers").unwrap();
    assert!(headers.contains("authorization") && headers.contains("x-session-id"), "{headers}");
    for other in ["https://app.example.other.example", "http://app.example", "null"] {
        assert_eq!(preflight(&evm.api, other).header("access-control-allow-origin"), None);
    }

    // A page must be able to read a refusal too.
    let refusal = Reply::of(evm.api.anonymous(Method::GET, "/v1/actions").header("origin", ORIGIN));
    assert_eq!(refusal.header("access-control-allow-origin"), Some(ORIGIN));
    assert!(refusal.header("access-control-expose-headers").unwrap().contains("x-request-id"));
}

#[test]
fn unknown_paths_and_methods_get_the_error_envelope() {
    let evm = Evm::dev();

    let first = evm.api.get("/v1/nothing").refused("not_found");
    let second = evm.api.get("/v1/pipeline/cosmos/build").refused("not_found");
    assert_ne!(first["requestId"], second["requestId"]);
    for reply in [evm.api.delete(&evm.api.route("commit")), evm.api.get("/v1/actions/%FF")] {
        assert!((400..500).contains(&reply.status));
        assert_eq!(Some(reply.body["error"]["requestId"].text()), reply.header("x-request-id"));
    }
}

#[test]
fn each_lifecycle_route_describes_itself() {
    let evm = Evm::dev();

    for (name, input) in
        [("stage", "actions"), ("simulate", "build"), ("build", "actions"), ("commit", "build")]
    {
        let descriptor = evm.api.get(&evm.api.route(name)).ok();
        let fields = ["kind", "name", "method", "href"].map(|key| descriptor[key].text());
        assert_eq!(fields, ["operation", name, "POST", &evm.api.route(name)]);
        assert!(!descriptor["description"].text().is_empty());
        assert!(mentions(&descriptor["inputSchema"], format!("\"{input}\":")), "{descriptor:#}");
        assert_references_resolve(&descriptor["inputSchema"], &descriptor["inputSchema"]);
    }
}

#[test]
fn the_openapi_document_is_whole_and_each_of_its_routes_is_served() {
    let evm = Evm::dev();
    let document = evm.api.get("/openapi.json").ok();
    assert!(document["openapi"].text().starts_with("3."));
    assert_references_resolve(&document, &document);

    let paths = document["paths"].keys();
    let lifecycle = ["stage", "simulate", "build", "commit"].map(|stage| evm.api.route(stage));
    let others = [
        "/v1/actions",
        "/v1/actions/{id}",
        "/v1/actions/{id}/result",
        "/v1/tokens",
        "/v1/tokens/{id}",
    ];
    for path in lifecycle.iter().map(String::as_str).chain(others) {
        assert!(
            paths.iter().any(|listed| listed.replace("{family}", "evm") == path),
            "no {path} in {paths:?}"
        );
    }

    for path in paths.iter().filter(|path| path.starts_with("/v1/")) {
        for method in document["paths"][path].keys() {
            let method = method.to_uppercase().parse().unwrap();
            let reply = Reply::of(evm.api.anonymous(method, &path.replace("{family}", "evm")));
            assert!(reply.is_refusal("unauthorized"), "{path}: {reply:?}");
        }
    }
}

fn assert_references_resolve(value: &Value, root: &Value) {
    if let Some(reference) = value["$ref"].as_str() {
        assert!(root.pointer(&reference[1..]).is_some(), "{reference} points at nothing");
    }
    let members = value.as_object().into_iter().flat_map(|object| object.values());
    members
        .chain(value.as_array().into_iter().flatten())
        .for_each(|m| assert_references_resolve(m, root));
}
