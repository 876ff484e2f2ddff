//! Requires an interface that Lockgate lacks.

use aomi_sdk::{DynAomiApp, DynAsyncSink, DynToolDispatch, DynToolMetadata, DynToolResult};

#[derive(Clone, Default)]
struct App;

impl DynAomiApp for App {
    fn name(&self) -> &'static str {
        "needs-interface"
    }

    fn version(&self) -> &'static str {
        "1.0.0"
    }

    fn preamble(&self) -> &'static str {
        ""
    }

    fn tools(&self) -> Vec<DynToolMetadata> {
        Vec::new()
    }

    fn start_tool(&self, _: &str, _: &str, _: &str, _: DynAsyncSink) -> DynToolDispatch {
        DynToolDispatch::Ready(DynToolResult::err("no tools"))
    }

    fn required_interfaces(&self) -> Vec<String> {
        vec!["routes_v1".into(), "time_travel_v1".into()]
    }
}

aomi_sdk::declare_dyn!(App);
