//! The accounts in which programs publish their IDLs: Program Metadata's since Anchor 1.0, and Anchor's own before.

use std::io::Read;

use flate2::read::{GzDecoder, ZlibDecoder};
use solana_address::Address as Key;

use super::{limits, schema::Idl};
use crate::accounts::Accounts;

const PROGRAM_METADATA: Key = Key::from_str_const("ProgM6JCCvbYkfKqJYHePx4xxSUSqJp7rh8Lyv7nk7S");
const SEED: &[u8; 16] = b"idl\0\0\0\0\0\0\0\0\0\0\0\0\0";
/// The first byte of a finished account. A buffer that is still being written has another.
const METADATA: u8 = 2;
/// In its header come the compression, the format, the data's source and its length.
const COMPRESSION_AT: usize = 84;
const METADATA_HEADER_BYTES: usize = 96;
/// The discriminator and the authority.
const LEGACY_HEADER_BYTES: usize = 8 + 32;

/// The two accounts to read. Only the program's upgrade authority can make the first: a stranger's has another address.
pub fn addresses(program: &Key) -> [Key; 2] {
    let (metadata, _) = Key::find_program_address(&[program.as_ref(), SEED], &PROGRAM_METADATA);
    let (base, _) = Key::find_program_address(&[], program);
    [metadata, Key::create_with_seed(&base, "anchor:idl", program).unwrap_or(metadata)]
}

/// The program's IDL, or what is wrong with the account that should hold it.
pub fn among(accounts: &Accounts, program: &Key) -> Result<Idl, String> {
    let data = |address: Key, owner: &Key| {
        let account = accounts.get(&address)?.as_ref()?;
        (account.owner == *owner).then_some(account.data.as_slice())
    };
    let [metadata, legacy] = addresses(program);
    match (data(metadata, &PROGRAM_METADATA), data(legacy, program)) {
        (Some(newer), older) => in_metadata(newer)
            .or_else(|cause| older.and_then(|older| in_legacy(older).ok()).ok_or(cause)),
        (None, Some(older)) => in_legacy(older),
        (None, None) => Err("does not exist".to_owned()),
    }
}

pub(super) fn in_legacy(data: &[u8]) -> Result<Idl, String> {
    let packed = data.get(LEGACY_HEADER_BYTES..).and_then(|rest| {
        let (length, rest) = rest.split_first_chunk()?;
        rest.get(..usize::try_from(u32::from_le_bytes(*length)).ok()?)
    });
    unpack(ZlibDecoder::new(packed.ok_or("is cut short")?))
}

pub(super) fn in_metadata(data: &[u8]) -> Result<Idl, String> {
    let (header, rest) = data.split_at_checked(METADATA_HEADER_BYTES).ok_or("is cut short")?;
    let (Some(&METADATA), Some(&[compression, _format, source, ref length @ ..])) =
        (header.first(), header.get(COMPRESSION_AT..).and_then(<[u8]>::first_chunk::<7>))
    else {
        return Err("is still being written".to_owned());
    };
    let packed = rest.get(..u32::from_le_bytes(*length) as usize).ok_or("is cut short")?;
    match (source, compression) {
        (0, 0) => unpack(packed),
        (0, 1) => unpack(GzDecoder::new(packed)),
        (0, 2) => unpack(ZlibDecoder::new(packed)),
        (0, _) => Err("has a compression that is not supported".to_owned()),
        _ => Err("only points to a URL or another account, which is not followed".to_owned()),
    }
}

fn unpack(packed: impl Read) -> Result<Idl, String> {
    let mut text = vec![];
    match packed.take(limits::IDL_BYTES as u64 + 1).read_to_end(&mut text) {
        Ok(0..=limits::IDL_BYTES) => Idl::parse(&text),
        Ok(_) => Err(format!("unpacks to over {} bytes", limits::IDL_BYTES)),
        Err(error) => Err(format!("does not unpack: {error}")),
    }
}
