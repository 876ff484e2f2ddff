//! SoftHSM2, with one token that belongs to one test. Its own tool imports keys that the test has made.

use std::{path::PathBuf, process::Command};

use alloy_primitives::hex;
use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use super::{Home, Process};

/// Tests look for it in logs and errors.
pub const PIN: &str = "hsm-hunter2";

pub struct Hsm(TempDir);

impl Hsm {
    pub fn start() -> Self {
        let hsm = Self(TempDir::new().unwrap());
        std::fs::create_dir(hsm.path("tokens")).unwrap();
        let settings = format!("directories.tokendir = {}\n", hsm.path("tokens").display());
        std::fs::write(hsm.path("softhsm2.conf"), settings).unwrap();
        hsm.util("--init-token --free --label treasury --so-pin officer");
        hsm
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn util(&self, arguments: &str) {
        let mut command = Command::new("softhsm2-util");
        command.args(arguments.split(' ')).args(["--pin", PIN]).current_dir(&self.0);
        Process::spawn(command.env("SOFTHSM2_CONF", self.path("softhsm2.conf"))).finish().ok();
    }

    fn import(&self, label: &str, file: &[u8], kind: &str) {
        std::fs::write(self.path("key"), file).unwrap();
        let id = hex::encode(rand::random::<[u8; 8]>());
        self.util(&format!("--import key{kind} --token treasury --label {label} --id {id}"));
    }

    /// `header` is that of the curve's keys in PKCS#8.
    fn import_pair(&self, label: &str, header: &str, secret: &[u8]) {
        let key = BASE64_STANDARD.encode([&hex::decode(header).unwrap(), secret].concat());
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n");
        self.import(label, pem.as_bytes(), "");
    }

    pub fn import_secp256k1(&self, label: &str, secret: &[u8]) {
        self.import_pair(
            label,
            "303e020100301006072a8648ce3d020106052b8104000a042730250201010420",
            secret,
        );
    }

    pub fn import_p256(&self, label: &str, secret: &[u8]) {
        self.import_pair(
            label,
            "3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420",
            secret,
        );
    }

    pub fn import_ed25519(&self, label: &str, secret: &[u8]) {
        self.import_pair(label, "302e020100300506032b657004220420", secret);
    }

    pub fn import_aes(&self, label: &str) {
        // The tool reads the file as text, and would cut a key short at a line break or a NUL.
        self.import(label, hex::encode(rand::random::<[u8; 16]>()).as_bytes(), " --aes");
    }

    /// The keys of a `[[signer]]` or `[attestation]` table. More may follow them.
    pub fn table(label: &str) -> String {
        let places = ["/usr/lib/softhsm", "/usr/local/lib/softhsm", "/opt/homebrew/lib/softhsm"];
        let modules = places.map(|place| PathBuf::from(place).join("libsofthsm2.so"));
        let module = modules
            .iter()
            .find(|module| module.exists())
            .expect("SoftHSM2 is missing: run `scripts/test`");
        format!(
            "kind = 'pkcs11'\nmodule = {module:?}\ntoken = 'treasury'\nkey = '{label}'\npin = '${{HSM_PIN}}'\n"
        )
    }

    pub fn plug_into(&self, home: &mut Home) {
        let settings = self.path("softhsm2.conf").display().to_string();
        home.environment.extend([("SOFTHSM2_CONF", settings), ("HSM_PIN", PIN.into())]);
    }

    /// The token is missing for as long as `scene` runs.
    pub fn without_token<T>(&self, scene: impl FnOnce() -> T) -> T {
        let token = std::fs::read_dir(self.path("tokens")).unwrap().next().unwrap().unwrap().path();
        std::fs::rename(&token, self.path("away")).unwrap();
        let result = scene();
        std::fs::rename(self.path("away"), token).unwrap();
        result
    }
}
