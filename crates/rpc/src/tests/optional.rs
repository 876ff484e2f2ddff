use lockgate_core::Code;

use super::*;
use crate::{NodeError, habits::Habits, secrets::Secrets};

fn on_traces(host: &Host, answer: impl Fn(&Value) -> Option<Said> + Send + Sync + 'static) {
    host.obey(move |calls| answer(calls.iter().find(|call| call["method"] == "trace")?));
}

#[tokio::test]
async fn a_slow_trace_succeeds_while_other_calls_go_on() {
    let (rpc, [host]) = connected().await;
    on_traces(&host, |call| {
        Some(Said { delay: Duration::from_secs(7), ..said(200, result(call))? })
    });
    let mut trace = std::pin::pin!(rpc.optional([call("trace", 5)]));
    tokio::select! {
        _ = &mut trace => unreachable!("the reads waited for the trace"),
        () = assert_reads(&rpc, 3) => {}
    }
    assert_eq!(numbers(&trace.await.unwrap()), [5]);
}

#[tokio::test]
async fn a_failing_trace_is_a_passing_fault_that_counts_against_no_node() {
    type Failure = fn(&Value) -> Option<Said>;
    let failures: [Failure; 4] = [
        |_| said(504, "<html>Gateway Timeout</html>"),
        |call| said(500, error(call, -32000, "backend is not available")),
        |call| said(200, error(call, -32000, "execution timeout")),
        |_| Some(Said { retry_after: Some(60), ..said(429, "")? }),
    ];
    for failure in failures {
        let (rpc, [host, fallback]) = connected().await;
        on_traces(&host, failure);
        assert_eq!(numbers(&rpc.optional([call("trace", 1)]).await.unwrap()), [1]);

        fallback.refuse("trace", -32601, "method not found");
        let outage = rpc.optional([call("trace", 1), call("trace", 2)]).await.unwrap_err();
        assert_eq!(outage.code, Code::ChainUnavailable);

        host.take_requests();
        assert_reads(&rpc, 100).await;
        assert_eq!(host.take_requests(), [["read"; 100]]);
    }
}

#[tokio::test]
async fn a_plans_lack_is_understood_in_any_form_and_remembered() {
    type Refusal = fn(&Value) -> Option<Said>;
    let refusals: [Refusal; 7] = [
        |call| said(200, error(call, -32601, "the method trace does not exist/is not available")),
        |call| said(400, error(call, 35, "method is not available on freetier")),
        |call| said(500, error(call, -32000, "Unsupported method")),
        |call| said(401, error(call, -32000, "no")),
        |_| said(402, ""),
        |_| said(403, "<html>Forbidden</html>"),
        |_| said(405, "Method Not Allowed"),
    ];
    for refusal in refusals {
        let (rpc, hosts) = connected::<2>().await;
        hosts.iter().for_each(|host| on_traces(host, refusal));
        for is_remembered in [false, true] {
            let [reply] = rpc.optional([call("trace", 0)]).await.unwrap();
            assert!(reply.error().unwrap().is_unsupported(), "{reply:?}");
            assert!(hosts.iter().all(|host| host.take_requests().is_empty() == is_remembered));
        }
    }
}

#[tokio::test]
async fn a_lapsed_key_or_an_unknown_tracer_is_not_remembered_as_a_lack() {
    let (rpc, [host]) = connected().await;
    host.obey(|_| said(403, "Forbidden"));
    rpc.optional([call("trace", 0)]).await.unwrap_err();

    host.refuse("trace", -32000, "this option is not supported");
    assert!(rpc.optional([call("trace", 0)]).await.unwrap()[0].error().unwrap().is_unsupported());

    host.obey(|_| None);
    assert_eq!(numbers(&rpc.optional([call("trace", 4)]).await.unwrap()), [4]);
}

#[test]
fn a_lack_is_believed_the_longer_the_longer_it_has_lasted() {
    let (mut habits, start) = (Habits::default(), Instant::now());
    let secrets = Secrets::of(&"http://localhost".parse().unwrap());
    let error = NodeError::new("trace", &json!("please upgrade"), &secrets);
    let at = |seconds| start + Duration::from_secs(seconds);
    let believed_for = |habits: &mut Habits, refused_at| {
        habits.note_lack("trace", &error, at(refused_at));
        (0..).find(|seconds| habits.lack("trace", at(refused_at + seconds)).is_none()).unwrap()
    };
    assert_eq!([0, 2, 20, 1_000].map(|time| believed_for(&mut habits, time)), [2, 2, 20, 300]);
    habits.note_answer("trace");
    assert_eq!(believed_for(&mut habits, 1_400), 2);
}
