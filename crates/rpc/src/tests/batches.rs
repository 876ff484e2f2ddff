use super::*;
use crate::{habits::Habits, limits};

#[tokio::test]
async fn a_healthy_node_gets_full_batches_and_nothing_else() {
    let (rpc, [host, fallback]) = connected().await;
    assert_reads(&rpc, 250).await;
    let mut sizes = Vec::from_iter(host.take_requests().iter().map(Vec::len));
    sizes.sort();
    assert_eq!((sizes, fallback.take_requests().len()), (vec![50, 100, 100], 0));
}

#[tokio::test]
async fn the_size_is_found_however_a_batch_is_refused_and_then_kept() {
    type Refusal = fn(&[Value]) -> Option<Said>;
    let refusals: [(usize, Refusal); 7] = [
        (3, |calls| {
            let words = "Batch of more than 3 requests are not allowed on free plan";
            said(500, replies(calls, |call| error(call, 31, words)))
        }),
        (3, |calls| said(200, json!([error(&calls[0], -32600, "batch too large")]))),
        (3, |_| said(200, error(&Value::Null, -32005, "Batch size limit exceeded"))),
        (3, |_| said(413, "<html>Request Entity Too Large</html>")),
        (3, |calls| said(200, Vec::from_iter(calls[..3].iter().map(result)))),
        (1, |_| {
            said(
                403,
                error(&Value::Null, -32403, "Batch requests are only available for paid plans"),
            )
        }),
        (1, |_| said(500, "Internal Server Error")),
    ];
    for (most, refusal) in refusals {
        let (rpc, [host]) = connected().await;
        host.obey(move |calls| if calls.len() > most { refusal(calls) } else { None });
        assert_reads(&rpc, 24).await;
        host.take_requests();
        assert_reads(&rpc, 24).await;
        assert_eq!(host.take_requests().len(), 24 / most);
    }
}

#[test]
fn a_lowered_size_recovers() {
    let (mut habits, now) = (Habits::default(), Instant::now());
    habits.lower_batch_size(1, now);
    let sizes =
        [0, 1, 2, 7, 100_000].map(|spans| habits.batch_size(now + limits::BATCH_RECOVERY * spans));
    assert_eq!(sizes, [1, 2, 4, 100, 100]);
}

#[tokio::test]
async fn a_batch_that_is_refused_over_one_method_loses_only_that_call() {
    type Refusal = fn(&[Value]) -> Option<Said>;
    let refusals: [Refusal; 3] = [
        |_| said(403, error(&Value::Null, -32000, "upgrade")),
        |calls| said(400, error(&calls[0], -32600, "paid is not available on the Free tier")),
        |calls| said(200, replies(calls, |call| error(call, -32601, "method not whitelisted"))),
    ];
    for refusal in refusals {
        let (rpc, [host]) = connected().await;
        let is_paid = |call: &Value| call["method"] == "paid";
        host.obey(move |calls| if calls.iter().any(is_paid) { refusal(calls) } else { None });
        for is_known in [false, true] {
            let calls = [call("read", 0), call("read", 1), call("paid", 2), call("read", 3)];
            let [a, b, paid, c] = rpc.each(calls).await.unwrap();
            assert_eq!(numbers(&[a, b, c]), [0, 1, 3]);
            assert!(paid.error().unwrap().is_unsupported());
            let is_mixed =
                |methods: &Vec<String>| methods.len() > 1 && methods.contains(&"paid".into());
            assert_eq!(host.take_requests().iter().any(is_mixed), !is_known);
        }
        assert_reads(&rpc, 100).await;
        assert_eq!(host.take_requests().len(), 1);
    }
}

#[tokio::test]
async fn a_cap_on_one_calls_arguments_is_that_calls_reply() {
    let (rpc, [host]) = connected().await;
    host.obey(|calls| {
        let words = "getMultipleAccounts is limited to a 5 range, upgrade from discover plan";
        said(413, error(calls.iter().find(|call| call["method"] == "many")?, -32615, words))
    });
    let [read, many] = rpc.each([call("read", 7), call("many", 0)]).await.unwrap();
    let error = many.error().unwrap();
    assert_eq!((numbers(&[read]), error.code, error.is_unsupported()), (vec![7], -32615, false));
    host.take_requests();
    assert_reads(&rpc, 100).await;
    assert_eq!(host.take_requests().len(), 1);
}

#[tokio::test]
async fn batches_keep_their_size_through_an_outage() {
    for status in [403, 500, 502] {
        let (rpc, [host]) = connected().await;
        host.obey(move |_| said(status, error(&Value::Null, 0, "not now")));
        let outage = rpc.batch(&vec![call("read", 0); 100]).await.unwrap_err();
        assert!(outage.message.contains("not now"), "{outage}");
        assert!(host.take_requests().len() <= 4);

        host.obey(|_| None);
        assert_reads(&rpc, 100).await;
        assert_eq!(Vec::from_iter(host.take_requests().iter().map(Vec::len)), [1, 100]);
    }
}

#[tokio::test]
async fn a_contracts_words_change_nothing_about_the_node() {
    let (rpc, [host, fallback]) = connected().await;
    host.refuse("run", 3, "execution reverted: batch rate limit, header not found, not supported");
    let [run, _] = rpc.each([call("run", 0), call("read", 1)]).await.unwrap();
    assert!(run.error().unwrap().is_revert());
    assert_reads(&rpc, 100).await;
    assert_eq!((host.take_requests().len(), fallback.take_requests().len()), (2, 0));
}
