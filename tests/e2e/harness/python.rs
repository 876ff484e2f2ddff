//! The Python tools that `scripts/test` installs.

use std::path::Path;
use std::process::Command;

/// It finds the other tools, and nothing else of this environment.
pub fn python_tool(name: &str) -> Command {
    let programs = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("python/bin");
    assert!(
        programs.join(name).exists(),
        "{name} is missing from {programs:?}: run `scripts/test`"
    );
    let mut command = Command::new(programs.join(name));
    let path = format!("{}:/usr/bin:/bin", programs.display());
    command.env_clear().env("PATH", path).env("PYTHONDONTWRITEBYTECODE", "1");
    command
}
