//! The tools that a chain family offers to Apps: reads, and whatever turns arguments into a stage body.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Address, Amount, Chain, Family, Result, arguments, evidence::TokenLabel};

#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: &'static str,
    /// For a model as much as for a person.
    pub description: &'static str,
    /// A JSON Schema that stands alone.
    pub input_schema: Value,
}

impl ToolSpec {
    pub fn of<Arguments: ToSchema>(name: &'static str, description: &'static str) -> Self {
        Self { name, description, input_schema: arguments::schema::<Arguments>() }
    }
}

#[derive(Debug, Clone)]
pub struct ToolContext {
    /// The caller's wallet, or the refusal for a tool that needs one.
    pub wallet: Result<Address>,
    /// The chain of arguments that name none, if the caller has selected one.
    pub chain: Option<Chain>,
}

impl ToolContext {
    /// For a tool that can do without. Not being able to find out is still an error.
    pub fn wallet_if_any(&self) -> Result<Option<Address>> {
        match &self.wallet {
            Err(error) if error.code.may_pass() => Err(error.clone()),
            wallet => Ok(wallet.as_ref().ok().copied()),
        }
    }

    /// The address in `field`, which defaults to the wallet.
    pub fn or_wallet(&self, field: &str, named: Option<Address>) -> Result<Address> {
        named.map_or_else(|| self.wallet.clone(), Ok).map_err(|error| {
            error
                .code
                .at(field, format!("was left out, and no wallet stands in: {}", error.message))
        })
    }
}

/// An amount in a tool's answer.
#[derive(Debug, Clone, Serialize)]
pub struct Figure {
    /// In base units.
    amount: Amount,
    /// In whole tokens, where the token gives its decimals.
    formatted: Option<String>,
    #[serde(flatten)]
    label: TokenLabel,
}

impl Figure {
    pub fn new(amount: Amount, label: TokenLabel) -> Self {
        Self { amount, formatted: label.decimals.map(|_| label.units(amount)), label }
    }
}

#[derive(Debug, Clone)]
pub struct ToolOutput {
    /// An object.
    pub value: Value,
    /// A stage body of exactly one step, with its chain named.
    pub step: Option<Value>,
}

/// Nothing here stages, signs or writes. Which App may call which tool is decided elsewhere.
#[async_trait]
pub trait FamilyTools: Send + Sync {
    fn family(&self) -> Family;

    fn specs(&self) -> Vec<ToolSpec>;

    /// `name` is a spec's. The tool checks its own arguments, and a refusal names the field.
    async fn call(&self, name: &str, arguments: &Value, context: ToolContext)
    -> Result<ToolOutput>;
}
