//! What operators, plugins and models write.

use std::{fs, path::PathBuf, sync::LazyLock};

use lockgate_agent::parsers::PartialReply;
use lockgate_apps::{
    App,
    parsers::{Route, ids},
    skills::{Additions, GuardConfig, SkillConfig},
};
use serde_json::json;
use tempfile::TempDir;

use crate::{assert_inert, read};

static APP: LazyLock<Option<App>> = LazyLock::new(|| App::built_in(&Additions::default()).ok());

fn loaded(
    name: &str,
    input: &[u8],
    load: impl Fn(PathBuf) -> Result<Additions, String>,
) -> Option<()> {
    let folder = TempDir::new().ok()?;
    let file = folder.path().join(name);
    fs::write(&file, input).ok()?;
    load(file).map(drop).inspect_err(|cause| assert_inert(cause)).ok()
}

pub fn guard(input: &[u8]) -> Option<()> {
    let name = if input.starts_with(b"{") { "guard.json" } else { "guard.toml" };
    loaded(name, input, |file| {
        Additions::load(&[GuardConfig { files: vec![file], apps: None }], &[])
    })
}

pub fn skill(input: &[u8]) -> Option<()> {
    loaded("SKILL.md", input, |file| {
        Additions::load(&[], &[SkillConfig { file, guard: None, apps: None }])
    })
}

/// The steps that a tool returns. What is sealed into a Build must read back, and come to an end.
pub fn route(input: &[u8]) -> Option<()> {
    let mut route = Route::default();
    route.push(APP.as_ref()?, read(input)?, 1).ok()?;
    let sealed = serde_json::from_str::<Route>(&json!(route).to_string());
    assert_eq!(sealed.ok().map(|sealed| json!(sealed)), Some(json!(route)));
    while let Some((step, ..)) = route.next_step() {
        drop(ids(&step.arguments));
        route.finish(serde_json::from_value(json!({ "promised": 0 })).ok()?);
    }
    assert!(route.is_finished());
    Some(())
}

/// A streamed chunk on each line.
pub fn model_reply(input: &[u8]) -> Option<()> {
    let mut reply = PartialReply::default();
    for line in input.trim_ascii().split(|byte| *byte == b'\n') {
        reply.add(serde_json::from_slice(line).ok()?);
    }
    (!reply.is_too_large()).then(|| reply.finish(String::new()))?.ok().map(drop)
}
