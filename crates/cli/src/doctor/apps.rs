//! Guards, skills, plugins and the model.

use std::slice::from_ref;

use lockgate_apps::{Catalog, skills::Additions};
use lockgate_core::text::quoted;

use super::Report;
use crate::{config::Settings, model};

pub async fn check(report: &mut Report, settings: &Settings) {
    let faults_before = report.faults();
    let guards =
        settings.guard.iter().map(|table| ("guard", Additions::load(from_ref(table), &[])));
    let skills =
        settings.skill.iter().map(|table| ("skill", Additions::load(&[], from_ref(table))));
    for (index, (kind, loaded)) in guards.enumerate().chain(skills.enumerate()) {
        let key = format!("{kind}[{index}]");
        match loaded {
            Ok(_) => report.ok(&key, "its files are valid"),
            Err(cause) => report.fault(&key, cause, "correct the file, or its path"),
        }
    }
    let mut plugins = vec![];
    for (index, table) in settings.plugin.iter().enumerate() {
        let key = format!("plugin[{index}]");
        match table.load(settings).await {
            Ok(installed) => {
                report
                    .ok(&key, format!("it loads as {}", quoted(&installed.plugin.manifest().name)));
                plugins.push(installed);
            }
            Err(error) => report.fault(&key, error, "correct the table, or build the plugin again"),
        }
        if table.allow_unconfined {
            let fix = "remove allow_unconfined on a system that can confine it";
            report.warning(&key, "it may run unconfined, with access to this server's files", fix);
        }
    }
    // With a part missing, the others would seem to name Apps that do not exist.
    if report.faults() == faults_before
        && let Err(cause) = Additions::load(&settings.guard, &settings.skill)
            .and_then(|additions| Catalog::new(plugins, vec![], &additions))
    {
        report.fault("apps", cause, "make the names of plugins, skills and guards' `apps` agree");
    }
    match settings.model.clone().map(model::open) {
        Some(Ok(_)) => report.ok("model", "its table is valid; the endpoint was not asked"),
        Some(Err(error)) => report.fault("model", error, "correct that key of the [model] table"),
        None => {}
    }
}
