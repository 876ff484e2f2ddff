//! `lockgate wallets`.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, Code, Family,
    build::Payload,
    challenge::Challenge,
    policy::{Mode, Quorum},
    svm::Base64,
};
use serde_json::{Value, json};
use url::Url;

use crate::{
    Client, Group,
    api::{Api, Wallet},
    changes,
    connection::is_loopback,
    failure::{Failure, Result},
    request::named,
    show::{Sheet, Tone},
    sign::KeyArgs,
    upgrade::UpgradeArgs,
};

/// As many as fit in a request, with room to spare.
const UNLOCKED_AT_ONCE: usize = 5000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the wallets that the token can see
    List,
    /// Link a wallet, by signing the server's challenge with its key
    Link {
        /// evm or svm, where there is a key for each
        #[arg(long, value_parser = named::<Family>)]
        family: Option<Family>,
        #[command(flatten)]
        keys: KeyArgs,
    },
    /// Set a wallet's mode
    Mode {
        address: Address,
        /// manual, client_auto, auto or denied
        mode: Mode,
    },
    /// Set how many different people a held Action needs, and whatever widens the wallet's policy
    Approvals { address: Address, people: Quorum },
    /// Set a wallet's mode to denied, which ends its open Actions
    Lock(Which),
    /// Give a locked wallet the mode that it had; with --all, each that `lock --all` locked
    Unlock(Which),
    /// Make a hosted wallet a smart account by EIP-7702, or undo that
    Upgrade(UpgradeArgs),
    /// Unlink a wallet, and end its grants and open Actions
    Unlink { address: Address },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Which {
    address: Option<Address>,
    /// Every wallet of the account
    #[arg(long)]
    all: bool,
}

pub async fn run(group: Group<Command>, client: &Client) -> Result<()> {
    let Client { api, output } = client;
    let answer: Value = match group.command {
        Command::List => {
            let wallets = api.wallets().await?;
            return output.print(&json!({ "wallets": wallets }), &sheet(&wallets));
        }
        Command::Link { family, keys } => {
            let families = family.map_or_else(|| keys.families(), |family| vec![family]);
            let [family] = families[..] else {
                return Err(Failure::input(
                    "give one of --keystore and --keypair, or add --family",
                ));
            };
            let key = keys.required(family)?;
            let asked = json!({ "address": key.address() });
            let challenge: Challenge = api.post("/v1/wallets/challenges", &asked).await?;
            let signature =
                key.sign_message(&link_payload(&challenge, key.address(), &api.url)?)?;
            api.post("/v1/wallets", &json!({ "challenge": challenge.id, "signature": signature }))
                .await?
        }
        Command::Approvals { address, people } => {
            api.set_policy(address, &json!({ "approvals": people })).await?
        }
        Command::Mode { address, mode: Mode::Denied }
        | Command::Lock(Which { address: Some(address), .. }) => {
            api.set_policy(address, &json!({ "mode": Mode::Denied })).await?
        }
        Command::Mode { address, mode } => set_mode(api, &api.wallet(address).await?, mode).await?,
        Command::Unlock(Which { address: Some(address), .. }) => {
            let seen @ Wallet { mode, locked_from, .. } = api.wallet(address).await?;
            let earlier = locked_from.or((mode != Mode::Denied).then_some(mode));
            let earlier = earlier.ok_or_else(|| {
                Failure::input("it has no earlier mode; give it one with `lockgate wallets mode`")
            })?;
            set_mode(api, &seen, earlier).await?
        }
        Command::Lock(_) => {
            let answer = api.ask("/v1/wallets/lock", &json!({})).await?;
            return tell_all(client, "lock", answer).await;
        }
        Command::Unlock(_) => return tell_all(client, "unlock", unlock_all(api).await?).await,
        Command::Upgrade(args) => return args.run(client).await,
        Command::Unlink { address } => {
            let unlinked = api.delete(&format!("/v1/wallets/{address}")).await?;
            let said = format!("Unlinked {address} and revoked its grants.");
            return output.print(&unlinked, &Sheet::saying(Tone::Plain, said));
        }
    };
    changes::require_made(client, &answer).await?;
    output.print(&answer, &sheet(&[api.read(answer.clone())?]))
}

/// Refused if anyone has decided otherwise since `seen` was read.
async fn set_mode(api: &Api, seen: &Wallet, mode: Mode) -> Result<Value> {
    let policy = json!({ "mode": mode, "ifMode": seen.mode, "ifLocks": seen.locks });
    api.set_policy(seen.address, &policy).await
}

