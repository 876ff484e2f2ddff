use super::*;
use crate::{
    NodeError,
    secrets::Secrets,
    wording::Kind::{self, *},
};

fn read(method: &str, error: Value) -> NodeError {
    let url = "https://user:p%40ss@eth-mainnet.example.com:8545/v2/AbCdEf123?k=x%2By";
    NodeError::new(method, &error, &Secrets::of(&url.parse().unwrap()))
}

#[test]
fn each_clients_and_providers_words_are_understood() {
    let known: &[(Kind, i64, &str)] = &[
        (Pruned, -32000, "historical state 1a2b is not available"),
        (Pruned, -32000, "required historical state unavailable (reexec=128)"),
        (Pruned, -32000, "missing trie node 1a2b (path ) state 0x1a2b is not available, not found"),
        (Pruned, -32000, "state 0x1a2b is not available"),
        (Pruned, -32603, "state at block #17 is pruned"),
        (Pruned, 4444, "pruned history unavailable"),
        (Pruned, -32002, "No state available for block 0x1a2b"),
        (Pruned, -32000, "World state unavailable"),
        (Pruned, -32001, "Block 5 cleaned up, does not exist on node. First available block: 9"),
        (Pruned, -32011, "Transaction history is not available from this node"),
        (Pruned, -32002, "Archive requests are not available on your plan"),
        (Lagging, -32000, "header not found"),
        (Lagging, -32000, "block 0x1a2b not found"),
        (Lagging, -32000, "hash is not currently canonical"),
        (Lagging, -32001, "block not found: 0x11"),
        (Lagging, -32005, "Node is unhealthy"),
        (Busy, -32004, "Block not available for slot 7"),
        (Busy, -32000, "transaction indexing is in progress"),
        (Busy, -32002, "request timed out"),
        (Unsupported, -32000, "finalized block not found"),
        (Unsupported, -32000, "transaction type not supported"),
        (NoMethod, -32600, "eth_call is not available on the Free tier"),
        (NoMethod, -32004, "Method not supported"),
        (RateLimited, -32005, "project ID request rate exceeded"),
        (RateLimited, -32005, "limit exceeded"),
        (RateLimited, -32012, "credits limited to 6000/sec"),
        (RateLimited, -32016, "Your IP has exceeded its rate limit"),
        (RateLimited, -32000, "Your app has exceeded its compute units per second capacity"),
        (RateLimited, -32007, "50/second request limit reached - upgrade your account"),
        (OutOfQuota, -32005, "daily request count exceeded, request rate limited"),
        (BatchRefused, -32003, "response too large"),
        (Forbidden, -32000, "Unauthorized: You must authenticate your request with an API key"),
        (Halted, -32002, "Transaction simulation failed: Blockhash not found"),
        (Other, -32000, "account limit exceeded"),
        (Other, -32000, "in-flight transaction limit reached for delegated accounts"),
        (Other, -32007, "Slot 7 was skipped, or missing due to ledger jump to recent snapshot"),
    ];
    for (kind, code, message) in known {
        let error = read("eth_call", json!({ "code": code, "message": message }));
        assert_eq!(error.kind, *kind, "{message}");

        // The same words from a contract, as geth, Besu, Hardhat and older Nethermind pass them on.
        for quoted in [
            json!({ "code": 3, "message": format!("execution reverted: {message}") }),
            json!({ "code": -32000, "message": format!("Execution reverted ({message})") }),
            json!({ "code": -32603, "message": format!("VM Exception: reverted with '{message}'") }),
            json!({ "code": -32015, "message": "VM execution error.", "data": format!("revert: {message}") }),
        ] {
            let error = read("eth_call", quoted);
            assert!(error.is_revert() && !error.says(&[&message.to_lowercase()]), "{error:?}");
        }
        let bare = json!({ "code": -32015, "message": "VM execution error.", "data": message });
        assert_eq!(read("eth_call", bare).kind, Halted);
    }
}

#[test]
fn the_cause_in_data_is_said_and_shown_but_output_is_not() {
    let with =
        |data: &str| read("eth_call", json!({ "message": "VM execution error.", "data": data }));
    let halt = with("BadInstruction at abcdef123");
    assert_eq!(halt.message, "VM execution error: BadInstruction at [redacted]");
    assert!(halt.says(&["instruction"]) && !halt.is_revert() && halt.output.is_none());

    let revert = with("Reverted 0x1234");
    assert!(revert.is_revert() && revert.output.as_deref() == Some("0x1234"));
    assert_eq!(with("0x1234").message, "VM execution error.");
}

#[test]
fn no_part_of_the_url_is_left_in_any_spelling() {
    for part in [
        "ABCDEF123",
        "/v2/AbCdEf123",
        "p@ss",
        "p%40ss",
        "k=x+y",
        "eth-mainnet.example.com:8545",
        "wss://elsewhere.io/a",
    ] {
        assert_eq!(read("any", json!(format!("no\n{part} here"))).message, "no [redacted] here");
    }
}
