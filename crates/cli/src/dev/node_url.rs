//! How much of a node's URL `lockgate dev` prints.

use lockgate_client::is_loopback;
use url::Url;

/// The whole URL of a node on this machine. Of any other, only what cannot hold an API key.
pub fn url_for_scripts(url: &Url) -> String {
    let origin = url.origin().ascii_serialization();
    let is_bare = url.as_str().strip_suffix('/') == Some(&origin);
    if is_loopback(url) && !is_bare { url.to_string() } else { origin }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_url_is_shown_whole() {
        for (given, shown) in [
            ("http://127.0.0.1:8545", "http://127.0.0.1:8545"),
            ("http://localhost:8545/key", "http://localhost:8545/key"),
            ("http://me:key@[::1]:8545/", "http://me:key@[::1]:8545/"),
            ("https://me:key@node.example:444/v2/key?key=key#key", "https://node.example:444"),
            ("https://localhost.example/key", "https://localhost.example"),
            ("https://127.0.0.1@node.example/key", "https://node.example"),
        ] {
            assert_eq!(url_for_scripts(&given.parse().unwrap()), shown);
        }
    }
}
