//! What one session has staged and simulated, under short ids.
//!
//! Ids that commit has taken belong to one Build for good. Asking again reaches that same Build, which
//! executes at most once, so neither a retry nor a crash can pay twice.

use std::collections::{BTreeMap, BTreeSet};

use lockgate_core::{
    Code, Digest, Error, Family, Result, Timestamp, build::Build, limits, reference::Reference,
    stages, text,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Selection,
    draft::Draft,
    ids::{self, Id},
};

/// The simulated and committed batches that are remembered.
const BATCHES: usize = 4;
/// The ids that are remembered as given to commit, once their batch is not.
const TAKEN_IDS: usize = 4096;
/// Steps that belong together are staged within this time of each other.
const SITTING_SECONDS: u64 = 120;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Workspace {
    last_id: Id,
    entries: Vec<Entry>,
    batches: Vec<Batch>,
    taken: BTreeSet<Id>,
    /// The ids that were discarded without the model's asking, until it stages or commits again.
    #[serde(default)]
    dropped: BTreeMap<Family, Vec<Id>>,
}

/// One operation's steps. They go into a Build together and in order, or not at all.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Entry {
    ids: Vec<Id>,
    family: Family,
    selection: Selection,
    draft: Draft,
    expires_at: Timestamp,
    #[serde(default)]
    turn: Option<String>,
    /// More was staged after it had been left for a while, so it may have been given up.
    #[serde(default)]
    is_left_over: bool,
    /// The name that it was last simulated under, and the ids that were given that name together.
    #[serde(default)]
    named: Option<(Reference, Vec<Id>)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Batch {
    pub ids: Vec<Id>,
    pub build: Build,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Simulated,
    /// A route made it, or commit refused it. Only its own ids reach it, and `{}` does not.
    Aside,
    /// Its ids are no longer staged. It may or may not have been committed.
    Taken,
    Committed,
}

/// What simulating some ids comes to.
pub enum Subject {
    Fresh(Selection, Draft),
    Again(Box<Build>),
}

/// Under another name and among other steps, a payment that was refused as paid would go through.
fn regrouped((name, together): &(Reference, Vec<Id>)) -> Error {
    let name = text::quoted(name.as_str());
    let cause = format!(
        "{together:?} were simulated as {name}; leave them out, discard them, or give that same reference"
    );
    Error::invalid("reference", cause)
}

impl Entry {
    fn shown(&self) -> Value {
        let calls = self
            .draft
            .operations
            .iter()
            .map(|call| format!("{} {}", call.operation, call.arguments));
        json!({ "ids": self.ids, "call": text::inert(&Vec::from_iter(calls).join("; "), 200) })
    }
}

impl Workspace {
    pub fn expire(&mut self, now: Timestamp) {
        self.entries.retain(|entry| now < entry.expires_at);
    }

    pub fn clear(&mut self) {
        self.drop_entries(|_| true);
        self.batches.retain(|batch| matches!(batch.stage, Stage::Aside | Stage::Committed));
    }

    /// Drops what was staged for another wallet or chain. It would join its own replacement, and both be paid.
    pub fn keep_only(&mut self, selection: &Selection) {
        self.drop_entries(|Entry { family, selection: then, .. }| {
            (then.wallet(*family), then.chain(*family))
                != (selection.wallet(*family), selection.chain(*family))
        });
    }

    fn drop_entries(&mut self, is_unwanted: impl Fn(&Entry) -> bool) {
        for entry in self.entries.extract_if(.., |entry| is_unwanted(entry)) {
            self.dropped.entry(entry.family).or_default().extend(entry.ids);
        }
    }

    fn new_ids(&mut self, count: usize) -> Vec<Id> {
        let ids: Vec<_> = (self.last_id + 1..).take(count).collect();
        self.last_id += count as Id;
        ids
    }

    pub fn stage(
        &mut self,
        selection: &Selection,
        draft: &Draft,
        turn: Option<&str>,
        now: Timestamp,
    ) -> Result<Vec<Id>> {
        let staged: usize = self.entries.iter().map(|entry| entry.ids.len()).sum();
        if staged + draft.items.len() > limits::ACTIONS {
            let cause =
                format!("at most {} can be staged; commit or discard some", limits::ACTIONS);
            return Err(Code::TooLarge.at("ids", cause));
        }
        let (family, ids) = (draft.family()?, self.new_ids(draft.items.len()));
        let (selection, draft) = (selection.clone(), draft.clone());
        let expires_at = now + limits::STAGED_SECONDS;
        self.dropped.remove(&family);
        for earlier in self.entries.iter_mut().filter(|entry| entry.family == family) {
            earlier.is_left_over |= earlier.turn.as_deref() != turn
                || earlier.expires_at + SITTING_SECONDS < expires_at
                || self.batches.iter().any(|batch| batch.ids.contains(&earlier.ids[0]));
        }
        let (turn, is_left_over) = (turn.map(str::to_owned), false);
        self.entries.push(Entry {
            ids: ids.clone(),
            family,
            selection,
            draft,
            expires_at,
            turn,
            is_left_over,
            named: None,
        });
        Ok(ids)
    }

