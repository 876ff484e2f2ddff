//! The folders in which an operator keeps ABIs and IDLs.

use std::path::Path;

use lockgate_core::{Error, Result, text};

/// Gives `take` the text of each `.json` file that is not hidden. `key` is the setting that named the folder.
pub fn each_json_file(
    key: &str,
    folder: &Path,
    mut take: impl FnMut(&Path, &str) -> Result<(), String>,
) -> Result<()> {
    let refuse = |path: &Path, cause| Error::invalid(key, format!("{} {cause}", path.display()));
    let unreadable = |error: std::io::Error| format!("cannot be read: {error}");
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    for entry in entries.map_err(|error| refuse(folder, unreadable(error)))? {
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) {
            let bytes = std::fs::read(&path).map_err(unreadable);
            bytes
                .and_then(|bytes| take(&path, &text::decode(&bytes)?))
                .map_err(|cause| refuse(&path, cause))?;
        }
    }
    Ok(())
}
