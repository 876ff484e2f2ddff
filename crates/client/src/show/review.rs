//! A review: first what could hurt, then what leaves and arrives, and last what can be looked up.

use lockgate_core::{
    Address, Asset, Chain, Clock, Timestamp,
    evidence::{
        ApprovalKind, DebtKind, Direction, FeeKind, Finding, FindingCode, GuardStatus, Severity,
    },
    limits,
    names::Names,
    price::PriceSource,
    review::{AssetAmount, Movement, Part, Review, ReviewDebt, ReviewRight, ReviewStatus},
    text::{inert, quoted},
};

use super::{Sheet, Tone, steps};
use crate::span;

/// A long claim or list of arguments must not push the evidence off the screen.
pub const EXCERPT_CHARS: usize = 280;

pub fn review(review: &Review) -> Sheet {
    let has_passed = review.status == ReviewStatus::Passed;
    let mut sheet = Sheet::saying(if has_passed { Tone::Strong } else { Tone::Bad }, &review.title);
    sheet.gap();
    if let Some(failure) = &review.failure {
        sheet.row("FAILS", Tone::Bad, failure);
    }
    let is_new = |finding: &&Finding| Some(&finding.message) != review.failure.as_ref();
    for one in review.critical.iter().chain(&review.findings).filter(is_new) {
        finding(&mut sheet, one);
    }
    if let Some(part) = &review.part {
        place(&mut sheet, part);
    }
    sheet.gap();
    // What the steps before a failure did will never happen.
    if has_passed {
        effects(&mut sheet, review);
    }
    let chains: Vec<_> =
        review.chains.iter().map(|chain| Chain::from(*chain).to_string()).collect();
    sheet.row("Wallet", Tone::Plain, format!("{} on {}", review.wallet, chains.join(", ")));
    if !review.references.is_empty() {
        let all = Vec::from_iter(review.references.iter().map(|one| quoted(one.as_str())));
        sheet.row("Named", Tone::Plain, inert(&all.join(", "), EXCERPT_CHARS));
    }
    if review.outcome.as_ref().is_none_or(|outcome| outcome.state.is_open()) {
        let label = if review.expires_at > Clock::system().now() { "Expires" } else { "Expired" };
        sheet.row(label, Tone::Plain, span::relative(review.expires_at));
    }
    sheet.gap();
    steps::add(&mut sheet, review);
    sheet.gap();
    provenance(&mut sheet, review);
    sheet
}

pub fn finding(sheet: &mut Sheet, finding: &Finding) {
    let (label, tone) = match finding.severity {
        Severity::Critical => ("CRITICAL", Tone::Bad),
        Severity::Warning => ("Warning", Tone::Warn),
        Severity::Info => ("Note", Tone::Plain),
    };
    sheet.row(label, tone, format!("{} [{}]", finding.message, finding.code));
}

fn place(sheet: &mut Sheet, part: &Part) {
    let Part { number, of, shows_whole_build, critical_elsewhere } = part;
    let shown = match shows_whole_build {
        true => "Approving it approves them all, so all are shown.",
        false => "Only its own steps are shown.",
    };
    sheet.row("Part", Tone::Warn, format!("This is Action {number} of {of} in its Build. {shown}"));
    if *critical_elsewhere > 0 {
        sheet.more(Tone::Bad, format!("Critical findings in the others: {critical_elsewhere}"));
    }
}

/// An address, with its name if the address book has one.
pub fn party(names: &Names, address: Address) -> String {
    names
        .of_address(address)
        .map_or_else(|| address.to_string(), |name| format!("{address} ({name})"))
}

/// A token's address, with its name if the server lists it.
pub fn token(names: &Names, chain: Chain, token: Address) -> String {
    let listed =
        names.of_asset(chain, Asset::Token(token)).map(|name| format!(" (listed as {name})"));
    format!("token {token}{}", listed.unwrap_or_default())
}

pub fn signed(movement: &Movement) -> String {
    let sign = if movement.direction == Direction::Out { '-' } else { '+' };
    format!("{sign}{}", movement.amount.text)
}

/// Such as ` ($12.50)`, where that is known.
fn worth(amount: &AssetAmount) -> String {
    amount.usd.map(|usd| format!(" ({})", usd.shown())).unwrap_or_default()
}

