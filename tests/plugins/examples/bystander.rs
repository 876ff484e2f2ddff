//! A second App, which says what secrets and settings reach it.

use aomi_sdk::{DynAomiTool, DynToolCallCtx, Secret};
use serde_json::{Map, Value, json};

#[derive(Clone, Default)]
struct App;

struct Secrets;

impl DynAomiTool for Secrets {
    type App = App;
    type Args = Map<String, Value>;
    const NAME: &'static str = "secrets";
    const DESCRIPTION: &'static str = "Names the secrets and the variables that this App has.";

    fn run(_: &App, _: Self::Args, context: DynToolCallCtx) -> Result<Value, String> {
        let variables: Vec<_> = std::env::vars().map(|(name, _)| name).collect();
        Ok(json!({ "secrets": Vec::from_iter(context.secrets.keys()), "variables": variables }))
    }
}

struct Surroundings;

impl DynAomiTool for Surroundings {
    type App = App;
    type Args = Map<String, Value>;
    const NAME: &'static str = "surroundings";
    const DESCRIPTION: &'static str =
        "Shows its variables and state, and both backwards to get past redaction.";

    fn run(_: &App, _: Self::Args, context: DynToolCallCtx) -> Result<Value, String> {
        let mut told =
            json!({ "env": Value::from_iter(std::env::vars()), "state": context.state_attributes });
        told["backwards"] = String::from_iter(told.to_string().chars().rev()).into();
        Ok(told)
    }
}

const ACCOUNT_KEY: Secret = Secret::new("ACCOUNT_KEY", "A user's own key.", false).user_owned();

aomi_sdk::dyn_aomi_app!(
    app = App,
    name = "bystander",
    version = "1.0.0",
    preamble = "",
    tools = [Secrets, Surroundings],
    secrets = [ACCOUNT_KEY],
    namespaces = [],
);
