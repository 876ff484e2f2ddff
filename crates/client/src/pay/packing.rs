//! Simulates every row that is due, in the transactions that will pay them: one for each row on EVM, and few on Solana.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use lockgate_core::{Code, Family, build::Plan};

use super::{
    AT_ONCE, Payer,
    batch::{Batch, Built},
    faults::Faults,
    payout::Payout,
};
use crate::{
    failure::{Exit, Failure, Result},
    output::Progress,
};

/// The server says how many of them fit.
const OFFERED: usize = 24;

#[derive(Default)]
pub struct Packed {
    /// In the order in which they are to be committed.
    pub batches: Vec<Batch>,
    /// One for each chain, to check a key and its nodes against.
    pub samples: Vec<Plan>,
    pub faults: Faults,
    /// Rows whose reference is in use, though no Action showed that.
    pub taken: Faults,
}

impl Packed {
    fn add(&mut self, Built { build, batch, .. }: Built) {
        if self.batches.iter().all(|earlier| earlier.chain != batch.chain) {
            self.samples.push(build.plan);
        }
        self.batches.push(batch);
    }

    /// Passes on a failure that is not the row's own.
    fn blame(&mut self, payout: &Payout, failure: Failure) -> Result<()> {
        let message = failure.message.strip_prefix("transfers[0].").unwrap_or(&failure.message);
        match failure.api_code() {
            Some(Code::DuplicateReference) => self.taken.add(payout.row.line, message),
            _ if is_of_a_row(&failure) => self.faults.add(payout.row.line, message),
            _ => return Err(failure),
        }
        Ok(())
    }
}

fn is_of_a_row(failure: &Failure) -> bool {
    matches!(failure.exit, Exit::Input | Exit::NotPassed)
        || failure.api_code() == Some(Code::DuplicateReference)
}

impl Payer<'_> {
    pub async fn pack(&self, payouts: &[Payout], progress: &mut Progress) -> Result<Packed> {
        let mut due = Vec::from_iter((0..payouts.len()).filter(|place| payouts[*place].is_due()));
        due.sort_by_key(|place| payouts[*place].number);
        let (mut packed, count) = (Packed::default(), due.len());
        if self.wallet.family() == Family::Evm {
            let mut built = self.each_alone(payouts, &due).enumerate();
            while let Some((done, (member, built))) = built.next().await {
                progress.count("Simulating", done, count);
                match built {
                    Ok(built) => packed.add(built),
                    Err(failure) => packed.blame(&payouts[member], failure)?,
                }
            }
            return Ok(packed);
        }
        while !due.is_empty() {
            progress.count("Simulating", count - due.len(), count);
            let settled = self.pack_first(payouts, neighbours(payouts, &due), &mut packed).await?;
            due.retain(|place| !settled.contains(place));
        }
        Ok(packed)
    }

    fn each_alone(
        &self,
        payouts: &[Payout],
        members: &[usize],
    ) -> impl futures::Stream<Item = (usize, Result<Built>)> + Unpin {
        let alone = members
            .iter()
            .map(move |member| async move { (*member, self.build(payouts, &[*member]).await) });
        Box::pin(stream::iter(alone).buffered(AT_ONCE))
    }

    /// Packs as many of `members` as fit, or finds those at fault. Returns the ones that it has dealt with.
    async fn pack_first(
        &self,
        payouts: &[Payout],
        mut members: Vec<usize>,
        packed: &mut Packed,
    ) -> Result<Vec<usize>> {
        let failure = loop {
            let failure = match self.build(payouts, &members).await {
                Ok(built) => {
                    packed.add(built);
                    return Ok(members);
                }
                Err(failure) => failure,
            };
            let fit = failure
                .details
                .as_ref()
                .and_then(|details| details["fit"].as_u64()?.try_into().ok());
            match fit.filter(|fit| (1..members.len()).contains(fit)) {
                Some(fit) => members.truncate(fit),
                None if is_of_a_row(&failure) => break failure,
                None => return Err(failure),
            }
        };
        let mut blamed = vec![];
        for (member, built) in self.each_alone(payouts, &members).collect::<Vec<_>>().await {
            if let Err(own) = built {
                packed.blame(&payouts[member], own)?;
                blamed.push(member);
            }
        }
        match blamed.is_empty() {
            true => Err(failure.advising(format!(
                "That is of the rows from line {} on, which pass one by one. Nothing was sent",
                payouts[members[0]].row.line
            ))),
            false => Ok(blamed),
        }
    }
}

/// The first rows that may share a transaction: on one chain, and each the next of its payee.
fn neighbours(payouts: &[Payout], due: &[usize]) -> Vec<usize> {
    let (chain, mut payees) = (payouts[due[0]].row.payment.chain, BTreeSet::new());
    let fits = |place: &usize| {
        let payment = &payouts[*place].row.payment;
        payees.insert(payment.to) && payment.chain == chain
    };
    due.iter().copied().filter(fits).take(OFFERED).collect()
}