fn prices(sheet: &mut Sheet, review: &Review) {
    for trade in &review.trades {
        let Some(value) = trade.value.filter(|value| !value.gets.0.is_zero()) else { continue };
        sheet.row(
            "Trade",
            Tone::Plain,
            format!("in {} the wallet {}", trade.place(), value.shown()),
        );
        sheet.more(
            Tone::Plain,
            format!("at worst it loses {}", limits::percent(value.worst_loss_bps)),
        );
    }
    for price in &review.prices.0 {
        let name = review
            .names
            .of_asset(price.chain, price.asset)
            .map_or_else(|| price.called(), str::to_owned);
        let source = match price.source {
            PriceSource::Chainlink => "from Chainlink",
            PriceSource::Pyth => "from Pyth",
            PriceSource::Fixed => "as the operator set it",
        };
        let updated = price
            .updated_at
            .map(|time| format!(", updated {}", span::relative(time)))
            .unwrap_or_default();
        match price.usd {
            Some(usd) => {
                sheet.row("Price", Tone::Plain, format!("1 {name} is ${usd}, {source}{updated}"))
            }
            None => sheet.row("Price", Tone::Warn, format!("that of {name} is unknown")),
        }
    }
}

fn effects(sheet: &mut Sheet, review: &Review) {
    let party = |address| party(&review.names, address);
    for payee in &review.payees {
        sheet.row(
            "Pays",
            Tone::Strong,
            format!("{}{} to {}", payee.amount.text, worth(&payee.amount), party(payee.account)),
        );
        identify(sheet, review, &payee.amount);
    }
    for debt in &review.debts {
        sheet.row(
            "Debt",
            if debt.kind == DebtKind::Borrow { Tone::Warn } else { Tone::Good },
            owed(debt),
        );
        debt.worst
            .iter()
            .for_each(|worst| sheet.more(Tone::Warn, format!("at worst {}", worst.text)));
        sheet.more(Tone::Plain, format!("at {}", debt.market));
        identify(sheet, review, &debt.amount);
    }
    if review.assets_out.is_empty() {
        let nothing = if may_lose_unseen(review) { "nothing that was measured" } else { "nothing" };
        sheet.row("Out", Tone::Plain, nothing);
    }
    for movement in review.assets_out.iter().chain(&review.assets_in) {
        let (label, tone, side) = match movement.direction {
            Direction::Out => ("Out", Tone::Strong, "to"),
            Direction::In => ("In", Tone::Good, "from"),
        };
        sheet.row(label, tone, signed(movement) + &worth(&movement.amount));
        if let Some(worst) = &movement.worst {
            sheet.more(Tone::Warn, format!("at worst {}", worst.text));
        }
        for counterparty in &movement.counterparties {
            sheet.more(Tone::Plain, format!("{side} {}", party(*counterparty)));
        }
        if let Some(rent) = &movement.rent {
            sheet.more(Tone::Plain, format!("of which {} is rent for new accounts", rent.text));
        }
        identify(sheet, review, &movement.amount);
    }
    for position in review.positions.iter().filter(|position| position.size.is_some()) {
        sheet.row("Position", Tone::Plain, &position.description);
    }
    for right in &review.unmeasured_rights {
        sheet.row(
            "Allows",
            Tone::Bad,
            format!("{} something that could not be measured", party(right.spender)),
        );
        sheet.more(Tone::Plain, format!("at {}", right.contract));
    }
    for right in &review.rights {
        sheet.row(
            "Allows",
            Tone::Warn,
            format!("{} may take {}", party(right.spender), right.text),
        );
        terms(sheet, right);
        identify(sheet, review, &right.allowed);
    }
    for right in &review.rights_reduced {
        let stands = if right.left.amount.is_zero() { "may then take" } else { "may still take" };
        let label = if right.unlimited { "Uses" } else { "Reduces" };
        sheet.row(label, Tone::Plain, format!("{} {stands} {}", party(right.spender), right.text));
        identify(sheet, review, &right.left);
    }
    for change in &review.control_changes {
        sheet.row("Control", Tone::Bad, format!("the {} of {}", change.what, change.account));
        sheet.more(Tone::Plain, format!("from {}", change.before));
        sheet.more(Tone::Plain, format!("to {}", change.after));
    }
    for fee in &review.fees {
        let kind = match fee.kind {
            FeeKind::Network => "",
            FeeKind::L1Data => " for L1 data",
            FeeKind::Operator => " for the operator",
            FeeKind::Priority => " for priority",
            FeeKind::Bundler => " more, for the bundler",
        };
        sheet.row(
            "Fee",
            Tone::Plain,
            format!("about {}{}{kind}", fee.amount.text, worth(&fee.amount)),
        );
        if fee.payer != review.wallet {
            sheet.more(Tone::Plain, format!("paid by {}", fee.payer));
        }
        identify(sheet, review, &fee.amount);
    }
    if let Some(rent) = &review.rent {
        sheet.row("Rent", Tone::Plain, format!("{} for new accounts", rent.text));
    }
    prices(sheet, review);
    let share = limits::percent(review.tolerance_bps);
    sheet.row(
        "Drift",
        Tone::Plain,
        format!("tolerance {share}: still signed if amounts are that much worse"),
    );
    if let Some(execution) = &review.execution {
        sheet.row("Chain", Tone::Plain, &execution.line);
        if execution.is_on_offer {
            sheet.more(
                Tone::Plain,
                "this command line sends no batch, so what it signs is not enforced",
            );
        }
    }
}

