//! Apps: the catalog, host tools, namespaces and plugin routes.
//!
//! Everything here only proposes. A Build is made, committed and signed by the pipeline, as any other is.

mod app;
mod arguments;
mod build;
mod call;
mod catalog;
mod draft;
mod host;
mod ids;
mod model_schema;
mod names;
mod resume;
mod review;
mod route;
mod run;
mod scene;
pub mod skills;
mod wallet_tools;
mod withheld;
mod workspace;

use std::sync::Arc;

use lockgate_pipeline::Pipeline;

pub use app::{App, Installed};
pub use build::OperationsBody;
pub use call::Answer;
pub use catalog::{CATALOG_SCOPES, Catalog, Effect, ToolInfo};
pub use scene::Selection;

/// For `tests/fuzz`.
#[doc(hidden)]
pub mod parsers {
    pub use crate::{ids::read as ids, route::Route};
}

pub struct Apps {
    pub catalog: Catalog,
    pub pipeline: Arc<Pipeline>,
    pub workspaces: lockgate_store::Workspaces,
    /// Where people reach the server, without a final slash. Links never come from a `Host` header.
    pub public_url: String,
}
