//! A webhook's secret, and the `v1` signature of Standard Webhooks.

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use zeroize::Zeroizing;

use crate::limits::SECRET_BYTES;

pub struct Secret(hmac::Key);

impl Secret {
    /// The error quotes nothing of `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let key = text.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
        let key = key.map(Zeroizing::new).filter(|key| SECRET_BYTES.contains(&key.len()));
        key.map(|key| Self(hmac::Key::new(hmac::HMAC_SHA256, &key))).ok_or_else(|| {
            let (least, most) = SECRET_BYTES.into_inner();
            format!(
                "must be whsec_ and then {least} to {most} bytes in base64; \
                 make one with: echo whsec_$(openssl rand -base64 32)"
            )
        })
    }

    pub(crate) fn sign(&self, id: &str, timestamp: u64, body: &str) -> String {
        let tag = hmac::sign(&self.0, format!("{id}.{timestamp}.{body}").as_bytes());
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_a_prefixed_key_of_a_fit_length_is_taken_and_none_is_quoted(
            prefix in "(whsec_|whsk_|)",
            key in vec(any::<u8>(), 8..80),
            stray in "[ !é]?",
        ) {
            let encoded = BASE64_STANDARD.encode(&key);
            let refusal = Secret::parse(&format!("{prefix}{encoded}{stray}")).err();
            let is_fit = prefix == "whsec_" && (24..=64).contains(&key.len()) && stray.is_empty();
            prop_assert_eq!(refusal.is_none(), is_fit);
            prop_assert!(!refusal.unwrap_or_default().contains(&encoded));
        }
    }
}
