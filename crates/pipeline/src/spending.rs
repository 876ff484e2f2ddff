//! What an account has spent: a page of lines, and the totals of all pages. No node is asked.

use lockgate_core::{
    Address, Asset, Caller, Chain, Code, Error, Result, Timestamp,
    challenge::rfc3339,
    limits,
    names::{Names, looks_like_address},
    period::Period,
    spending::{Booked, Spending, Summariser, Summary, Tally},
};
use lockgate_store::{BookingFilter, Gaps};

use crate::{Pipeline, READ_SCOPES};

const BOOKINGS_A_READ: usize = 512;
const USUAL_SUMMARY_SECONDS: u64 = 30 * 24 * 60 * 60;

#[derive(Debug, Clone, Default)]
pub struct SpendingQuery {
    pub period: Period,
    pub wallet: Option<Address>,
    /// An asset's address, `native`, or a listed name.
    pub token: Option<String>,
    pub is_newest_first: bool,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// Of lines.
    pub limit: Option<u64>,
}

/// The assets that a query is about.
enum Wanted {
    All,
    OnAnyChain(Asset),
    Named(Vec<(Chain, Asset)>),
}

/// The first line of a page: a booking's position, and the line's place in it.
struct Cursor<'a>(&'a str, usize);

impl Pipeline {
    pub async fn spending(&self, caller: &Caller, query: &SpendingQuery) -> Result<Spending> {
        let is_first_page = query.cursor.is_none();
        self.read_spending(caller, query, is_first_page).await
    }

    /// The same without totals, so that no period is too long for it.
    pub async fn spending_lines(&self, caller: &Caller, query: &SpendingQuery) -> Result<Spending> {
        self.read_spending(caller, query, false).await
    }

    /// Its days are counted from the period's start, which is by default 30 days before now.
    pub async fn spending_summary(
        &self,
        caller: &Caller,
        mut period: Period,
        wallet: Option<Address>,
    ) -> Result<Summary> {
        caller.require_any(&READ_SCOPES)?;
        let from =
            *period.from.get_or_insert(period.until.unwrap_or(self.now()) - USUAL_SUMMARY_SECONDS);
        let warnings = warnings(self.store.booking_gaps(caller, wallet).await?, period, self.now());
        let (query, mut sums) =
            (SpendingQuery { period, wallet, ..SpendingQuery::default() }, Summariser::from(from));
        let add = |booked| {
            sums.add(booked);
            true
        };
        self.each_booking(caller, &query, None, add).await?;
        Ok(sums.summary(&self.asset_names().await?, warnings))
    }

    async fn read_spending(
        &self,
        caller: &Caller,
        query: &SpendingQuery,
        with_totals: bool,
    ) -> Result<Spending> {
        caller.require_any(&READ_SCOPES)?;
        let (limit, cursor) =
            (query.limit()?, query.cursor.as_deref().map(Cursor::read).transpose()?);
        let names = Names { contacts: self.contacts(caller).await?, ..self.asset_names().await? };
        let wanted = Wanted::read(query.token.as_deref(), &names)?;
        // Before the lines, so that an Action which ends meanwhile is in one of the two.
        let warnings = match cursor {
            None => {
                let gaps = self.store.booking_gaps(caller, query.wallet).await?;
                warnings(gaps, query.period, self.now())
            }
            Some(_) => vec![],
        };
        let (mut lines, mut next_cursor, mut tally) = (vec![], None, Tally::default());
        self.each_booking(caller, query, cursor.as_ref().map(|cursor| cursor.0), |mut booked| {
            let chain = booked.booking.chain;
            booked.booking.keep_only(|asset| wanted.has(chain, asset));
            tally.add(&booked.booking);
            let shown = cursor.as_ref().filter(|cursor| cursor.0 == booked.position);
            for (place, item) in
                booked.booking.items.iter().enumerate().skip(shown.map_or(0, |at| at.1))
            {
                if lines.len() < limit {
                    lines.push(booked.line(item, &names));
                } else if next_cursor.is_none() {
                    next_cursor = Some(format!("{}.{place}", booked.position));
                }
            }
            with_totals || next_cursor.is_none()
        })
        .await?;
        let uncounted_lines = with_totals.then_some(tally.uncounted_lines);
        let mut totals = tally.totals(&names);
        totals.retain(|total| wanted.has(total.chain, total.asset));
        let totals = with_totals.then_some(totals);
        Ok(Spending { lines, totals, uncounted_lines, warnings, next_cursor })
    }

