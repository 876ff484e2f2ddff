//! An Action together with the attested Build that it came from.

use std::{ops::Range, path::PathBuf};

use lockgate_core::{
    Code,
    action::Action,
    attest::Jwks,
    build::{Build, Step},
    evidence::{Finding, FindingCode},
    names::Names,
    review::{Part, Review},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{Api, action_path},
    failure::Result,
    input,
};

#[derive(clap::Args)]
pub struct Trust {
    /// Trust only these attestation keys
    #[arg(long, value_name = "FILE", env = "LOCKGATE_JWKS")]
    jwks: Option<PathBuf>,
}

impl Trust {
    pub async fn open(&self, api: &Api, build: Value) -> Result<Build> {
        let keys: Jwks = match &self.jwks {
            Some(file) => input::typed(file, "a set of keys")?,
            None => api.get("/.well-known/jwks.json", &Value::Null).await?,
        };
        Ok(keys.open(build)?)
    }
}

pub struct Committed {
    pub action: Action,
    pub build: Build,
    /// The Action's steps of the Build, and what they share.
    pub steps: Range<usize>,
    pub step: Step,
    position: usize,
    names: Names,
}

/// What the review route answers. The client makes its own review, from the Build.
#[derive(Deserialize)]
pub struct Served {
    pub action: Action,
    pub build: Value,
    review: Remarks,
}

#[derive(Deserialize)]
struct Remarks {
    part: Option<Part>,
    #[serde(default)]
    names: Names,
    critical: Vec<Finding>,
}

impl Served {
    pub async fn fetch(api: &Api, id: &str) -> Result<Self> {
        api.get(&format!("{}/review", action_path(id)?), &Value::Null).await
    }

    fn position(&self) -> usize {
        self.review.part.as_ref().map_or(0, |part| part.number.saturating_sub(1))
    }

    /// For showing only: the Build is not verified, and its key may have been retired.
    pub fn review(&self, api: &Api) -> Result<Review> {
        let mut review =
            Review::of_action(&api.read(self.build.clone())?, &self.action, self.position())?;
        let codes = [FindingCode::LookalikeAddress, FindingCode::LookalikeAsset];
        let lookalikes =
            self.review.critical.iter().filter(|finding| codes.contains(&finding.code));
        review.critical.splice(..0, lookalikes.cloned());
        Ok(Review { names: self.review.names.clone(), ..review })
    }
}

impl Committed {
    /// `build` must have been verified.
    pub fn new(build: Build, action: Action, position: usize) -> Result<Self> {
        let group = build.plan.step_groups().into_iter().nth(position);
        let is_its_own = action.digest == build.digest && action.wallet == build.plan.wallet;
        let (steps, step) = (group.filter(|_| is_its_own))
            .ok_or_else(|| Code::BuildInvalid.because("the Action is not one of its Build's"))?;
        Ok(Self { action, build, steps, step, position, names: Names::default() })
    }

    pub async fn load(api: &Api, trust: &Trust, id: &str) -> Result<Self> {
        let served = Served::fetch(api, id).await?;
        let position = served.position();
        let committed = Self::new(trust.open(api, served.build).await?, served.action, position)?;
        Ok(Self { names: api.names().await?, ..committed })
    }

    pub fn review(&self) -> Result<Review> {
        Ok(Review::of_action(&self.build, &self.action, self.position)?.named(&self.names))
    }

    /// Of every step of the Build, and not only the Action's.
    pub fn whole_review(&self) -> Review {
        Review::of_build(&self.build).named(&self.names)
    }

    /// Reads the Action again, once it has changed or after `millis`.
    pub async fn refresh(&mut self, api: &Api, millis: u64) -> Result<()> {
        let query = json!({ "wait": millis, "revision": self.action.revision });
        self.action = api.get(&action_path(&self.action.id)?, &query).await?;
        Ok(())
    }
}
