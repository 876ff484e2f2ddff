//! `/metrics`, as npm's `parse-prometheus-text-format` reads it.

use super::*;

pub const LISTEN: &str = "metrics_listen = '127.0.0.1:0'";

pub struct Scrape {
    text: String,
    families: Vec<Value>,
}

impl Scrape {
    pub fn of(evm: &Evm) -> Self {
        let url = evm.server.ready["metricsUrl"].text().to_owned();
        let request = Api { url, ..evm.api.clone() }.anonymous(Method::GET, "");
        let text = RUNTIME.block_on(async {
            let response = request.send().await.unwrap();
            assert!(
                response.headers()["content-type"]
                    .as_bytes()
                    .starts_with(b"text/plain; version=0.0.4")
            );
            response.text().await.unwrap()
        });
        Self {
            families: serde_json::from_slice(&run_script("parse-metrics.js", &[], &text)).unwrap(),
            text,
        }
    }

    #[track_caller]
    fn family(&self, name: &str) -> &Value {
        let found =
            self.families.iter().find(|family| family["name"] == format!("lockgate_{name}"));
        found.unwrap_or_else(|| panic!("no {name} in:\n{}", self.text))
    }

    /// Of the samples that have these labels.
    #[track_caller]
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let samples = self.family(name)["metrics"].items().iter();
        samples
            .filter(|sample| labels.iter().all(|(label, value)| sample["labels"][label] == *value))
            .map(|sample| sample["value"].text().parse::<f64>().unwrap())
            .sum()
    }
}

#[test]
fn they_count_what_happened_and_hold_no_callers_text() {
    let (evm, proxy) = proxied(&format!("{LISTEN}\n[rate_limit]\naccount_per_minute = 1"));
    evm.api.get("/metrics").refused("not_found");
    let build = |value: U256| evm.api.build(&batch(&[Call::payment(fresh_address(), value)])).ok();
    let [paid, declined, unaffordable] = [1, 2, 1000].map(|coins| build(ether(coins)));
    evm.api.commit(&unaffordable).refused("simulation_failed");
    evm.api.report(&evm.commit_build(&declined), &rejected()).ok();
    let action = evm.complete(&evm.commit_build(&paid));
    evm.api.commit(&paid).ok();
    let child = evm.api.narrowed(&json!({ "scopes": ["agent:read"] }));
    child.get("/v1/me").ok();
    child.get("/v1/me").refused("rate_limited");
    Reply::of(evm.api.request("INVENTED".parse().unwrap(), "/invented"));

    let scrape = Scrape::of(&evm);
    let commit = ("route", "/v1/pipeline/{family}/commit");
    for (name, labels, expected) in [
        ("http_requests_total", &[commit, ("status", "200")][..], 3),
        ("http_requests_total", &[commit, ("status", "422")], 1),
        ("http_requests_total", &[("route", "unmatched"), ("method", "other")], 1),
        ("http_errors_total", &[("code", "not_found")], 2),
        // Three Builds, and two commits that simulate again.
        ("simulations_total", &[("family", "evm"), ("outcome", "passed")], 4),
        ("simulations_total", &[("outcome", "failed")], 1),
        ("commits_total", &[("outcome", "committed")], 2),
        ("commits_total", &[("outcome", "simulation_failed")], 1),
        ("actions_total", &[("chain", "31337"), ("state", "completed")], 1),
        ("actions_total", &[("state", "rejected")], 1),
        ("actions_total", &[("state", "failed")], 0),
        ("rate_limited_total", &[("limit", "account"), ("lane", "read")], 1),
        ("store_errors_total", &[], 0),
        ("ready", &[], 2),
        ("follower_lag_seconds", &[], 0),
    ] {
        assert_eq!(
            scrape.sum(name, labels),
            f64::from(expected),
            "{name} {labels:?}\n{}",
            scrape.text
        );
    }
    for name in ["http_request_duration_seconds", "simulation_duration_seconds"] {
        assert_eq!(scrape.family(name)["type"], "HISTOGRAM");
    }
    for text in
        [API_KEY, "127.0.0.1", "invented", "tok_", action["id"].text(), &evm.me().to_string()]
    {
        assert!(!mentions(&json!(scrape.text), text), "{text} is in:\n{}", scrape.text);
    }

    proxy.fail_after(0, Fault::Status(429));
    let down = |scrape: &Scrape| scrape.sum("ready", &[("part", "31337")]) == 0.0;
    let scrape = eventually("an outage", || Some(Scrape::of(&evm)).filter(down));
    let node = [("chain", "31337"), ("node", "0")];
    let errors = scrape.sum("rpc_errors_total", &[node[0], node[1], ("cause", "rate_limited")]);
    assert!(0.0 < errors && errors < scrape.sum("rpc_calls_total", &node));
}

#[test]
fn the_lag_shows_work_that_waits_for_the_follower() {
    let (evm, proxy) = proxied(LISTEN);
    evm.node.pause_mining();
    // More than the follower attends to at once.
    let actions = Vec::from_iter((1..=40).map(|wei| evm.commit(&[payment(wei)])));
    for action in &actions {
        evm.api.report(action, &submitted(&[B256::from(rand::random::<[u8; 32]>())])).ok();
    }
    proxy.meddle(|_| Fate::RequestLate(Duration::from_secs(600)));
    eventually("a lag", || (Scrape::of(&evm).sum("follower_lag_seconds", &[]) > 1.0).then_some(()));
}

#[test]
fn they_are_served_only_where_the_operator_says() {
    let evm = Evm::serve("");
    assert_eq!(evm.server.ready.keys(), ["url"]);
    let taken = evm.api.url.trim_start_matches("http://");
    let chain = evm_chain(31337, &[&evm.node.url]);
    let complaint =
        Home::configured(&format!("metrics_listen = '{taken}'\n{chain}")).run("serve").failed();
    assert!(complaint.contains("metrics_listen: cannot listen"), "{complaint}");
}
