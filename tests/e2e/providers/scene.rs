//! What must work behind every provider.

use crate::harness::*;

/// `lockgate serve` starts behind a proxy with these `rules`, builds a batch of six tokens that it has never seen, and
/// pays one of them under a grant.
pub fn pays_behind(rules: impl Fn(&Proxy)) {
    let (node, wallet, payee) = (Geth::start(), Wallet::random(), fresh_address());
    node.transact(&Call::payment(wallet.address, ether(10)));
    let tokens = [(); 6].map(|()| deploy_token(&node));
    for token in tokens {
        node.transact(&transfer(token, wallet.address, ether(10)));
    }
    let proxy = Proxy::to(&node.url);
    rules(&proxy);

    let mut home = Home::empty();
    let signer = Geth::signer(&mut home, &wallet);
    home.configure(&format!(
        "{}confirmations = 1\n{signer}",
        evm_chain(node.chain_id, &[&proxy.url])
    ));
    home.open_account("app", &wallet.address.to_string());
    let scopes = "pipeline:execute,agent:read,custody:delegate,wallet:admin";
    let token = home.json(&format!("token create --account app --scope {scopes}"));
    let server = home.serve();
    let api = server.api("evm", token["token"].text());

    let transfers = tokens.map(|token| transfer(token, payee, ether(1)));
    let build = api.build(&batch(&transfers)).ok();
    assert_passed(&build);
    let expected = tokens.iter().zip(1..).map(|(token, step)| outflow(step, *token, ether(1)));
    assert_eq!(changes(&build), Vec::from_iter(expected));

    let budgets = ["native".to_owned(), tokens[0].to_string()]
        .map(|asset| json!({ "chain": node.chain_id, "asset": asset, "perCommit": ether(1) }));
    let grant = json!({ "expiresAt": now() + 3600, "chains": [node.chain_id], "budgets": budgets });
    api.post(&format!("/v1/wallets/{}/grants", wallet.address), &grant).ok();
    let policy = api.request(Method::PUT, &format!("/v1/wallets/{}/policy", wallet.address));
    Reply::of(policy.json(&json!({ "mode": "auto" }))).ok();

    let action = api.commit_one(&api.build(&batch(&transfers[..1])).ok());
    let action = api.wait_for(&action, "completed");
    assert_eq!(action["outcome"]["verdict"], "as_simulated", "{action:#}");
    assert_eq!(node.token_balance(tokens[0], payee), ether(1));
    assert!(!server.output().contains(API_KEY));
}
