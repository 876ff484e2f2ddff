//! Where IDLs come from: the operator's files, and otherwise the account that `anchor idl init` writes.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use lockgate_core::{Code, Error, Family, Result};
use solana_address::Address as Key;

use super::{limits, published, schema::Idl};
use crate::{accounts, cluster::Network, key};

/// IDLs by program.
#[derive(Default, Clone)]
pub struct Library(BTreeMap<Key, Arc<Idl>>);

impl Library {
    /// Reads each `.json` file in the folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let mut library = Self::default();
        lockgate_rpc::each_json_file("idl_dir", folder, |path, text| {
            let (program, idl) = read_file(path, text)?;
            match library.0.insert(program, Arc::new(idl)) {
                Some(_) => Err(format!("is a second IDL of {program}; keep one")),
                None => Ok(()),
            }
        })?;
        Ok(library)
    }

    /// This library and the published IDLs of the programs that it lacks. Each program comes with its field.
    pub async fn completed(
        mut self,
        network: &Network,
        mut wanted: BTreeMap<Key, String>,
    ) -> Result<Self> {
        wanted.retain(|program, _| !self.0.contains_key(program));
        if let Some(field) = wanted.values().nth(limits::PUBLISHED_IDLS) {
            let cause = format!("a Build can read {} IDLs from the chain", limits::PUBLISHED_IDLS);
            return Err(Code::TooLarge.at(field, cause));
        }
        if wanted.is_empty() {
            return Ok(self);
        }
        let places: Vec<_> = wanted.keys().flat_map(published::addresses).collect();
        let found = accounts::fetch(network, &places).await?;
        let unpack_all = move || {
            for (program, field) in wanted {
                let idl = published::among(&found, &program).map_err(|cause| {
                    let fix =
                        format!("put {program}.json in the server's idl_dir, or give data_base64");
                    Error::invalid(
                        field,
                        format!("the Anchor IDL account of {program} {cause}; {fix}"),
                    )
                })?;
                self.0.insert(program, Arc::new(idl));
            }
            Ok(self)
        };
        let unpacked = tokio::task::spawn_blocking(unpack_all).await;
        unpacked.map_err(|_| Code::Internal.because("reading an IDL failed"))?
    }

    /// One program's IDL, or what is wrong with the account that should hold it.
    pub async fn find(&self, network: &Network, program: Key) -> Result<Result<Arc<Idl>, String>> {
        if let Some(idl) = self.0.get(&program) {
            return Ok(Ok(Arc::clone(idl)));
        }
        let found = accounts::fetch(network, &published::addresses(&program)).await?;
        let unpacked =
            tokio::task::spawn_blocking(move || published::among(&found, &program).map(Arc::new));
        unpacked.await.map_err(|_| Code::Internal.because("reading an IDL failed"))
    }

    pub fn has(&self, program: &Key) -> bool {
        self.0.contains_key(program)
    }

    /// One that [`Self::completed`] was asked for.
    pub fn get(&self, program: &Key) -> Result<&Idl> {
        Ok(self.0.get(program).ok_or_else(|| Code::Internal.because("an IDL was not read"))?)
    }
}

/// The file's name decides, since one program can be deployed at several addresses.
fn read_file(path: &Path, text: &str) -> Result<(Key, Idl), String> {
    let idl = Idl::parse(text.as_bytes())?;
    let named = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
    let program = named.or(idl.address()).filter(|program| program.family() == Family::Svm);
    Ok((key(program.ok_or("names no program; call it ADDRESS.json")?), idl))
}
