//! The demo on Solana: a token transfer, then one that hides a change of authority.

use anyhow::{Context, Result, ensure};
use lockgate_client::sign::Holder;
use lockgate_core::{
    Address, Amount, Family,
    action::{ActionResult, ActionState, Request},
    build::Build,
    evidence::{FindingCode, Severity},
    svm::Base64,
};
use serde_json::{Value, json};
use solana_address::Address as Key;
use solana_instruction::Instruction;
use solana_keypair::Keypair;
use solana_signer::Signer;

use super::{
    app::{App, Names},
    evidence, is_only,
    solana_wallet::SolanaWallet,
    token::{self, COIN, Token},
};
use crate::dev::SvmSandbox;

const DESCRIPTION: &str = "Send 25 COIN to a friend";
const PAYMENT: u64 = 25 * COIN;

struct Story<'a> {
    app: &'a App,
    wallet: SolanaWallet<'a>,
    token: Token,
    thief: Key,
    names: Names,
}

pub async fn tell(app: &App, sandbox: &SvmSandbox, holder: &mut Holder) -> Result<()> {
    let wallet = SolanaWallet(sandbox);
    let [friend, thief] = [Keypair::new().pubkey(), Keypair::new().pubkey()];
    let token = Token::create(&wallet, friend).await.context("cannot create the demo's token")?;
    say!("\nOn Solana");
    say!("  wallet  {}", wallet.key());
    say!("  friend  {friend}");
    say!("  COIN    {}", token.mint);
    let names = [
        (wallet.key(), "the wallet"),
        (friend, "the friend"),
        (thief, "a stranger"),
        (token.mint, "COIN"),
        (token.wallets_account, "the wallet's COIN account"),
    ];
    let names = Names(names.map(|(key, name)| (address(key), name)).into());
    let story = Story { app, wallet, token, thief, names };
    story.pay(holder).await?;
    story.catch_takeover().await
}

impl Story<'_> {
    async fn pay(&self, holder: &mut Holder) -> Result<()> {
        say!("\n6. Build. An app asks to send 25 COIN, an SPL token, to a friend. Lockgate runs");
        say!("   the instruction and compares the accounts before and after.\n");
        let build = &self.build(&[self.token.pay_friend(PAYMENT)?]).await?;

        say!("\n7. Commit and resolve. The wallet signs the released bytes, sends and reports.\n");
        let action = self.app.commit(build).await?;
        let (held, lamports) = self.balances().await?;
        let (action, outcome) = self.app.complete(build, action, Some(holder)).await?;
        let evidence = evidence(build)?;
        say!("{}", self.names.outcome(build, &action)?);

        // Lockgate's word is not enough: the node itself must agree with the preview.
        let (held_after, lamports_after) = self.balances().await?;
        ensure!(
            is_only(
                &evidence.summary.assets_out,
                address(self.token.mint),
                (held - held_after).into()
            ) && token::read(&self.wallet, self.token.friends_account).await?.amount == PAYMENT,
            "the token balances did not change as simulated"
        );
        let fees = evidence.simulation.fees.iter().map(|fee| fee.amount);
        ensure!(fees.eq([Amount::from(lamports - lamports_after)]), "the fee is not as simulated");
        let units = outcome.legs.iter().map(|leg| leg.gas_used);
        ensure!(
            units.eq(evidence.report.steps.iter().map(|step| step.gas_used)),
            "the compute units are not as simulated"
        );
        Ok(())
    }

    async fn catch_takeover(&self) -> Result<()> {
        say!("\n8. A hidden change of authority. The app again says \"{DESCRIPTION}\",");
        say!("   but adds an instruction that moves no token.\n");
        let build = self
            .build(&[self.token.pay_friend(PAYMENT)?, self.token.hand_account_to(self.thief)?])
            .await?;
        let mut findings = evidence(&build)?.report.findings.iter();
        let finding = findings
            .find(|finding| {
                finding.code == FindingCode::ControlChange && finding.severity == Severity::Critical
            })
            .context("the change of authority was not caught")?;

        // A person may mean to give an account away, so Lockgate warns a manual wallet and lets it decide.
        let action = self.app.commit(&build).await?;
        ensure!(
            matches!(&action.request, Request::ExecuteSvm { simulation, .. } if simulation.warnings.contains(&finding.message)),
            "the wallet's request lacks the warning"
        );
        let action = self
            .app
            .api()
            .answer(&action, ActionResult::Rejected { reason: finding.message.clone() })
            .await?;
        ensure!(action.state == ActionState::Rejected, "the Action is {}", action.state);
        let account = token::read(&self.wallet, self.token.wallets_account).await?;
        ensure!(account.owner == self.wallet.key(), "the wallet lost its account");
        say!(
            "\n   The wallet gets this warning with the request, declines, and keeps its {} COIN.",
            account.amount / COIN
        );
        say!("   Action {} is {}", action.id, action.state);
        Ok(())
    }

    /// Builds one transaction and shows its evidence.
    async fn build(&self, instructions: &[Instruction]) -> Result<Build> {
        let instructions: Vec<_> = instructions.iter().map(staged).collect();
        let transaction = json!({ "instructions": instructions, "description": DESCRIPTION });
        let body = json!({ "kind": "instructions", "instructions": [transaction] });
        let build = self.app.build(Family::Svm, &body).await?;
        let evidence = evidence(&build)?;
        say!("{}", self.names.review(&build));
        ensure!(evidence.failure().is_none(), "the simulation failed");
        Ok(build)
    }

    /// The wallet's COIN and lamports, as the node has them.
    async fn balances(&self) -> Result<(u64, u64)> {
        let account = token::read(&self.wallet, self.token.wallets_account).await?;
        Ok((account.amount, self.wallet.0.lamports().await?))
    }
}

fn staged(instruction: &Instruction) -> Value {
    let accounts = instruction.accounts.iter().map(|account| {
        json!({ "pubkey": address(account.pubkey), "is_signer": account.is_signer, "is_writable": account.is_writable })
    });
    json!({
        "program_id": address(instruction.program_id),
        "accounts": accounts.collect::<Value>(),
        "data_base64": Base64(instruction.data.clone()),
    })
}

fn address(key: Key) -> Address {
    Address::Svm(key.to_bytes())
}
