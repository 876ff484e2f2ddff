//! `lockgate doctor`: everything that `serve` would need, checked without stopping at the first fault.
//! It signs nothing and sends nothing.

mod apps;
mod delegates;
mod files;
mod nodes;
mod prices;
mod report;
mod signers;
mod store;

use anyhow::{Result, ensure};
use serde_json::json;

use self::report::Report;
use crate::{config::Settings, options::Options};

pub async fn run(options: &Options) -> Result<()> {
    let mut report = Report::default();
    match options.settings() {
        Ok(settings) => examine(&mut report, &settings, options).await,
        Err(error) => {
            report.fault(
                "configuration",
                error,
                "mend it and run this again: nothing else was checked",
            );
        }
    }
    let faults = report.faults();
    options.print(&json!({ "ok": faults == 0, "checks": report }), &report)?;
    ensure!(faults == 0, "{faults} of the checks failed");
    Ok(())
}

async fn examine(report: &mut Report, settings: &Settings, options: &Options) {
    files::check_configuration(report, settings, &options.config);
    files::check_data_dir(report, settings);
    let auto_wallets = store::check(report, settings).await;
    let nodes = nodes::check(report, settings).await;
    prices::check(report, settings).await;
    let held = signers::check(report, settings).await;
    if let Some(auto_wallets) = auto_wallets {
        signers::check_wallets(report, &auto_wallets, &held, &nodes).await;
        delegates::check(report, settings, &auto_wallets, &nodes).await;
    }
    apps::check(report, settings).await;
}
