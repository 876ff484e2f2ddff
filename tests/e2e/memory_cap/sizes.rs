//! What one request can make large: at each limit, one past it, and as far past it as a body allows.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::*;

const TOO_LARGE: &str = "too_large";
const INVALID: &str = "invalid_request";
const SAFE_INTEGER: usize = 1 << 53;

struct Limit<'a> {
    code: &'static str,
    /// How the refusal's field ends.
    field: &'static str,
    /// The last size that is served, the first that is not, and one far beyond.
    sizes: [usize; 3],
    send: Box<dyn Fn(usize) -> Reply + 'a>,
}

fn limit<'a>(
    code: &'static str,
    field: &'static str,
    [most, far]: [usize; 2],
    send: impl Fn(usize) -> Reply + 'a,
) -> Limit<'a> {
    Limit { code, field, sizes: [most, most + 1, far], send: Box::new(send) }
}

fn text(bytes: usize) -> String {
    "x".repeat(bytes)
}

fn many<T: serde::Serialize>(count: usize, item: impl Fn(usize) -> T) -> Value {
    json!((0..count).map(item).collect::<Vec<_>>())
}

fn hold(server: &Capped, limits: &[Limit]) {
    server.node_calls();
    for Limit { code, field, sizes, send } in limits {
        for size in &sizes[1..] {
            println!("{field} of {size}");
            let error = send(*size).refused(code);
            assert!(error["details"]["field"].text().ends_with(field), "{error}");
            assert_eq!(server.node_calls(), [], "a node was asked before the refusal");
        }
    }
    for Limit { field, sizes, send, .. } in limits {
        println!("{field} of {}", sizes[0]);
        send(sizes[0]).ok();
    }
    server.assert_still_serves();
}

