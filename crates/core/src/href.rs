//! Where things are in the catalog's tree.

pub const ROOT: &str = "/v1/pipeline";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    App(String),
    Skill(String),
}

impl Place {
    pub fn href(&self) -> String {
        match self {
            Self::App(name) => format!("{ROOT}/apps/{name}"),
            // A plugin's skill is `app/slug`.
            Self::Skill(id) => format!("{ROOT}/skills/{}", id.replace('/', "%2F")),
        }
    }

    pub fn operation(&self, name: &str) -> String {
        format!("{}/operations/{name}", self.href())
    }
}

/// The place and the name of the operation at `href`, which may be a whole URL.
pub fn parse(href: &str) -> Option<(Place, String)> {
    let (place, name) = href.split_once(ROOT)?.1.rsplit_once("/operations/")?;
    let place = match place.strip_prefix("/apps/") {
        Some(app) => Place::App(app.to_owned()),
        None => {
            Place::Skill(place.strip_prefix("/skills/")?.replace("%2F", "/").replace("%2f", "/"))
        }
    };
    Some((place, name.to_owned()))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]
        #[test]
        fn an_href_leads_back_to_its_operation(owner in "[a-z_-]{1,9}|operations", name in "[a-z_]{1,9}") {
            for place in [Place::App(owner.clone()), Place::Skill(format!("{owner}/{owner}"))] {
                prop_assert_eq!(parse(&place.operation(&name)), Some((place, name.clone())));
            }
        }
    }
}