    /// Gives `take` each booking from `start` on, for as long as it asks for more.
    async fn each_booking(
        &self,
        caller: &Caller,
        &SpendingQuery { period, wallet, is_newest_first, .. }: &SpendingQuery,
        start: Option<&str>,
        mut take: impl FnMut(Booked) -> bool,
    ) -> Result<()> {
        let filter = BookingFilter { period, wallet, is_newest_first };
        let mut start = start.map(str::to_owned);
        for _ in 0..limits::SPENDING_TRANSACTIONS.div_ceil(BOOKINGS_A_READ) {
            let read = self.store.bookings(caller, filter, start.as_deref(), BOOKINGS_A_READ + 1);
            let mut bookings = read.await?.into_iter();
            let wants_more = bookings.by_ref().take(BOOKINGS_A_READ).all(&mut take);
            start = bookings.next().filter(|_| wants_more).map(|next| next.position);
            if start.is_none() {
                return Ok(());
            }
        }
        let most = limits::SPENDING_TRANSACTIONS;
        let cause = format!("the period has over {most} transactions; ask for a shorter one");
        Err(Code::TooLarge.at("from", cause))
    }
}

impl SpendingQuery {
    fn limit(&self) -> Result<usize> {
        let most = limits::SPENDING_LINES;
        let limit = self.limit.map_or(Ok(most), usize::try_from).ok();
        let limit = limit.filter(|limit| (1..=most).contains(limit));
        limit.ok_or_else(|| Error::invalid("limit", format!("must be 1 to {most}")))
    }
}

impl Wanted {
    fn read(token: Option<&str>, names: &Names) -> Result<Self> {
        let wanted = match token.map(str::trim) {
            None => Ok(Self::All),
            Some(typed) if typed.eq_ignore_ascii_case("native") => {
                Ok(Self::OnAnyChain(Asset::Native))
            }
            Some(typed) if looks_like_address(typed) => typed.parse().map(Self::OnAnyChain),
            Some(typed) => names.assets_named(typed).map(Self::Named),
        };
        wanted.map_err(|cause| Error::invalid("token", cause))
    }

    fn has(&self, chain: Chain, asset: Asset) -> bool {
        match self {
            Self::All => true,
            Self::OnAnyChain(wanted) => asset == *wanted,
            Self::Named(wanted) => wanted.contains(&(chain, asset)),
        }
    }
}

impl<'a> Cursor<'a> {
    fn read(text: &'a str) -> Result<Self> {
        let read = || {
            let (position, place) = text.rsplit_once('.')?;
            position.split_once(".act_")?.0.parse::<u64>().ok()?;
            let is_plain = position.bytes().all(|byte| byte.is_ascii_graphic());
            Some(Self(position, place.parse().ok()?)).filter(|_| is_plain)
        };
        let cause = "must be the nextCursor of an earlier page";
        read().ok_or_else(|| Code::InvalidCursor.at("cursor", cause))
    }
}

fn warnings(gaps: Gaps, period: Period, now: Timestamp) -> Vec<String> {
    let Gaps { pruned_until, restored_at, damaged, under_way } = gaps;
    // An Action may be held for a day, and may then wait for another.
    let longest = limits::HELD_SECONDS + limits::MAX_ACTION_SECONDS;
    let pruned = pruned_until.filter(|time| period.from <= Some(*time + longest)).map(|time| {
        let time = rfc3339(time);
        format!("An earlier release removed Actions that were committed up to {time}. They have no lines.")
    });
    let restored = restored_at.filter(|time| period.from <= Some(*time)).map(|time| {
        let time = rfc3339(time);
        format!("The database was restored at {time}. What was paid between its backup and then has no lines.")
    });
    let damaged = (damaged > 0)
        .then(|| format!("Stored Actions that are damaged, and have no lines: {damaged}."));
    let under_way = (under_way > 0 && period.until.is_none_or(|until| until > now)).then(|| {
        format!("Actions that are under way, and get their lines as they end: {under_way}.")
    });
    [pruned, restored, damaged, under_way].into_iter().flatten().collect()
}