    /// What else `{}` would take beside these ids, with the calls that staged it.
    pub fn staged_beside(&self, family: Family, ids: &[Id]) -> Vec<Value> {
        let others = self.entries.iter().filter(|entry| entry.family == family && entry.ids != ids);
        others.map(Entry::shown).collect()
    }

    /// What `{}` would take that its caller may have forgotten.
    pub fn left_over(&self, family: Family) -> Vec<Value> {
        let staged = self.entries.iter().filter(|entry| entry.family == family);
        let is_alone = staged.clone().count() == 1;
        staged.filter(|entry| entry.is_left_over && !is_alone).map(Entry::shown).collect()
    }

    /// Gives ids to a Build that was made elsewhere, once.
    pub fn adopt(&mut self, build: &Build) -> Vec<Id> {
        if let Some(known) = self.batches.iter().find(|batch| batch.build.digest == build.digest) {
            return known.ids.clone();
        }
        let ids = self.new_ids(build.plan.steps().len());
        self.remember(Batch { ids: ids.clone(), build: build.clone(), stage: Stage::Aside });
        ids
    }

    fn remember(&mut self, batch: Batch) {
        self.batches.retain(|other| !other.ids.iter().any(|id| batch.ids.contains(id)));
        if self.batches.len() == BATCHES {
            let cheapest = self.batches.iter().position(|other| other.stage == Stage::Simulated);
            self.batches.remove(cheapest.unwrap_or(0));
        }
        self.batches.push(batch);
    }

    /// `asked`, or else all that are staged, or else what commit took last.
    pub fn meant(&self, family: Family, asked: &[Id]) -> Result<Vec<Id>> {
        let entries = self.entries.iter().filter(|entry| entry.family == family);
        let staged: Vec<_> = entries.flat_map(|entry| entry.ids.clone()).collect();
        if let ([], [], Some(dropped)) = (asked, staged.as_slice(), self.dropped.get(&family)) {
            // An earlier payment's Action would pass for that of the discarded one.
            let cause = format!(
                "nothing is staged: {dropped:?} were discarded unsent, since their turn was cut short or \
                 the user selected another wallet or chain. Whatever was committed stands; do not stage it again"
            );
            return Err(Error::invalid("ids", cause));
        }
        let taken = self.batches.iter().rev().find(|batch| {
            batch.stage != Stage::Simulated && batch.build.plan.chain_family == family
        });
        let taken = taken.filter(|batch| batch.stage != Stage::Aside);
        let choices = [asked, &staged, taken.map_or(&[], |batch| &batch.ids)];
        choices
            .into_iter()
            .find(|ids| !ids.is_empty())
            .map(Vec::from)
            .ok_or_else(ids::nothing_staged)
    }

    fn batch(&self, family: Family, ids: &[Id]) -> Option<&Batch> {
        self.batches
            .iter()
            .find(|batch| batch.ids == ids && batch.build.plan.chain_family == family)
    }

    /// The name that these staged ids were given. To lose it silently would let them be paid twice.
    pub fn reference_of(&self, family: Family, ids: &[Id]) -> Result<Option<Reference>> {
        let entries = self.entries(family, ids)?;
        let named = Vec::from_iter(entries.iter().filter_map(|entry| entry.named.as_ref()));
        match named.iter().find(|(_, together)| together != ids) {
            None => Ok(named.first().map(|(name, _)| name.clone())),
            Some(other) => Err(regrouped(other)),
        }
    }

    /// What was simulated of these ids under another name, or none, can then no longer be committed.
    pub fn name(&mut self, family: Family, ids: &[Id], reference: &Reference) -> Result<()> {
        let mut named = self.entries(family, ids)?.into_iter().filter_map(|one| one.named.as_ref());
        if let Some(other) = named.find(|(name, together)| name != reference && together != ids) {
            return Err(regrouped(other));
        }
        for entry in self.entries.iter_mut().filter(|entry| ids.contains(&entry.ids[0])) {
            entry.named = Some((reference.clone(), ids.into()));
        }
        self.batches.retain(|batch| !batch.ids.iter().any(|id| ids.contains(id)));
        Ok(())
    }

    fn entries(&self, family: Family, mut ids: &[Id]) -> Result<Vec<&Entry>> {
        let mut entries = vec![];
        while let Some(id) = ids.first() {
            let holds = |entry: &&Entry| entry.family == family && entry.ids.contains(id);
            let entry = self.entries.iter().find(holds).ok_or_else(|| self.not_staged(*id))?;
            ids = ids.strip_prefix(entry.ids.as_slice()).ok_or_else(|| {
                let cause =
                    format!("{:?} came from one operation; give all, in that order", entry.ids);
                Error::invalid("ids", cause)
            })?;
            entries.push(entry);
        }
        Ok(entries)
    }

