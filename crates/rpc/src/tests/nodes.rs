use lockgate_core::{Code, submission::Reception};

use super::*;

#[tokio::test]
async fn a_host_that_refuses_everything_gives_way_to_the_fallback() {
    for (status, words) in [(403, "upgrade"), (200, "no"), (429, "Monthly capacity limit exceeded")]
    {
        let (rpc, [host, _fallback]) = connected().await;
        host.obey(move |_| said(status, error(&Value::Null, 0, words)));
        assert_reads(&rpc, 1).await;
        host.take_requests();
        assert_reads(&rpc, 1).await;
        assert!(host.take_requests().is_empty());
    }
}

#[tokio::test]
async fn a_lagging_backend_is_asked_again_and_then_left() {
    for (code, words) in [
        (-32000, "header for hash not found"),
        (-32005, "Node is behind by 42 slots"),
        (-32016, "Minimum context slot has not been reached"),
    ] {
        let (rpc, [host, fallback]) = connected().await;
        let lags = first(1);
        host.obey(move |calls| lags().then(|| said(200, error(&calls[0], code, words)))?);
        assert_reads(&rpc, 1).await;
        assert!(fallback.take_requests().is_empty());

        host.refuse("read", code, words);
        assert_reads(&rpc, 3).await;
        host.take_requests();
        assert_reads(&rpc, 3).await;
        assert!(host.take_requests().is_empty());
    }
}

#[tokio::test]
async fn a_lag_that_lasts_is_an_outage_and_never_a_reply() {
    let (rpc, [host]) = connected().await;
    host.refuse("read", -32000, "unknown block");
    let outage = rpc.each([call("read", 0)]).await.unwrap_err();
    assert_eq!(outage.code, Code::ChainUnavailable);
    assert!(outage.message.contains("unknown block"), "{outage}");
}

#[tokio::test]
async fn pruned_state_is_sought_at_the_other_urls_and_is_then_a_reply() {
    let (rpc, [host, archive]) = connected().await;
    host.refuse("old", -32000, "historical state 1a2b is not available");
    assert_eq!(numbers(&rpc.each([call("read", 1), call("old", 2)]).await.unwrap()), [1, 2]);
    assert_eq!(archive.take_requests(), [["old"]]);

    archive.refuse("old", -32601, "method not found");
    let [reply] = rpc.each([call("old", 0)]).await.unwrap();
    assert!(reply.error().is_some_and(|error| error.is_pruned() && !error.is_unsupported()));
    assert_eq!(host.take_requests().len(), 2);
}

#[tokio::test]
async fn one_nodes_lack_is_no_verdict_while_another_has_only_just_failed() {
    let (rpc, [host, fallback]) = connected().await;
    fallback.refuse("simulate", -32601, "method not found");
    host.obey(|_| said(503, ""));
    assert_eq!(rpc.each([call("simulate", 0)]).await.unwrap_err().code, Code::ChainUnavailable);

    let rpc = client(&[host, fallback]);
    rpc.check_identity().await.unwrap();
    assert!(rpc.each([call("simulate", 0)]).await.unwrap()[0].error().unwrap().is_unsupported());
}

#[tokio::test]
async fn together_never_mixes_nodes_or_attempts() {
    for (code, words) in [(429, "rate limit"), (0, "unknown block"), (0, "missing trie node")] {
        let (rpc, [host, fallback]) = connected().await;
        host.obey(move |calls| {
            said(
                200,
                replies(calls, |call| match call["method"] == "height" {
                    true => json!({ "id": call["id"], "result": 99 }),
                    false => error(call, code, words),
                }),
            )
        });
        let replies = rpc.together([call("height", 1), call("status", 2)]).await.unwrap();
        assert_eq!(numbers(&replies), [1, 2]);
        assert_eq!(fallback.take_requests(), [["height", "status"]]);
    }
}

#[tokio::test]
async fn together_goes_in_order_and_starts_over_where_there_are_no_batches() {
    let (rpc, [host]) = connected().await;
    let is_limited = first(1);
    host.obey(move |calls| match calls {
        [call] if call["method"] == "b" && is_limited() => said(429, ""),
        [_] => None,
        _ => said(403, "no batch requests"),
    });
    let replies = rpc.together([call("a", 1), call("b", 2), call("c", 3)]).await.unwrap();
    assert_eq!(numbers(&replies), [1, 2, 3]);
    assert_eq!(host.take_requests()[1..], [["a"], ["b"], ["a"], ["b"], ["c"]]);
}

#[tokio::test]
async fn a_transaction_goes_to_the_node_that_takes_it() {
    let (rpc, [host, fallback]) = connected().await;
    let send = || rpc.send(call("send", 0), &["already known"]);
    host.refuse("send", -32000, "already known");
    assert_eq!((send().await, fallback.take_requests().len()), (Ok(Reception::Taken), 0));

    host.refuse("send", -32000, "txpool is full");
    assert_eq!((send().await, fallback.take_requests().len()), (Ok(Reception::Taken), 1));

    fallback.obey(|_| said(503, ""));
    assert_eq!(send().await, Ok(Reception::Refused("txpool is full".into())));

    host.refuse("send", 3, "execution reverted: already known");
    assert!(matches!(send().await, Ok(Reception::Refused(_))));

    fallback.obey(|_| None);
    host.refuse("send", -32005, "Node is unhealthy");
    assert_eq!(send().await, Ok(Reception::Taken));
    host.take_requests();
    assert_eq!((send().await, host.take_requests().len()), (Ok(Reception::Taken), 0));
}

fn serve_another_chain(host: &Host) {
    host.obey(|calls| {
        said(200, replies(calls, |call| json!({ "id": call["id"], "result": "0x2" })))
    });
}

#[tokio::test]
async fn a_node_that_was_down_must_name_its_chain_again() {
    let (rpc, [host]) = connected().await;
    host.obey(|_| said(502, ""));
    rpc.each([call("read", 0)]).await.unwrap_err();

    serve_another_chain(&host);
    host.take_requests();
    let outage = rpc.each([call("read", 0)]).await.unwrap_err();
    assert!(outage.message.contains("serves 0x2, not 0x1"), "{outage}");
    assert!(host.take_requests().iter().all(|methods| methods == &["chain"]));
}

#[tokio::test]
async fn a_wrong_chain_is_refused_and_a_node_that_hangs_is_an_outage() {
    let [hanging, wrong] = [Host::start().await, Host::start().await];
    hanging.obey(|_| Some(Said { delay: Duration::from_secs(600), ..said(200, "")? }));
    serve_another_chain(&wrong);

    let refusal = client(&[hanging.clone(), wrong]).check_identity().await.unwrap_err();
    assert!(refusal.code == Code::InvalidRequest && refusal.message.starts_with("rpc[1]"));

    let rpc = client(std::slice::from_ref(&hanging));
    assert_eq!(rpc.check_identity().await.unwrap_err().code, Code::ChainUnavailable);
    hanging.obey(|_| None);
    assert_reads(&rpc, 1).await;
}
