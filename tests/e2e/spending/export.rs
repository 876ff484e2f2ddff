//! Filters, pages, confinement and CSV.

use std::collections::BTreeSet;

use super::*;

/// Each row by its header's names. No cell here holds a comma.
fn csv_rows(api: &Api, query: &str) -> Vec<Value> {
    let request = api.request(Method::GET, &format!("/v1/spending?format=csv&{query}"));
    let response = RUNTIME.block_on(async { request.send().await }).unwrap();
    assert_eq!(response.headers()["content-type"], "text/csv; charset=utf-8");
    let text = String::from_utf8(RUNTIME.block_on(response.bytes()).unwrap().into()).unwrap();
    let mut rows = text.strip_prefix('\u{feff}').unwrap().lines().map(|row| row.split(','));
    let names = rows.next().unwrap();
    rows.map(|row| names.clone().zip(row).collect()).collect()
}

#[test]
fn lines_are_filtered_paged_confined_and_exported_as_text() {
    let (evm, payee) = (Evm::dev(), fresh_address());
    let owner = evm.api.with_token(evm.server.ready["ownerToken"].text());
    let contact = owner.request(Method::PUT, "/v1/address-book/hosting");
    Reply::of(contact.json(&json!({ "address": payee }))).ok();
    let token = labelled_token(&evm.node, evm.me(), "=2+5");
    let pay = |reference: &str, calls: &[Call]| {
        evm.complete(
            &evm.commit_build(&evm.build_body(&batch(calls).with("/reference", reference))),
        )
    };
    pay("@SUM(A1)", &[1, 2].map(|amount| Call::payment(payee, ether(amount))));
    sleep_past(now());
    let between = now();
    pay("00123456789012345678", &[transfer(token, payee, U256::from(1_500_000))]);

    let all = spending(&evm.api, "");
    let lines = all["lines"].items();
    let found = |query: &str| spending(&evm.api, query)["lines"].items().to_vec();
    assert_eq!((lines.len(), &lines[0]["payeeName"]), (3, &json!("hosting")));
    assert_eq!(found(&format!("to={between}")), lines[..2]);
    assert_eq!(found(&format!("from={between}&wallet={}", evm.me())), lines[2..]);
    assert_eq!(found(&format!("token={token}")), lines[2..]);
    assert_eq!(found("token=eth"), found("token=native"));
    for (order, expected) in [("oldest", [0, 1, 2]), ("newest", [2, 1, 0])] {
        let mut page = spending(&evm.api, &format!("limit=1&order={order}"));
        assert_eq!(page["totals"], all["totals"]);
        let mut paged = vec![page["lines"][0].take()];
        while let Some(cursor) = page["nextCursor"].as_str() {
            page = spending(&evm.api, &format!("limit=1&order={order}&cursor={cursor}"));
            paged.extend_from_slice(page["lines"].items());
        }
        assert_eq!(paged, expected.map(|index| lines[index].clone()));
    }

    let rows = csv_rows(&evm.api, "");
    let column = |name: &str| Vec::from_iter(rows.iter().map(|row| row[name].text()));
    assert_eq!(column("amount"), ["1", "2", "1.5"]);
    assert_eq!(column("reference"), ["'@SUM(A1)", "'@SUM(A1)", "'00123456789012345678"]);
    assert_eq!(column("symbol"), ["ETH", "ETH", "'=2+5"]);
    for row in &rows {
        let fee = alloy_primitives::utils::parse_ether(row["fee"].text()).unwrap();
        assert_eq!(fee, fee_on_receipt(&evm.node, &row["hash"]));
    }
    let [first, last] = [0, 2].map(|index| &column("time")[index][..10]);
    assert_eq!(csv_rows(&evm.api, &format!("from={first}&to={last}")), rows);

    let others = [("wallets", evm.server.ready["svm"]["address"].text()), ("apps", "other")];
    for (confinement, other) in others {
        let confined = owner.narrowed(&json!({ "scopes": ["agent:read"], confinement: [other] }));
        let seen = spending(&confined, &format!("wallet={}", evm.me()));
        assert_eq!([&seen["lines"], &spending(&confined, "")["totals"]], [&json!([]); 2]);
        assert_eq!(confined.get("/v1/names").ok()["recentlyPaid"], json!([]));
    }
    let browsing = owner.narrowed(&json!({ "scopes": ["pipeline:catalog"] }));
    browsing.get("/v1/spending?format=csv").refused("insufficient_scope");
    for query in
        ["from=yesterday", "to=2027", "token=DAI", "token=0x12", "limit=1001", "format=xml"]
    {
        evm.api.get(&format!("/v1/spending?{query}")).invalid(query.split('=').next().unwrap());
    }
    evm.api.get("/v1/spending?format=csv&limit=1").invalid("limit");
    evm.api.get("/v1/spending?cursor=7").refused("invalid_cursor");
}

#[test]
fn on_postgresql_more_lines_than_a_page_holds_are_each_counted_and_exported_once() {
    let postgres = lockgate_test_postgres::Postgres::start();
    let evm = Evm::serve(&format!("database = '{}'", postgres.url()));
    evm.complete(&evm.commit(&[payment(5)]));
    let (spent, count) = (ether(100) - evm.node.balance(evm.me()), 1200);
    postgres.query(&format!(
        "INSERT INTO bookings SELECT id || n, position || n, booked_at, account, wallet, app, action || n, digest, booking
         FROM bookings, generate_series(2, {count}) AS n"
    ));

    for order in ["oldest", "newest"] {
        let first = spending(&evm.api, &format!("order={order}"));
        let all_spent = spent * U256::from(count);
        assert_eq!(balance_after(&first, "native", all_spent), U256::ZERO);
        let rest =
            spending(&evm.api, &format!("order={order}&cursor={}", first["nextCursor"].text()));
        let lines = first["lines"].items().iter().chain(rest["lines"].items());
        let paged = Vec::from_iter(lines.map(|line| line["action"].text()));
        assert_eq!((paged.len(), BTreeSet::from_iter(&paged).len()), (count, count));
        let rows = csv_rows(&evm.api, &format!("order={order}"));
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row["action"].text())), paged);
    }
}