    /// A model that hears "unknown" about a payment that it made would make it again.
    fn not_staged(&self, id: Id) -> Error {
        if !self.taken.contains(&id) {
            return ids::not_staged(id);
        }
        let cause = format!(
            "{id} was given to commit earlier and may be paid; read its Action before staging it again"
        );
        Code::NotFound.at("ids", cause)
    }

    pub fn subject(&self, family: Family, ids: &[Id]) -> Result<Subject> {
        match self.batch(family, ids) {
            Some(Batch { stage: Stage::Committed, .. }) => {
                let cause =
                    format!("{ids:?} are committed already; do not stage the same payment again");
                return Err(Error::invalid("ids", cause));
            }
            Some(Batch { stage: Stage::Taken | Stage::Aside, build, .. }) => {
                return Ok(Subject::Again(Box::new(build.clone())));
            }
            _ => {}
        }
        let entries = self.entries(family, ids)?;
        let mut selection = entries.first().ok_or_else(ids::nothing_staged)?.selection.clone();
        let mut draft = Draft::default();
        for entry in entries {
            if entry.selection.wallets != selection.wallets {
                return Err(Error::invalid("ids", "they were staged for different wallets"));
            }
            selection.skills.extend(entry.selection.skills.iter().cloned());
            draft.append(entry.draft.clone());
        }
        Ok(Subject::Fresh(selection, draft))
    }

    pub fn simulated(&mut self, ids: &[Id], build: &Build) -> Result<()> {
        let family = build.plan.chain_family;
        let stage = match self.batch(family, ids) {
            Some(known) if known.build.digest == build.digest => known.stage,
            // Commit may have taken them while this simulation ran.
            _ => self.entries(family, ids).map(|_| Stage::Simulated)?,
        };
        self.remember(Batch { ids: ids.to_vec(), build: build.clone(), stage });
        Ok(())
    }

    /// The simulated Build of exactly these ids, which are then no longer staged.
    /// `check` is asked unless they are known to be committed.
    pub fn take(
        &mut self,
        family: Family,
        asked: &[Id],
        check: impl Fn(&Build) -> Result<()>,
    ) -> Result<Batch> {
        let (ids, left_over) = (self.meant(family, asked)?, self.left_over(family));
        if asked.is_empty() && !left_over.is_empty() {
            let cause = format!(
                "{{}} would commit {ids:?}, of which these were drafted earlier and never committed: {}. \
                 Discard what is no longer wanted, or name every id that is. Nothing was committed",
                json!(left_over)
            );
            return Err(Error::invalid("ids", cause));
        }
        let mut batch = match self.batch(family, &ids) {
            Some(batch) if batch.stage == Stage::Aside => batch.clone(),
            Some(batch) if batch.stage == Stage::Committed => return Ok(batch.clone()),
            Some(batch) if batch.stage == Stage::Taken => {
                // A bare refusal would read as "not paid".
                let in_doubt = |error: Error| {
                    error.code.because(format!(
                        "{error}. {ids:?} were given to commit earlier and may be paid; do not stage them again"
                    ))
                };
                return check(&batch.build).map_err(in_doubt).map(|()| batch.clone());
            }
            batch => self.entries(family, &ids).map(|_| batch.cloned())?.ok_or_else(|| {
                let cause = format!("simulate {ids:?} first, in this order");
                Code::BuildNotSimulated.at("ids", cause)
            })?,
        };
        if let Some(evidence) = &batch.build.evidence {
            stages::require_pass(evidence, "its simulation failed")?;
        }
        check(&batch.build)?;
        self.dropped.remove(&family);
        self.entries.retain(|entry| !ids.contains(&entry.ids[0]));
        self.taken.extend(ids);
        while self.taken.len() > TAKEN_IDS {
            self.taken.pop_first();
        }
        batch.stage = Stage::Taken;
        self.remember(batch.clone());
        Ok(batch)
    }

    /// Notes what commit answered. A Build that was committed stays so.
    pub fn answered(&mut self, digest: &Digest, stage: Stage) {
        let is_open =
            |batch: &&mut Batch| batch.build.digest == *digest && batch.stage != Stage::Committed;
        self.batches.iter_mut().filter(is_open).for_each(|batch| batch.stage = stage);
    }

    pub fn discard(&mut self, family: Family, asked: &[Id]) -> Result<Vec<Id>> {
        let ids = self.meant(family, asked)?;
        if self.batch(family, &ids).is_some_and(|batch| batch.stage == Stage::Aside) {
            self.batches.retain(|batch| batch.ids != ids);
            return Ok(ids);
        }
        self.entries(family, &ids)?;
        self.entries.retain(|entry| !ids.contains(&entry.ids[0]));
        Ok(ids)
    }
}
