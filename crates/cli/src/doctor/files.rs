//! The configuration file and the data directory.

use std::{io::ErrorKind, os::unix::fs::PermissionsExt, path::Path};

use rustix::fs::{Access, access};

use super::Report;
use crate::{attestation, config::Settings, plugins};

pub fn check_configuration(report: &mut Report, settings: &Settings, file: &Path) {
    let shown = file.display();
    if file.metadata().is_ok_and(|file| file.permissions().mode() & 0o002 != 0) {
        let fix = format!("run `chmod o-w {shown}`");
        report.warning("configuration", format!("any user can change {shown}"), &fix);
    } else {
        report.ok("configuration", format!("{shown} is valid"));
    }
    if settings.listen.ip().is_unspecified() && settings.public_url.is_none() {
        let message = format!("review links would point at {}", settings.listen);
        report.warning("public_url", message, "set it to where clients reach this server");
    }
    if settings.metrics_listen.is_some_and(|other| other == settings.listen && other.port() != 0) {
        report.fault("metrics_listen", "it is the address of the API", "give it another port");
    }
    let key_files = settings.signer.iter().flat_map(|signer| signer.key_files());
    for path in key_files.chain([&settings.data_dir, &file.to_owned()]) {
        if let Err(error) = plugins::keep_from_plugins(settings, path) {
            report.fault("plugin", error, "keep it under /etc/lockgate or /var/lib/lockgate");
        }
    }
}

pub fn check_data_dir(report: &mut Report, settings: &Settings) {
    let (path, shown) = (&settings.data_dir, settings.data_dir.display());
    let is_writable = |path: &Path| access(path, Access::WRITE_OK | Access::EXEC_OK).is_ok();
    let own_it = "point data_dir at a directory that the server's user owns";
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let absolute = std::path::absolute(path).unwrap_or_default();
            if absolute.ancestors().find(|above| above.exists()).is_some_and(is_writable) {
                report.ok("data_dir", format!("the first start will create {shown}"));
            } else {
                report.fault("data_dir", format!("{shown} cannot be created"), own_it);
            }
        }
        Err(error) => report.fault("data_dir", format!("cannot read {shown}: {error}"), own_it),
        Ok(found) if !found.is_dir() || !is_writable(path) => {
            report.fault("data_dir", format!("{shown} is not a writable directory"), own_it);
        }
        Ok(found) if found.permissions().mode() & 0o077 != 0 => {
            let fix = format!("run `chmod 700 {shown}`");
            report.warning("data_dir", format!("other users have access to {shown}"), &fix);
        }
        Ok(_) => report.ok("data_dir", format!("{shown} is private and writable")),
    }
    match attestation::read_file(path) {
        Ok(Some(_)) => report.ok("attestation keys", "they are private and whole"),
        Err(error) if path.is_dir() => {
            let fix = "give the server's user a whole copy, with mode 0600";
            report.fault("attestation keys", error, fix);
        }
        _ => {}
    }
}
