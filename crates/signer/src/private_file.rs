//! Text files that hold a secret. No error quotes their content.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use zeroize::Zeroizing;

/// Refuses a file that anyone but its owner has access to.
pub(crate) fn read(path: &Path) -> Result<Zeroizing<String>, String> {
    let text = read_shared(path)?;
    if fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o077 == 0) {
        return Ok(text);
    }
    Err(format!("other users have access to {}; run `chmod 600` on it", path.display()))
}

/// Without its byte-order mark.
pub(crate) fn read_shared(path: &Path) -> Result<Zeroizing<String>, String> {
    let shown = path.display();
    let bytes = fs::read(path).map_err(|error| format!("cannot read {shown}: {error}"))?;
    let bytes = Zeroizing::new(bytes);
    lockgate_core::text::decode(&bytes)
        .map(Zeroizing::new)
        .map_err(|cause| format!("{shown} {cause}"))
}
