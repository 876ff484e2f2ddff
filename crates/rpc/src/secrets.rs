//! Takes a node's URL out of the node's words, since some quote it back at us.

use lockgate_core::text;
use url::{Position, Url, form_urlencoded};

use crate::limits::REASON_CHARS;

/// Shorter parts of a URL, such as `v2` or `rpc`, are no secret on their own.
const SECRET_CHARS: usize = 6;
/// How much of a text is read at all.
const READ_BYTES: usize = 4096;
const MARK: &str = "[redacted]";

/// The parts of one URL, in lower case.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(url: &Url) -> Self {
        let parts = url.as_str().split(['/', '?', '&', '=', '@', ':', '.', '#']);
        let long = parts.filter(|part| part.len() >= SECRET_CHARS);
        let whole = [
            &url[Position::BeforeHost..Position::AfterPort],
            url.host_str().unwrap_or_default(),
            url.path().trim_end_matches('/'),
            url.query().unwrap_or_default(),
            url.password().unwrap_or_default(),
        ];
        let spellings = long.chain(whole).flat_map(|part| {
            let [with_spaces, with_pluses] = [part, &part.replace('+', "%2B")].map(decoded);
            [part.to_owned(), with_spaces, with_pluses]
        });
        let mut secrets: Vec<_> = spellings.map(|part| part.to_ascii_lowercase()).collect();
        secrets.retain(|part| !part.is_empty());
        secrets.sort();
        secrets.dedup();
        Self(secrets)
    }

    /// A header's value, such as `Bearer KEY`.
    pub(crate) fn add(&mut self, value: &str) {
        let parts = value.split([' ', '=', ';']).filter(|part| part.len() >= SECRET_CHARS);
        self.0.extend(
            parts.chain([value]).filter(|part| !part.is_empty()).map(str::to_ascii_lowercase),
        );
    }

    /// The text as one short and inert line, with no URL and no part of ours.
    pub(crate) fn cleared(&self, text: &str) -> String {
        let text = beginning(text);
        let lower = text.to_ascii_lowercase();
        let mut is_secret = vec![false; text.len()];
        for (at, found) in self.0.iter().flat_map(|secret| lower.match_indices(secret)) {
            is_secret[at..at + found.len()].fill(true);
        }
        let mut kept = String::new();
        for (at, letter) in text.char_indices() {
            if !is_secret[at] {
                kept.push(letter);
            } else if !kept.ends_with(MARK) {
                kept.push_str(MARK);
            }
        }
        let words = kept.split_whitespace();
        let words = words.map(|word| if word.contains("://") { MARK } else { word });
        text::inert(&Vec::from_iter(words).join(" "), REASON_CHARS)
    }
}

fn decoded(part: &str) -> String {
    let escaped = part.replace('&', "%26").replace('=', "%3D");
    form_urlencoded::parse(escaped.as_bytes()).map(|(key, _)| key).collect()
}

/// It ends between words, since half a key would not be recognised.
pub(crate) fn beginning(text: &str) -> &str {
    match text.as_bytes().get(..READ_BYTES) {
        Some(bytes) => &text[..bytes.iter().rposition(u8::is_ascii_whitespace).unwrap_or(0)],
        None => text,
    }
}