#[test]
fn of_a_request_an_evm_build_and_a_message() {
    let server = Capped::start();
    let (api, pay) = (&server.evm, batch(&[payment(1)]));
    let staged = api.stage(&pay).ok();
    let with =
        |field: &str, value: Value| api.build(&pay.with(&format!("/actions/0/{field}"), value));
    let zeros = |bytes: usize| Call { data: vec![0; bytes].into(), ..payment(1) };
    // Two bytes of a request stand for a word of calldata.
    let words = |count| json!({ "signature": "f(uint8[])", "args": [many(count, |_| 0)] });
    let wordy = |actions| many(actions, |_| pay["actions"][0].with("/data", words(4000)));
    let operation = json!({ "operation": "stage_tx", "arguments": pay["actions"][0] });

    let sign = |payload: Value| api.build(&json!({ "message": { "payload": payload } }));
    let typed = |types: Value, message: Value| {
        let data = json!({ "types": types, "primaryType": "A", "domain": { "name": "" }, "message": message });
        sign(json!({ "kind": "evm_typed_data", "typed_data": data }))
    };
    let holding = |kind: &str| json!({ "A": [{ "name": "a", "type": kind }] });
    let string = |bytes| typed(holding("string"), json!({ "a": text(bytes) }));

    hold(
        &server,
        &[
            limit(TOO_LARGE, "body", [1 << 20, 64 << 20], |bytes| {
                let body = pay.to_string();
                api.post_text(&api.route("build"), " ".repeat(bytes - body.len()) + &body)
            }),
            limit(TOO_LARGE, "body", [64, 500_000], |levels| {
                let (open, close) = ("[".repeat(levels - 1), "]".repeat(levels - 1));
                api.post_text(
                    &api.route("simulate"),
                    format!(r#"{{"build":{staged},"more":{open}{close}}}"#),
                )
            }),
            limit(TOO_LARGE, "body", [100_000, 450_000], |count| {
                let own = staged.to_string().matches(['[', '{']).count();
                let (nests, flat) = ((count - own - 2) / 50, (count - own - 2) % 50);
                let nest = "[".repeat(50) + &"]".repeat(50) + ",";
                let more = nest.repeat(nests) + &"[],".repeat(flat);
                api.post_text(
                    &api.route("simulate"),
                    format!(r#"{{"build":{staged},"more":[{more}0]}}"#),
                )
            }),
            limit(INVALID, "value", [SAFE_INTEGER, usize::MAX], |wei| with("value", json!(wei))),
            limit(TOO_LARGE, "description", [4096, 1_000_000], |bytes| {
                with("description", json!(text(bytes)))
            }),
            limit(INVALID, "toleranceBps", [10_000, SAFE_INTEGER], |bps| {
                api.build(&pay.with("/toleranceBps", bps))
            }),
            limit(TOO_LARGE, "actions", [64, 12_000], |count| {
                api.build(&batch(&vec![payment(1); count]))
            }),
            limit(TOO_LARGE, "operations", [64, 8_000], |count| {
                api.build(&json!({ "operations": many(count, |_| &operation) }))
            }),
            // Each is a little over a quarter of a Build's 896 KiB.
            limit(TOO_LARGE, "actions", [3, 64], |count| {
                api.build(&json!({ "actions": wordy(count) }))
            }),
            limit(TOO_LARGE, "data", [130_560, 500_000], |bytes| {
                api.build(&batch(&[zeros(bytes)]))
            }),
            limit(TOO_LARGE, "data", [4077, 500_000], |count| with("data", words(count))),
            limit(TOO_LARGE, "signature", [2044, 500_000], |levels| {
                // A Build keeps the signature with a keyword before it, so the longest that it can hold is a little shorter.
                let levels = if levels == 2044 { 2039 } else { levels };
                with(
                    "data",
                    json!({ "signature": format!("f(bool{})", "[]".repeat(levels)), "args": [[]] }),
                )
            }),
            limit(TOO_LARGE, "abi", [512, 80_000], |count| {
                with("abi", many(count, |_| "error E()"))
            }),
            limit(TOO_LARGE, "message", [16 << 10, 1_000_000], |bytes| {
                sign(json!({ "kind": "evm_personal", "message": text(bytes) }))
            }),
            Limit {
                sizes: [255 << 10, 256 << 10, 1_000_000],
                ..limit(TOO_LARGE, "typed_data", [0; 2], string)
            },
            // The domain is a type too, and with its name it is two values. The message and its array are two more.
            limit(TOO_LARGE, "types", [64, 4000], |count| {
                let unused = (2..count)
                    .map(|number| (format!("T{number}"), json!([{ "name": "a", "type": "bool" }])));
                let unused = unused
                    .map(|(name, members)| (name, if count > 65 { json!([]) } else { members }));
                typed(
                    Value::from_iter(unused).with("/A", &holding("bool")["A"]),
                    json!({ "a": true }),
                )
            }),
            limit(TOO_LARGE, "a[8188]", [8192, 30_000], |count| {
                typed(holding("uint8[]"), json!({ "a": many(count - 4, |_| 0) }))
            }),
            limit(INVALID, "name", [64, 20_000], |length| {
                typed(
                    json!({ "A": [{ "name": text(length), "type": "bool" }] }),
                    json!({ text(length): true }),
                )
            }),
            limit(TOO_LARGE, "tokens", [64, 20_000], |count| {
                let tokens = many(count, |_| fresh_address());
                api.post(&format!("{TOOLS}/evm_get_token_holdings"), &json!({ "tokens": tokens }))
            }),
        ],
    );
}

#[test]
fn of_a_solana_build() {
    let server = Capped::start();
    let (api, me, pay) = (&server.svm, server.my_key, server.transfer());
    let with = |field: &str, value: Value| {
        api.build(&pay.with(&format!("/instructions/0/{field}"), value))
    };
    let table = fresh_key();
    native::set_table(&server.cluster, table, &[fresh_key()]);
    let bare = |accounts: &[AccountMeta], bytes: usize| {
        instruction(Key::default(), accounts, &[&vec![0; bytes]])
    };
    let encoded =
        |program: String, encode: Value| json!({ "program_id": program, "encode": encode });

    hold(
        &server,
        &[
            limit(TOO_LARGE, "instructions", [64, 8_000], |count| {
                api.build(&instruction_lane(&vec![&[bare(&[], 0)][..]; count]))
            }),
            // The wallet, the System program and the Compute Budget program are three of them.
            limit(TOO_LARGE, "instructions", [256, 10_000], |count| {
                let accounts =
                    Vec::from_iter((3..count).map(|_| readonly(rand::random::<[u8; 32]>().into())));
                let transactions =
                    Vec::from_iter(accounts.chunks(count / 16).map(|some| [bare(some, 0)]));
                api.build(&instruction_lane(&Vec::from_iter(
                    transactions.iter().map(|one| &one[..]),
                )))
            }),
            // The rest of such a transaction is 170 bytes.
            limit(INVALID, "transaction.tx", [1232, 60_000], |bytes| {
                api.build(&complete_lane(&compile(
                    me,
                    &[bare(&[], bytes - 170)],
                    &[],
                    Default::default(),
                )))
            }),
            limit(INVALID, "compute_units", [1_400_000, SAFE_INTEGER], |units| {
                with("compute_units", json!(units))
            }),
            limit(INVALID, "address_lookup_tables", [32, 20_000], |count| {
                with("address_lookup_tables", many(count, |_| table.to_string()))
            }),
            limit(TOO_LARGE, "message_base64", [16 << 10, 750_000], |bytes| {
                let payload = json!({ "kind": "svm_message", "message_base64": BASE64_STANDARD.encode(text(bytes)) });
                api.build(&json!({ "message": { "payload": payload } }))
            }),
        ],
    );

    // No request at these limits can be served: the data leaves no room for its transaction, and the IDLs are not there.
    let name =
        |bytes| json!({ "instruction": "place_order", "args": { "market_name": text(bytes) } });
    let unknown = |_| encoded(fresh_key().to_string(), name(1));
    server.node_calls();
    for (instructions, cause) in [
        (json!([encoded(MARKET.into(), name(1233))]), "past the 1232 bytes"),
        (json!([encoded(MARKET.into(), name(1_000_000))]), "past the 1232 bytes"),
        (many(9, unknown), "can read 8 IDLs"),
        (many(64, unknown), "can read 8 IDLs"),
    ] {
        let error = with("instructions", instructions).refused(TOO_LARGE);
        assert!(
            mentions(&error["details"]["field"], ".encode") && mentions(&error, cause),
            "{error}"
        );
        assert_eq!(server.node_calls(), []);
    }
    server.assert_still_serves();
}

#[test]
fn of_actions_tokens_grants_and_turns() {
    let server = Capped::start();
    let api = &server.evm;
    let [build, other] = [1, 2].map(|wei| api.build(&batch(&[payment(wei)])).ok());
    let action = api.commit_one(&other);
    let path = action_path(&action);
    let token = |field: &str, value: Value| {
        api.issue_token(&json!({ "scopes": ["agent:read"], field: value }))
    };
    let grant = |field: &str, value: Value| {
        api.post(
            &format!("/v1/wallets/{}/grants", server.me),
            &server.grant_terms().with(field, value),
        )
    };
    let turn = |session: &str, message: &str| {
        api.post_text(
            "/v1/agent/chat",
            json!({ "sessionId": session, "message": message }).to_string(),
        )
    };
    turn("titled", "Hello").ok();
    let change = |method, path: &str, body: Value| Reply::of(api.request(method, path).json(&body));
    let century = 100 * 365 * 24 * 3600;

    hold(
        &server,
        &[
            limit(INVALID, "Idempotency-Key", [160, 20_000], |length| {
                api.commit_with_key(&text(length), &build)
            }),
            limit(INVALID, "limit", [100, SAFE_INTEGER], |count| {
                api.get(&format!("/v1/actions?limit={count}"))
            }),
            limit(INVALID, "wait", [30_000, SAFE_INTEGER], |millis| {
                api.get(&format!("{path}?revision=0&wait={millis}"))
            }),
            limit(TOO_LARGE, "pin", [4096, 1_000_000], |bytes| {
                let prompt = json!({ "revision": 1, "attempt": 1, "pin": text(bytes) });
                change(Method::PUT, &format!("{path}/prompt/leg_1"), prompt)
            }),
            limit(TOO_LARGE, "reason", [4096, 1_000_000], |bytes| {
                api.report(&action, &rejected().with("/reason", text(bytes)))
            }),
            limit(INVALID, "wallets", [256, 20_000], |count| {
                token("wallets", many(count, |_| fresh_address()))
            }),
            limit(INVALID, "apps", [256, 100_000], |count| {
                token("apps", many(count, |app| app.to_string()))
            }),
            limit(INVALID, "apps", [64, 1_000_000], |length| token("apps", json!([text(length)]))),
            limit(TOO_LARGE, "targets", [1024, 20_000], |count| {
                grant("/targets", many(count, |_| fresh_address()))
            }),
            limit(TOO_LARGE, "chains", [1024, 150_000], |count| {
                grant("/chains", many(count, |_| 31337))
            }),
            Limit {
                sizes: [century, century + 3600, 1 << 50],
                ..limit(INVALID, "expiresAt", [0; 2], |life| {
                    grant("/expiresAt", json!(now() + life as u64))
                })
            },
            limit(TOO_LARGE, "message", [32 << 10, 1_000_000], |bytes| turn("long", &text(bytes))),
            limit(INVALID, "sessionId", [160, 1_000_000], |length| turn(&text(length), "Hello")),
            limit(INVALID, "title", [200, 1_000_000], |length| {
                change(Method::PATCH, "/v1/agent/sessions/titled", json!({ "title": text(length) }))
            }),
        ],
    );
}

#[test]
fn a_body_with_no_end_is_refused_while_it_is_still_being_sent() {
    let server = Capped::start();
    let mut socket = TcpStream::connect(server.evm.url.trim_start_matches("http://")).unwrap();
    let mut answer = BufReader::new(socket.try_clone().unwrap());
    let token = &server.evm.token;
    let head =
        "POST /v1/pipeline/evm/build HTTP/1.1\r\nHost: lockgate\r\nTransfer-Encoding: chunked";
    write!(socket, "{head}\r\nAuthorization: Bearer {token}\r\n\r\n").unwrap();
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    let sender = std::thread::spawn(move || while socket.write_all(chunk.as_bytes()).is_ok() {});

    let mut status = String::new();
    answer.read_line(&mut status).unwrap();
    assert!(status.starts_with("HTTP/1.1 413"), "{status}");
    eventually("the server to hang up", || sender.is_finished().then_some(()));
    server.assert_still_serves();

    let mut verify = under_cap(lockgate_binary());
    verify.args(["simulate", "/dev/zero"]).current_dir(server.home.path());
    verify.env("LOCKGATE_URL", &server.evm.url).env("LOCKGATE_TOKEN", token);
    let ended = Process::spawn(&mut verify).finish();
    assert!(ended.code == Some(2) && ended.stderr.contains("16"), "{ended:?}");
}
