//! `lockgate pay`: a list of payments, each paid once however often the command is run.
//!
//! ```text
//! read ─▶ ask what is paid ─▶ simulate the rest ─▶ one review ─▶ for each transaction: build, check, commit ─▶ result
//! ```
//!
//! The server lets one payment have a reference. That alone keeps a row from being paid twice.

mod amounts;
mod batch;
mod faults;
pub mod list;
mod packing;
mod payout;
mod references;
mod results;
mod review;
mod rows;
mod send;
mod strays;

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, rc::Rc, time::Duration};

use lockgate_core::{
    ActionId, Address, Asset, Chain, ChainName, Code, Family, action::ActionState, build::Build,
    names::Names, policy::Mode, text::quoted,
};

use self::{
    amounts::DecimalMark,
    faults::Faults,
    list::{List, Payee},
    packing::Packed,
    payout::{Payout, Status},
    references::ListName,
    results::ResultFile,
    review::{ListReview, Totals},
    rows::{Resolver, Row},
    send::{Resumed, Sender},
};
use crate::{
    Client,
    api::{Api, Wallet},
    committed::{Committed, Trust},
    consent::{Consent, Question},
    failure::{Exit, Failure, Result},
    follow::Patience,
    funds::Funds,
    input,
    output::{Output, Progress},
    request::named,
    sign::{Holder, SigningArgs},
    state::StateDir,
    unfinished::Unfinished,
};

/// Reads and simulations that are under way at a time.
const AT_ONCE: usize = 4;
/// Transactions that the server may have on their way to a block.
const HOSTED_WINDOW: usize = 16;

#[derive(clap::Args)]
pub struct PayArgs {
    /// A CSV file, or `-`, with the columns to and amount, and perhaps asset, reference, memo and chain
    file: PathBuf,
    /// The list's name, such as payroll-2027-03, for rows with no reference; under a new name they are paid again
    #[arg(long)]
    name: Option<ListName>,
    /// The asset of rows that name none [default: native, if there is no such column]
    #[arg(long)]
    asset: Option<String>,
    /// The chain id or cluster, where the server has several
    #[arg(long, value_parser = named::<ChainName>)]
    chain: Option<ChainName>,
    /// The wallet to pay from, where the token sees several
    #[arg(long, value_name = "ADDRESS")]
    wallet: Option<Address>,
    /// The amounts' decimal mark, where the file does not settle it
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// Pay rows that may be edited copies of paid ones. A row whose reference is paid is still not paid again
    #[arg(long)]
    again: bool,
    /// Where to write what became of each row [default: FILE with the ending .result.csv]
    #[arg(long, value_name = "FILE")]
    result: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    signing: SigningArgs,
}

/// What makes and checks the Builds of one wallet.
pub struct Payer<'a> {
    api: Api,
    trust: &'a Trust,
    wallet: Address,
    names: Names,
    /// Those that were read, of earlier Actions that pay several rows.
    shared_builds: RefCell<BTreeMap<ActionId, Rc<Build>>>,
}

