//! `lockgate verify`: checks a Build with no server, so that a signer need not trust a page.

use std::path::PathBuf;

use lockgate_core::{
    Clock, Code,
    attest::Jwks,
    review::{Review, ReviewStatus},
};
use serde_json::json;

use crate::{
    failure::Result,
    input,
    lifecycle::require_passed,
    output::Output,
    show::{self, Sheet, Tone},
    span,
};

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A file with a Build, or `-`
    build: PathBuf,
    /// The server's public keys, as /.well-known/jwks.json gives them
    #[arg(long, value_name = "FILE", env = "LOCKGATE_JWKS")]
    jwks: PathBuf,
    #[command(flatten)]
    pub output: Output,
}

pub fn run(args: &VerifyArgs) -> Result<()> {
    let keys: Jwks = input::typed(&args.jwks, "a set of keys")?;
    let build = match keys.open(input::build(&args.build)?) {
        Ok(build) => build,
        Err(refusal) => {
            // No review: anything in it could be the forger's.
            let said = "TAMPERED: this Build was changed, or another key attested it. Do not sign.";
            args.output
                .print(&json!({ "verdict": "tampered" }), &Sheet::saying(Tone::Bad, said))?;
            return Err(refusal.into());
        }
    };
    let (review, expires_at) = (Review::of_build(&build), build.plan.expires_at);
    let is_expired = Clock::system().now() >= expires_at;
    let (verdict, tone, said) = match review.status {
        ReviewStatus::Unsimulated => ("unsimulated", Tone::Bad, "but it was never simulated"),
        ReviewStatus::Failed => ("failed", Tone::Bad, "but its simulation failed"),
        ReviewStatus::Passed if is_expired => {
            ("expired", Tone::Bad, "but it can no longer be committed")
        }
        ReviewStatus::Passed => ("valid", Tone::Good, "and its simulation passed"),
    };
    let mut sheet = show::review(&review);
    sheet.gap();
    sheet.line(tone, format!("{}: the Build is as attested, {said}.", verdict.to_uppercase()));
    let result = json!({ "verdict": verdict, "expired": is_expired, "review": review });
    args.output.print(&result, &sheet)?;
    require_passed(&review)?;
    if is_expired {
        let cause = format!("the Build expired {}", span::relative(expires_at));
        return Err(Code::BuildExpired.because(cause).into());
    }
    Ok(())
}
