//! The operator's `[[guard]]` and `[[skill]]` tables, and the files that they name.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use lockgate_core::{
    guard::{Caps, Guard, Table},
    json,
    limits::{NAME_CHARS, SKILL_FILE_BYTES},
    text,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Addition, Skill, table};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GuardConfig {
    /// One table each.
    pub files: Vec<PathBuf>,
    pub apps: Option<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SkillConfig {
    /// Its `SKILL.md`.
    pub file: PathBuf,
    /// The file of a table that applies while it is active.
    pub guard: Option<PathBuf>,
    pub apps: Option<Vec<String>>,
}

impl GuardConfig {
    pub(super) fn load(&self, key: String) -> Result<Addition, String> {
        if self.files.is_empty() {
            return Err(format!("{key}.files: is empty; name at least one file"));
        }
        let tables = self.files.iter().map(|path| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            read(&key, path, |text| parse_table(&name, path, text))
        });
        let guard = Guard { tables: tables.collect::<Result<_, _>>()?, skill: None };
        Ok(Addition { key, apps: self.apps.clone(), skill: None, guard })
    }
}

impl SkillConfig {
    pub(super) fn load(&self, key: String) -> Result<Addition, String> {
        let skill = read(&key, &self.file, parse_skill)?;
        let tables = self
            .guard
            .iter()
            .map(|path| read(&key, path, |text| parse_table(&skill.id, path, text)));
        let guard =
            Guard { tables: tables.collect::<Result<_, _>>()?, skill: Some(skill.id.clone()) };
        Ok(Addition { key, apps: self.apps.clone(), skill: Some(skill), guard })
    }
}

fn read<T>(key: &str, path: &Path, parse: impl Fn(&str) -> Result<T, String>) -> Result<T, String> {
    let parsed = read_text(path).and_then(|text| parse(&text));
    parsed.map_err(|cause| format!("{key}: {}: {}", path.display(), text::inert(&cause, 1000)))
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = vec![];
    let size = File::open(path)
        .and_then(|file| file.take(SKILL_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read: {error}"))?;
    if size as u64 > SKILL_FILE_BYTES {
        return Err(format!("is over the limit of {SKILL_FILE_BYTES} bytes"));
    }
    Ok(lockgate_core::text::decode(&bytes)?.replace("\r\n", "\n"))
}

fn parse_table(name: &str, path: &Path, text: &str) -> Result<Table, String> {
    let written: Value = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => json::parse(text.as_bytes())
            .map_err(|error| error.message.trim_start_matches("body: ").to_owned())?,
        Some("toml") => toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = 1 + before.filter(|byte| *byte == b'\n').count();
            format!("is not valid TOML: line {line}: {}", error.message())
        })?,
        _ => return Err("must end in .json or .toml".into()),
    };
    match table::read(name, &written)? {
        Table { evm: None, svm: None, caps, .. } if caps == Caps::default() => {
            Err("restricts nothing; give evm, svm or limits".into())
        }
        table => Ok(table),
    }
}

/// Other tools add keys of their own, and none of them bears on what is allowed.
#[derive(Deserialize)]
struct FrontMatter {
    name: String,
    description: String,
    guard: Option<serde::de::IgnoredAny>,
}

fn parse_skill(markdown: &str) -> Result<Skill, String> {
    let is_fence = |line: &&str| line.trim_end() == "---";
    let lines: Vec<_> = markdown.trim().lines().collect();
    let [[], header, [_, ..]] = lines.splitn(3, is_fence).collect::<Vec<_>>()[..] else {
        return Err("must have name and description between two lines of ---, then its text".into());
    };
    let FrontMatter { name, description, guard } = serde_norway::from_str(&header.join("\n"))
        .map_err(|error| format!("front matter: {error}"))?;
    let is_slug = aomi_sdk::validate_dynamic_tool_name(&name).is_ok();
    if !is_slug || name.len() > NAME_CHARS {
        return Err(format!("name: must be 1 to {NAME_CHARS} lower-case letters, digits, - or _"));
    }
    let description = description.trim().to_owned();
    if description.is_empty() {
        return Err("description: is empty; say when to use the skill".into());
    }
    if guard.is_some() {
        return Err("guard: belongs in the [[skill]] table of the configuration".into());
    }
    Ok(Skill { id: name, description, markdown: markdown.to_owned(), tools: vec![] })
}