/// Names each wallet with the locks that it had, so that a request which is slow or sent twice undoes no newer one.
async fn unlock_all(api: &Api) -> Result<Value> {
    let seen = api.wallets().await?.into_iter().filter(|wallet| wallet.locked_with_all);
    let seen = seen.map(|wallet| json!({ "address": wallet.address, "ifLocks": wallet.locks }));
    let mut lists =
        BTreeMap::from(["unlocked", "pendingChanges", "stillLocked"].map(|name| (name, vec![])));
    for some in Vec::from_iter(seen).chunks(UNLOCKED_AT_ONCE) {
        let mut answer: Value = api.ask("/v1/wallets/unlock", &json!({ "wallets": some })).await?;
        for (name, list) in &mut lists {
            list.extend(api.read::<Vec<Value>>(answer[name].take())?);
        }
    }
    Ok(json!(lists))
}

async fn tell_all(client: &Client, verb: &str, answer: Value) -> Result<()> {
    let Client { api, output } = client;
    let changed: Vec<Address> = api.read(answer[format!("{verb}ed")].clone())?;
    let mut sheet = Sheet::default();
    sheet.list(if verb == "lock" { "Locked" } else { "Unlocked" }, &changed, "no further wallet");
    if let Some([first, ..]) = answer["stillLocked"].as_array().map(Vec::as_slice) {
        output.tell(&sheet);
        let cause = format!(
            "{first} stays locked: it was locked again meanwhile, or it needs several people and your token is a sign-in link's"
        );
        return Err(Code::PolicyDenied.because(cause).with_details(answer).into());
    }
    changes::require_made(client, &answer).await.inspect_err(|_| output.tell(&sheet))?;
    output.print(&answer, &sheet)
}

/// The challenge is signed unseen, so it must be no other site's sign-in, and no transaction.
fn link_payload(challenge: &Challenge, wallet: Address, server: &Url) -> Result<Payload> {
    let chain = if wallet.family() == Family::Evm { "Ethereum" } else { "Solana" };
    let opening = format!(
        " wants you to sign in with your {chain} account:\n{wallet}\n\nLink this wallet to the Lockgate account "
    );
    let message = &challenge.message;
    let domain = message.split_once(&opening).map(|(domain, _)| domain);
    let domain = (domain.filter(|domain| domain.bytes().all(|byte| byte.is_ascii_graphic())))
        .ok_or_else(|| {
            Failure::not_signed("the server's challenge is not one to link this wallet")
        })?;
    // On its own host, a server is reached under another name than its public one.
    if !is_loopback(server) && !domain.eq_ignore_ascii_case(server.authority()) {
        return Err(Failure::not_signed(format!(
            "the challenge is for {domain}, which --url is not"
        )));
    }
    Ok(match wallet.family() {
        Family::Evm => Payload::EvmPersonal { message: message.clone() },
        Family::Svm => Payload::SvmMessage { message_base64: Base64(message.clone().into()) },
    })
}

fn sheet(wallets: &[Wallet]) -> Sheet {
    let mut sheet = Sheet::default();
    for Wallet { address, family, mode, approvals, chains, .. } in wallets {
        let (tone, meaning) = match mode {
            Mode::Manual => (Tone::Plain, "its key holder answers each request"),
            Mode::ClientAuto => (Tone::Plain, "its key holder's client signs without asking"),
            Mode::Auto => (Tone::Warn, "the server signs what a grant covers"),
            Mode::Denied => (Tone::Bad, "it is locked, and nothing is signed"),
        };
        let family = if *family == Family::Evm { "EVM" } else { "Solana" };
        sheet.row(family, Tone::Strong, address.to_string());
        sheet.more(tone, format!("{mode}: {meaning}"));
        if !approvals.is_one() {
            sheet.more(
                Tone::Plain,
                format!(
                    "{approvals} different people must approve what is held, and any wider policy"
                ),
            );
        }
        for chain in chains.iter().flatten() {
            sheet.more(Tone::Plain, format!("its contract was proved on chain {chain}"));
        }
    }
    sheet.or_else("No wallets.")
}

#[cfg(test)]
mod tests {
    use lockgate_core::Chain;

    use super::*;

    #[test]
    fn only_this_servers_challenge_for_this_wallet_is_signed() {
        let [ours, other] = [1, 2].map(|byte| Address::Svm([byte; 32]));
        let challenge = |site| {
            Challenge::new(
                site,
                "acc",
                ours,
                Chain::Svm(lockgate_core::Cluster::Devnet),
                Default::default(),
            )
        };
        let server = "https://gate.example".parse().unwrap();
        let honest = challenge("https://gate.example");
        assert!(link_payload(&honest, ours, &server).is_ok());
        assert!(link_payload(&honest, other, &server).is_err());
        assert!(link_payload(&challenge("https://bank.example"), ours, &server).is_err());
        let prefixed = Challenge { message: format!("\u{1}\0{}", honest.message), ..honest };
        assert!(link_payload(&prefixed, ours, &"http://localhost".parse().unwrap()).is_err());
    }
}
