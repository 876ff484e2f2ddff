//! An account whose token may do everything.

use lockgate_core::Scope;

use super::{Home, Json};

/// Creates an account with these `manual` wallets, and returns a token with every scope.
pub fn all_scopes_token(home: &Home, account: &str, wallets: &[String]) -> String {
    home.json(&format!("account create {account}"));
    for wallet in wallets {
        home.json(&format!("wallet link --account {account} {wallet}"));
    }
    let scopes = Scope::ALL.map(|scope| scope.to_string()).join(",");
    home.json(&format!("token create --account {account} --scope {scopes}"))["token"].text().into()
}
