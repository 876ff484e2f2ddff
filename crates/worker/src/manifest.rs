//! What a manifest must pass before the server uses it. The SDK's loader has checked its versions.

use anyhow::{Result, bail, ensure};
use aomi_sdk::DynManifest;
use lockgate_core::text::quoted;

use crate::redact::Redactor;

const INTERFACES: [&str; 5] =
    ["app_skills_v1", "async_tools_v1", "evm_sponsored_4337_v1", "routes_v1", "secret_slots_v1"];

/// Refuses a plugin that counts on something that Lockgate would not do.
pub fn check_requirements(manifest: &DynManifest) -> Result<()> {
    let mut required = manifest.required_interfaces.iter();
    if let Some(interface) = required.find(|name| !INTERFACES.contains(&name.as_str())) {
        bail!("it requires the interface {}, which Lockgate lacks", quoted(interface));
    }
    for skill in &manifest.skills {
        let mut hooks = skill.hooks.iter().flat_map(|on| on.pre_call.iter().chain(&on.post_call));
        if let Some(hook) = hooks.next() {
            let (skill, hook) = (quoted(&skill.id), quoted(hook));
            bail!("its skill {skill} requires the host hook {hook}, and Lockgate has no hooks");
        }
    }
    Ok(())
}

/// Redacts the prose. A name would mean something else once changed, and a skill is under a digest,
/// so a secret in either refuses the plugin.
pub fn redact(manifest: &mut DynManifest, redactor: &Redactor) -> Result<()> {
    redactor.text(&mut manifest.preamble);
    for tool in &mut manifest.tools {
        redactor.text(&mut tool.description);
        redactor.value(&mut tool.parameters_schema);
    }
    for slot in manifest.secrets.iter_mut().flatten() {
        redactor.text(&mut slot.description);
    }
    ensure!(
        !redactor.finds(&serde_json::to_string(manifest)?),
        "the value of a secret is also in a name or a skill of its manifest, which callers see"
    );
    Ok(())
}
