use lockgate_core::{Code, submission::Reception};

use super::*;

/// Whether so many more calls fit in the current second.
fn each_second(most: usize) -> impl Fn(usize) -> bool + Send + Sync {
    let (began, used) = (Instant::now(), Mutex::new((0, 0)));
    move |calls| {
        let (second, mut used) = (began.elapsed().as_secs(), used.lock());
        let total = calls + if used.0 == second { used.1 } else { 0 };
        if total <= most {
            *used = (second, total);
        }
        total <= most
    }
}

#[tokio::test]
async fn what_was_answered_before_a_limit_is_not_asked_again() {
    let (rpc, [host]) = connected().await;
    let (fits, served) = (each_second(15), Arc::new(Mutex::new(0)));
    let counted = served.clone();
    host.obey(move |calls| {
        said(
            200,
            replies(calls, |call| {
                if !fits(1) {
                    return error(call, -32007, "15/second request limit reached");
                }
                *counted.lock() += 1;
                result(call)
            }),
        )
    });
    assert_reads(&rpc, 50).await;
    assert_eq!(*served.lock(), 50);
}

#[tokio::test]
async fn a_large_set_lets_a_small_one_and_a_send_through() {
    let (rpc, [host]) = connected().await;
    let fits = each_second(15);
    host.obey(move |calls| if fits(calls.len()) { None } else { said(429, "") });
    let others = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        tokio::join!(assert_reads(&rpc, 2), rpc.send(call("send", 0), &[])).1
    };
    tokio::select! {
        biased;
        () = assert_reads(&rpc, 400) => unreachable!("the others waited for all of it"),
        reception = others => assert_eq!(reception, Ok(Reception::Taken)),
    }
}

#[tokio::test]
async fn nothing_is_asked_before_the_time_that_the_node_named() {
    let (rpc, [host]) = connected().await;
    let (until, early) = (std::sync::OnceLock::new(), Arc::new(Mutex::new(0)));
    let counted = early.clone();
    host.obey(move |_| {
        (Instant::now() < *until.get_or_init(|| Instant::now() + Duration::from_secs(2))).then(
            || {
                *counted.lock() += 1;
                Some(Said { retry_after: Some(2), ..said(429, "")? })
            },
        )?
    });
    assert_reads(&rpc, 3).await;
    assert_eq!(*early.lock(), 1);
}

#[tokio::test]
async fn a_node_that_limits_is_waited_for_rather_than_one_that_is_down() {
    for down in [0, 1] {
        let (rpc, hosts) = connected::<2>().await;
        let is_limited = first(3);
        hosts[down].obey(|_| said(503, ""));
        hosts[1 - down].obey(move |_| if is_limited() { said(429, "") } else { None });
        assert_reads(&rpc, 1).await;
        assert_reads(&rpc, 1).await;
        assert_eq!(hosts[down].take_requests().len(), 1);
    }
}

#[tokio::test]
async fn too_long_a_wait_is_an_outage_unless_another_url_answers() {
    let (rpc, [host, fallback]) = connected().await;
    let limit = |_: &[Value]| {
        Some(Said { retry_after: Some(50), ..said(429, format!("slow down, /v2/{KEY}"))? })
    };
    host.obey(limit);
    assert_reads(&rpc, 3).await;

    fallback.obey(limit);
    let outage = rpc.each([call("read", 0)]).await.unwrap_err();
    assert_eq!(outage.code, Code::ChainUnavailable);
    assert!(outage.message.contains("rate: slow down, [redacted]"), "{outage}");
    rpc.send(call("send", 0), &[]).await.unwrap_err();
    assert_eq!(host.take_requests().len(), 1);
}
