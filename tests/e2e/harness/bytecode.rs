//! Creation code: of published contracts from `node_modules`, and of ours from `tests/contracts`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use alloy_primitives::{Address, Bytes, Keccak256};
use serde_json::Value;

use super::Json;
use super::npm::{installed, repository, run_script, tests_directory};

/// The creation code in a package's build artifact.
pub fn published(artifact: &str) -> Bytes {
    linked(artifact, &HashMap::new())
}

/// What that creates, where no constructor changes it.
pub fn published_runtime(artifact: &str) -> Bytes {
    let artifact: Value = serde_json::from_slice(&fs::read(installed(artifact)).unwrap()).unwrap();
    artifact["deployedBytecode"].text().parse().unwrap()
}

/// The creation code, with the addresses of the libraries that it needs, by their names.
pub fn linked(artifact: &str, libraries: &HashMap<String, Address>) -> Bytes {
    let artifact: Value = serde_json::from_slice(&fs::read(installed(artifact)).unwrap()).unwrap();
    // Foundry wraps the code in an object.
    let code = &artifact["bytecode"];
    let mut code = code.get("object").unwrap_or(code).text().trim_start_matches("0x").to_owned();
    let files = artifact["linkReferences"].as_object().into_iter().flat_map(|files| files.values());
    for (name, places) in files.flat_map(|file| file.as_object().unwrap()) {
        for place in places.items() {
            let start = 2 * place["start"].integer() as usize;
            code.replace_range(start..start + 40, &format!("{:x}", libraries[name]));
        }
    }
    code.parse().unwrap()
}

/// The creation code of a contract in `tests/contracts`.
pub fn compiled(name: &str) -> Bytes {
    static CONTRACTS: LazyLock<HashMap<String, Bytes>> = LazyLock::new(compile);
    CONTRACTS.get(name).unwrap_or_else(|| panic!("tests/contracts has no {name}")).clone()
}

fn compile() -> HashMap<String, Bytes> {
    let entries = fs::read_dir(tests_directory().join("contracts")).unwrap();
    let mut sources: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    sources.sort();

    // The lock file pins the compiler and the imported libraries.
    let toolchain =
        [repository().join("package-lock.json"), tests_directory().join("js/compile.js")];
    let mut hash = Keccak256::new();
    sources.iter().chain(&toolchain).for_each(|path| hash.update(fs::read(path).unwrap()));

    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let cached = directory.join(format!("contracts-{}.json", hash.finalize()));
    if !cached.exists() {
        fs::create_dir_all(directory).unwrap();
        let fresh = tempfile::NamedTempFile::new_in(directory).unwrap();
        fs::write(&fresh, run_script("compile.js", &sources, "")).unwrap();
        fresh.persist(&cached).unwrap();
    }
    serde_json::from_slice(&fs::read(cached).unwrap()).unwrap()
}
