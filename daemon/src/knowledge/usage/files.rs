//! Lists transcripts without opening any, since most of them have not changed since they were read.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use tommy_proto::Env;

use crate::{
    base::disk,
    knowledge::journal::{Format, Source},
};

/// A workflow's agents lie five folders down. The limit also ends a loop of links.
const DEEPEST: usize = 7;

pub(super) struct Found {
    pub format: Format,
    pub path: PathBuf,
    /// What it is stored under.
    pub name: String,
    pub size: u64,
    pub modified: i64,
    pub created: i64,
}

impl Found {
    /// `None` unless it is a regular file with a transcript's name.
    pub(super) fn at(format: Format, path: PathBuf) -> Option<Self> {
        let whole = if format == Format::Codex { path.file_name()? } else { path.as_os_str() }.to_string_lossy();
        let name = whole.trim_end_matches(".zst").to_owned();
        if !name.ends_with(".jsonl") {
            return None;
        }
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        let millis = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let modified = file.modified().map_or(0, millis);
        let created = file.created().map_or(modified, millis).min(modified);
        Some(Self { format, path, name, size: file.len(), modified, created })
    }
}

pub(super) fn of_harness(format: Format, env: &Env) -> Vec<Found> {
    let Some(usual) = Source::new(format, env).path else { return Vec::new() };
    let other = match format {
        Format::Codex => Some(usual.with_file_name("archived_sessions")),
        // Some earlier releases of Claude Code kept them here.
        _ if env.get_os("CLAUDE_CONFIG_DIR").is_none() => {
            env.get_os("HOME").map(|home| Path::new(home).join(".config/claude/projects"))
        }
        _ => None,
    };
    let mut found = Vec::new();
    for root in [usual].into_iter().chain(other).filter_map(|root| root.canonicalize().ok()) {
        walk(format, &root, DEEPEST, &mut found);
    }
    let mut names = HashSet::new();
    found.retain(|file| names.insert(file.name.clone()));
    found
}

/// The conversation's own file, and then those that may be its subagents'. Empty if it has no file.
pub(super) fn of_conversation(format: Format, main: &Path) -> Vec<Found> {
    let Some(main) = main.canonicalize().ok().and_then(|path| Found::at(format, path)) else { return Vec::new() };
    let mut others = Vec::new();
    if format == Format::Codex {
        walk(format, main.path.parent().unwrap_or(&main.path), 0, &mut others);
        others.retain(|file| file.name != main.name && file.created >= main.created);
    } else {
        walk(format, &main.path.with_extension(""), DEEPEST, &mut others);
    }
    [main].into_iter().chain(others).collect()
}

fn walk(format: Format, folder: &Path, depth: usize, found: &mut Vec<Found>) {
    for path in disk::entries(folder) {
        if path.extension().is_some_and(|ending| ending == "jsonl" || ending == "zst") {
            found.extend(Found::at(format, path));
        } else if depth > 0 {
            walk(format, &path, depth - 1, found);
        }
    }
}
