//! `lockgate audit`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytes;
use lockgate_client::input;
use lockgate_core::{
    Address,
    attest::Jwks,
    audit::{Link, Verified, Walk},
    challenge::rfc3339,
};
use lockgate_store::{AuditFilter, PageRequest};

use super::AccountArg;
use crate::{attestation::Keys, options::Options, wiring};

/// Room for the largest grant.
const LINE_BYTES: u64 = 16 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print an account's audit log as JSON Lines, oldest first
    Export {
        #[command(flatten)]
        account: AccountArg,
        /// Only the entries about this wallet
        #[arg(long, value_name = "ADDRESS")]
        wallet: Option<Address>,
        /// Only the entries after this one
        #[arg(long, value_name = "SEQUENCE")]
        after: Option<u64>,
    },
    /// Check that an export is an account's whole log, as it was signed
    Verify {
        /// The export, or `-`
        file: PathBuf,
        /// The public keys, from `key export` or /.well-known/jwks.json [default: those of the configured store]
        #[arg(long, value_name = "FILE", env = "LOCKGATE_JWKS")]
        jwks: Option<PathBuf>,
        /// An export that you verified before, which this one must hold or go on from
        #[arg(long, value_name = "FILE")]
        earlier: Option<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        match self {
            Self::Export { account, wallet, after } => {
                export(options, account, wallet, after).await
            }
            Self::Verify { file, jwks, earlier } => {
                let end = earlier.as_deref().map(end_of).transpose()?;
                let walk = follow(end.map(Walk::after).unwrap_or_default(), &file)?;
                let verified = walk.finish(&public_keys(options, jwks).await?);
                let verified = verified
                    .map_err(|cause| anyhow!("{} does not verify: {cause}", file.display()))?;
                options.print(&verified, described(&verified))
            }
        }
    }
}

async fn export(
    options: &Options,
    account: AccountArg,
    wallet: Option<Address>,
    after: Option<u64>,
) -> Result<()> {
    let settings = options.settings()?;
    let store = wiring::open_store(&settings).await?;
    let account = account.id(&store).await?;
    let progress = store.audit_progress().await?;
    if progress.linked < progress.written {
        lockgate_pipeline::seal_audit(&store, &Keys::of(&store, &settings).await?).await?;
    }
    let filter = AuditFilter { wallet, ..AuditFilter::default() };
    let mut cursor = Some(after.unwrap_or_default().to_string());
    while cursor.is_some() {
        let page = store.audit_log(&account, filter, PageRequest::new(cursor, None)?).await?;
        io::stdout().write_all(page.json_lines()?.as_bytes())?;
        cursor = page.next_cursor;
    }
    Ok(())
}

async fn public_keys(options: &Options, jwks: Option<PathBuf>) -> Result<Jwks> {
    if let Some(file) = jwks {
        return input::typed(&file, "a set of keys").map_err(|failure| anyhow!(failure.message));
    }
    let settings = options
        .settings()
        .context("give the public keys with --jwks, or a configuration that has them")?;
    let store = wiring::open_store(&settings).await?;
    store.require_used().await?;
    Ok(Jwks::of(&Keys::of(&store, &settings).await?.trusted().await?))
}

fn end_of(file: &Path) -> Result<Link> {
    let end = follow(Walk::default(), file)?.last().cloned();
    end.with_context(|| format!("{} has no entries", file.display()))
}

/// A line at a time, since a log is kept for good.
fn follow(mut walk: Walk, file: &Path) -> Result<Walk> {
    let unreadable = || format!("cannot read {}", file.display());
    let source: Box<dyn Read> = if file == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(file).with_context(unreadable)?)
    };
    let mut text = BufReader::new(DecodeReaderBytes::new(source));
    for number in 1_u64.. {
        let (mut line, place) =
            (String::new(), || format!("{} does not verify: line {number}", file.display()));
        let length = (&mut text).take(LINE_BYTES).read_line(&mut line).with_context(unreadable)?;
        ensure!((length as u64) < LINE_BYTES, "{} is over {LINE_BYTES} bytes", place());
        if length == 0 {
            break;
        }
        if !line.trim().is_empty() {
            let entry =
                input::json_object(&line).map_err(|cause| anyhow!("{} {cause}", place()))?;
            walk.take(entry).map_err(|cause| anyhow!("{}: {cause}", place()))?;
        }
    }
    Ok(walk)
}

fn described(Verified { entries, head, signed_late, unknown_retired }: &Verified) -> String {
    let (at, since) = (rfc3339(head.signed_at), rfc3339(head.signed_since));
    let mut text = format!(
        "Verified {entries} entries of {}, up to entry {}, signed at {at}.\nThe log has been signed without a break since {since}.",
        head.account, head.sequence
    );
    if !unknown_retired.is_empty() {
        text +=
            "\nThese keys signed it too, and are retired. Trust it only if they were your own: ";
        text += &unknown_retired.join(", ");
    }
    if *signed_late {
        text += "\nIts first entries are older than that, and a change made to them before then would not show. \
                 Expect that only if Lockgate was upgraded then.";
    }
    text
}