pub async fn run(args: PayArgs, Client { api, output }: &Client) -> Result<()> {
    let (api, output) =
        (api.waiting_out_limits(Duration::from_secs(args.patience.timeout.0)), *output);
    let mut list = args.read(output)?;
    let results = ResultFile::beside(&args.file, args.result.clone())?;
    let _running =
        args.name.as_ref().map(|name| name.lock(&api, &args.signing.state)).transpose()?;
    let _writing = results.lock(&args.signing.state)?;
    let names = api.names().await?;
    for (line, _) in
        list.above.iter().filter(|(_, to)| names.contacts.iter().any(|one| one.name.is(to)))
    {
        list.faults.add(*line, "it is a payment above the header; move it below");
    }
    let family = args.family(&list, &names);
    let (wallet, mode, mut holder) = args.signer(&api, family).await?;
    let payer = Payer { api, trust: &args.trust, wallet, names, shared_builds: RefCell::default() };

    let (api, chain, asset) = (&payer.api, args.chain, args.asset.as_deref());
    let mut resolver =
        Resolver { api, names: &payer.names, wallet, chain, asset, funds: BTreeMap::new() };
    let rows = resolver.rows(list.entries, &mut list.faults).await?;
    let funds =
        resolver.funds.into_iter().filter_map(|(key, funds)| Some((key, funds.ok()?))).collect();
    let (mut payouts, Packed { batches, samples, .. }) =
        payer.rehearse(args.name.as_ref(), &rows, &funds, list.faults, output).await?;
    let mut conflicts = Faults::default();
    let warnings =
        payer.compare_with_recent(args.name.as_ref(), &payouts, args.again, &mut conflicts).await?;
    conflicts.require_none(output, Exit::Refused, "conflicting_rows")?;
    let mut resumed = vec![];
    if let Some(holder) = &mut holder {
        resumed = payer.left_open(&payouts).await?;
        for plan in samples.iter().chain(resumed.iter().map(|one| &one.committed.build.plan)) {
            holder.prepare(plan, plan.all_steps()).await?;
        }
    }

    // What is signed already needs no consent, and the balance may show it.
    let unsigned = resumed.iter().filter(|one| one.committed.action.state == ActionState::Pending);
    let reviewed = Vec::from_iter(unsigned.map(|one| &one.batch).chain(&batches));
    if !reviewed.is_empty() {
        let members = reviewed.iter().flat_map(|batch| &batch.members);
        let totals = Totals::new(&funds, members.map(|member| &payouts[*member].row), &reviewed);
        let review = ListReview {
            wallet,
            payouts: &payouts,
            batches: reviewed,
            totals,
            names: &payer.names,
            warnings,
            ignored_columns: &list.ignored,
        };
        let verb = if holder.is_some() { "Commit and sign them all" } else { "Commit them all" };
        let question = Question {
            sheet: review.sheet(),
            title: &review.title(),
            critical: &review.critical(),
            verb,
        };
        args.consent.ask(output, question, review.totals.require_covered())?;
    }

    results.begin(&payouts)?;
    let window = if mode == Mode::Auto { HOSTED_WINDOW } else { 1 };
    let (patience, progress) = (&args.patience, Progress::new(output));
    let sent = Sender { payer: &payer, payouts: &mut payouts, holder, patience, window, progress }
        .send(resumed, &batches)
        .await;
    let told = results.write(&payouts).and(results.print(output, &payouts));
    sent.map_err(|failure| {
        failure.advising("Run the same command to go on: it pays no row twice")
    })?;
    told.and(results::require_paid(&payouts, args.patience.no_wait))
}

fn lock(state: &StateDir, subject: &serde_json::Value) -> Result<Unfinished> {
    let is_taken =
        || Exit::Refused.because("already_running", "another run is paying this list now");
    Unfinished::of(state, subject)?.ok_or_else(is_taken)
}

impl PayArgs {
    fn read(&self, output: Output) -> Result<List> {
        let refuse = |cause: String| input::refusal(&self.file, cause);
        let mut list =
            list::read(&input::bytes(&self.file, list::BYTES)?, self.decimal).map_err(refuse)?;
        if list.entries.is_empty() {
            list.faults.require_none(output, Exit::Input, "bad_rows")?;
        }
        for (column, heading) in &list.doubtful {
            let otherwise = match *column {
                "asset" if self.asset.is_some() => continue,
                "chain" if self.chain.is_some() => continue,
                "asset" | "chain" => format!("give --{column}"),
                _ => "give it another heading".to_owned(),
            };
            let heading = quoted(heading);
            return Err(refuse(format!(
                "has a column {heading} that is not read; call it {column} if it is that, or else {otherwise}"
            )));
        }
        if self.name.is_none() {
            let unnamed =
                Vec::from_iter(list.entries.extract_if(.., |one| one.reference.is_none()));
            // The file's own name would not do: a copy has another, and would be paid again.
            if list.entries.is_empty() {
                let cause = "has no references; name the list, as in --name payroll-2027-03, and keep that name whenever you run it again";
                return Err(refuse(cause.to_owned()));
            }
            for entry in unnamed {
                let cause = "reference: is empty; fill it, remove the row if it is no payment, or give --name";
                list.faults.add(entry.line, cause);
            }
        }
        Ok(list)
    }

