//! A certificate authority that belongs to one test, made by OpenSSL.

use std::{path::PathBuf, process::Command};

use tempfile::TempDir;

use super::Process;

const NEW: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";

pub struct Authority(TempDir);

impl Authority {
    pub fn found() -> Self {
        let authority = Self(TempDir::new().unwrap());
        authority.openssl(&format!("{NEW} -subj /CN=authority -keyout root.key -out root.crt"));
        authority
    }

    fn openssl(&self, arguments: &str) {
        Process::spawn(Command::new("openssl").args(arguments.split(' ')).current_dir(&self.0))
            .finish()
            .ok();
    }

    /// The file of its own certificate.
    pub fn root(&self) -> PathBuf {
        self.0.path().join("root.crt")
    }

    /// The files of a server's certificate and key. `name` is such as `DNS:db.test` or `IP:127.0.0.1`.
    pub fn issue(&self, name: &str) -> [PathBuf; 2] {
        let extensions = format!("-addext subjectAltName={name} -addext basicConstraints=CA:FALSE");
        self.openssl(&format!(
            "{NEW} -subj /CN=server -CA root.crt -CAkey root.key {extensions} -keyout {name}.key -out {name}.crt"
        ));
        ["crt", "key"].map(|kind| self.0.path().join(format!("{name}.{kind}")))
    }
}
