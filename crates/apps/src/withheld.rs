//! What our signer has signed for a route's venue. Tools echo their arguments, so it is taken out of all that
//! the caller gets: results, errors and the sealed route.

use lockgate_core::{Caller, Digest, Result, action::Continuation};
use lockgate_pipeline::Pipeline;

#[derive(Default)]
pub struct Withheld {
    /// Of the route's completed Builds, oldest first.
    pub digests: Vec<Digest>,
    /// JSON escapes no character of hex, base58 or base64, so these can be found in JSON text.
    texts: Vec<String>,
}

impl Withheld {
    pub async fn of(pipeline: &Pipeline, caller: &Caller, digests: &[Digest]) -> Result<Self> {
        let mut texts = vec![];
        for digest in digests {
            let artifacts = pipeline.withheld(caller, digest).await?;
            texts.extend(
                artifacts.iter().map(|text| text.strip_prefix("0x").unwrap_or(text).to_owned()),
            );
        }
        Ok(Self { digests: digests.to_vec(), texts })
    }

    /// Each text with what stands for it in a sealed route, which stays the same as Builds are added.
    fn marks(&self) -> impl Iterator<Item = (&String, String)> {
        let mark = |index| format!("<withheld {index} of {}>", self.digests[0]);
        self.texts.iter().enumerate().map(move |(index, text)| (text, mark(index)))
    }

    pub fn mask(&self, state: String) -> String {
        self.marks().fold(state, |state, (text, mark)| state.replace(text, &mark))
    }

    pub fn unmask(&self, state: String) -> String {
        self.marks().fold(state, |state, (text, mark)| state.replace(&mark, text))
    }

    pub fn scrub(&self, continuation: &mut Continuation) {
        let scrub = |said: String| {
            self.texts.iter().fold(said, |said, text| {
                said.replace(&format!("0x{text}"), "[withheld]").replace(text, "[withheld]")
            })
        };
        continuation.error = continuation.error.take().map(scrub);
        let result = continuation.result.take().map(|result| scrub(result.to_string()));
        continuation.result = result.and_then(|text| serde_json::from_str(&text).ok());
    }
}
