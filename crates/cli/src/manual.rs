//! The manual's table of commands is made from their own help. `LOCKGATE_WRITE_MANUAL=1` writes it anew.

use clap::CommandFactory;

const BEGIN: &str = "<!-- generated from the command's own help -->\n";
const END: &str = "<!-- end of generated -->";

fn rows(command: &clap::Command, path: &str) -> String {
    let row = |command: &clap::Command| {
        let path = format!("{path}{} ", command.get_name());
        match command.has_subcommands() {
            true => rows(command, &path),
            false => format!("| `{}` | {} |\n", path.trim_end(), command.get_about().unwrap()),
        }
    };
    command.get_subcommands().map(row).collect()
}

#[test]
fn the_manual_lists_every_command_as_its_help_describes_it() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/cli.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (before, after) = (page.split_once(BEGIN).unwrap().0, page.split_once(END).unwrap().1);
    let table = rows(&crate::Cli::command(), "");
    let current =
        format!("{before}{BEGIN}\n| Command | What it does |\n|---|---|\n{table}\n{END}{after}");
    if std::env::var_os("LOCKGATE_WRITE_MANUAL").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(
        page == current,
        "docs/cli.md is out of date; run this test with LOCKGATE_WRITE_MANUAL=1"
    );
}