    /// By the options, or else by the first row that tells.
    fn family(&self, list: &List, names: &Names) -> Option<Family> {
        let of_chain = |chain: ChainName| Chain::from(chain).family();
        let by_rows = list.entries.iter().find_map(|entry| match &entry.to {
            Payee::Address(address) => Some(address.family()),
            Payee::Name(name) => {
                Some(names.contacts.iter().find(|one| one.name.is(name))?.address.family())
            }
        });
        self.wallet.map(Address::family).or(self.chain.map(of_chain)).or(by_rows)
    }

    /// The wallet that pays, and its key unless another signs for it.
    async fn signer(
        &self,
        api: &Api,
        family: Option<Family>,
    ) -> Result<(Address, Mode, Option<Holder>)> {
        let mut wallets = api.wallets().await?;
        wallets.retain(|one| family.is_none_or(|family| one.family == family));
        let only = <&[Wallet; 1]>::try_from(&wallets[..]).ok().map(|[only]| only);
        let holder =
            family.or(only.map(|only| only.family)).map(|family| self.signing.holder(family));
        let holder = holder.transpose()?.flatten();
        let wallet =
            self.wallet.or(holder.as_ref().map(Holder::wallet)).or(only.map(|only| only.address));
        let wallet = wallet.ok_or_else(|| {
            Failure::input(format!(
                "this token sees {} wallets that could pay the list; give --wallet",
                wallets.len()
            ))
        })?;
        match (api.mode(wallet).await?, holder) {
            (Mode::Denied, _) => {
                Err(Code::PolicyDenied.because(format!("{wallet} is locked")).into())
            }
            (Mode::Manual, None) => Err(Failure::input(format!(
                "{wallet} is manual; give its key with --keystore or --keypair"
            ))),
            (mode, holder) => Ok((wallet, mode, holder.filter(|_| mode != Mode::Auto))),
        }
    }
}

impl Payer<'_> {
    /// Finds out which rows are due, and simulates those. It fails with every fault that the list has.
    async fn rehearse(
        &self,
        name: Option<&ListName>,
        rows: &[Row],
        funds: &BTreeMap<(Chain, Asset), Funds>,
        mut faults: Faults,
        output: Output,
    ) -> Result<(Vec<Payout>, Packed)> {
        let mut progress = Progress::new(output);
        // A run that was killed may have left a commit under way, which takes a reference between our two looks.
        let mut may_look_again = true;
        loop {
            progress.wait("Asking which rows are paid");
            let mut conflicts = Faults::default();
            let payouts = references::assign(self, name, rows, &mut conflicts).await?;
            let due = payouts.iter().filter(|payout| payout.is_due()).map(|payout| &payout.row);
            let covered = Totals::new(funds, due, &[]).require_covered();
            // With too little in the wallet, rows would fail for no fault of their own.
            let mut packed = match covered {
                Ok(()) => self.pack(&payouts, &mut progress).await?,
                Err(_) => Packed::default(),
            };
            if !packed.taken.0.is_empty() && std::mem::take(&mut may_look_again) {
                continue;
            }
            progress.clear();
            faults.0.append(&mut packed.faults.0);
            faults.require_none(output, Exit::Input, "bad_rows")?;
            conflicts.0.append(&mut packed.taken.0);
            conflicts.require_none(output, Exit::Refused, "conflicting_rows")?;
            return covered.map(|()| (payouts, packed));
        }
    }

    /// The wallet's open Actions that pay rows of this list and nothing else, the signed ones first.
    async fn left_open(&self, payouts: &[Payout]) -> Result<Vec<Resumed>> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for (place, payout) in
            payouts.iter().enumerate().filter(|(_, one)| one.status() == Status::Open)
        {
            if let Some(action) = payout.action().filter(|action| action.wallet == self.wallet) {
                members
                    .entry((action.state == ActionState::Pending, &action.id))
                    .or_default()
                    .push(place);
            }
        }
        let mut resumed = vec![];
        for ((_, id), members) in members {
            let committed = Committed::load(&self.api, self.trust, id).await?;
            if !committed.action.state.is_open() {
                continue;
            }
            let batch = self.check(&committed.build, payouts, &members).map_err(|failure| {
                failure.advising(format!(
                    "That is {id}, which is open and has the reference of line {}. Settle it first, with `lockgate actions sign` or `reject`",
                    payouts[members[0]].row.line
                ))
            })?;
            resumed.push(Resumed { committed, batch });
        }
        Ok(resumed)
    }
}
