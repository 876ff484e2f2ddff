//! The file that `solana-keygen` writes.

use std::{path::Path, sync::Arc};

use lockgate_core::{Error, Result, clearance::Signer};
use zeroize::Zeroizing;

use crate::{private_file, solana_key};

pub fn solana_keypair(path: &Path) -> Result<Arc<dyn Signer>> {
    solana_key(&*read_solana_keypair(path)?)
}

/// The key itself, for a key holder's own client. The server never calls it.
pub fn read_solana_keypair(path: &Path) -> Result<Zeroizing<[u8; 64]>> {
    let refusal = |cause: &str| Error::invalid("path", format!("{} {cause}", path.display()));
    let text = private_file::read(path).map_err(|cause| Error::invalid("path", cause))?;
    let keypair = parse(&text).ok_or_else(|| {
        refusal("is not a JSON array of 64 numbers from 0 to 255, as `solana-keygen` writes")
    })?;
    solana_key(&keypair).map_err(|_| refusal("is damaged: its halves differ; restore a backup"))?;
    Ok(keypair)
}

/// Straight into place: a growing vector would leave copies of the key behind.
fn parse(text: &str) -> Option<Zeroizing<[u8; 64]>> {
    let mut numbers = text.trim().strip_prefix('[')?.strip_suffix(']')?.split(',');
    let mut keypair = Zeroizing::new([0; 64]);
    for byte in keypair.iter_mut() {
        *byte = numbers.next()?.trim().parse().ok()?;
    }
    numbers.next().is_none().then_some(keypair)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_keypair_is_read_as_a_json_parser_reads_it(
            numbers in prop::collection::vec(0..257u16, 63..66),
            space in "[ \t\r\n]{0,3}",
        ) {
            let text = serde_json::to_string(&numbers).unwrap();
            let text = format!("{space}{}{space}", text.replace(',', &format!("{space},{space}")));
            let expected = serde_json::from_str::<Vec<u8>>(&text).ok().filter(|bytes| bytes.len() == 64);
            prop_assert_eq!(parse(&text).map(|keypair| keypair.to_vec()), expected);
        }
    }
}