/// A message's signature can move what no simulation shows, and so can a step that was not measured whole.
fn may_lose_unseen(review: &Review) -> bool {
    let is_unmeasured = |finding: &Finding| finding.code == FindingCode::UnmeasuredPosition;
    !review.messages.is_empty()
        || !review.critical.is_empty()
        || review.findings.iter().any(is_unmeasured)
}

pub fn owed(debt: &ReviewDebt) -> String {
    let verb = if debt.kind == DebtKind::Borrow { "borrows" } else { "repays" };
    format!("{verb} {}, and then owes {}", debt.amount.text, debt.owed.text)
}

/// Any token can call itself anything, so its address always goes with it.
fn identify(sheet: &mut Sheet, review: &Review, amount: &AssetAmount) {
    if let (Asset::Token(address), Some(_)) = (amount.asset, &amount.symbol) {
        sheet.more(Tone::Dim, token(&review.names, amount.chain, address));
    }
    if review.chains.len() > 1 {
        sheet.more(Tone::Dim, format!("on {}", amount.chain));
    }
}

fn terms(sheet: &mut Sheet, right: &ReviewRight) {
    if right.left.amount.is_zero() {
        sheet.more(Tone::Plain, "none of it is left after the last step");
    } else if right.kind == ApprovalKind::Allowance
        && !right.unlimited
        && right.left != right.allowed
    {
        sheet.more(Tone::Plain, format!("{} is left after the last step", right.left.text));
    }
    if let Some(deadline) = right.deadline {
        let deadline = Timestamp(deadline.0.saturating_to());
        let is_far = deadline > Clock::system().now() + lockgate_core::limits::GRANT_SECONDS;
        let when = if is_far { "never".to_owned() } else { span::relative(deadline) };
        sheet.more(Tone::Plain, format!("deadline: {when}"));
    }
    if let Some(via) = right.via {
        sheet.more(Tone::Dim, format!("through {via}"));
    }
}

fn provenance(sheet: &mut Sheet, review: &Review) {
    for guard in &review.guards {
        let (tone, status) = match guard.status {
            GuardStatus::Passed => (Tone::Plain, "passed"),
            GuardStatus::Warning => (Tone::Warn, "warns"),
            GuardStatus::Failed => (Tone::Bad, "failed"),
        };
        let message = guard.message.as_ref().map(|message| format!(": {message}"));
        sheet.row("Guard", tone, format!("{} {status}{}", guard.name, message.unwrap_or_default()));
    }
    let origin = &review.origin;
    let operations: Vec<_> = origin.operations.iter().map(|call| call.operation.as_str()).collect();
    let mut source = match operations.is_empty() {
        true => format!("explicit actions, under the App {}", origin.app),
        false => format!("{}, of the App {}", operations.join(", "), origin.app),
    };
    if !origin.skills.is_empty() {
        source += &format!(", with {}", origin.skills.join(", "));
    }
    sheet.row("Origin", Tone::Plain, inert(&source, EXCERPT_CHARS));
    sheet.whole("Digest", Tone::Dim, &review.digest);
    if !review.claims.is_empty() {
        let claims: Vec<_> = review.claims.iter().map(|claim| claim.text.as_str()).collect();
        sheet.row("Claim", Tone::Dim, "in the caller's own words, which nothing has checked:");
        sheet.quote(inert(&claims.join("; "), EXCERPT_CHARS));
    }
}
