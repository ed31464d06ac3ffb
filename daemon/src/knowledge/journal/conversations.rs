//! Lists the conversations that a user has had with Claude Code and Codex, with Tommy or without.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use tommy_proto::Env;

use super::{Format, Source, find, rollouts, transcript::first_records};

#[derive(Debug, Clone)]
pub(crate) struct Conversation {
    pub format: Format,
    /// The harness's own, which stays when a file is archived or compressed.
    pub id: String,
    /// Where it began.
    pub folder: PathBuf,
    /// The file that the harness writes to.
    pub path: PathBuf,
    /// The files that Codex wrote to before it was rewound, oldest first.
    pub earlier_paths: Vec<PathBuf>,
    pub subagents: Vec<PathBuf>,
    /// In milliseconds.
    pub modified: i64,
}

/// Oldest first. A file that was last changed before `changed_since`, in milliseconds, is not opened. It blocks.
pub(crate) fn conversations(env: &Env, changed_since: i64) -> Vec<Conversation> {
    let root = |format| Source::new(format, env).path.unwrap_or_default();
    let is_recent = |path: &PathBuf| modified(path) >= changed_since;
    let of_claude = find::children(&root(Format::Claude)).flat_map(|project| find::children(&project));
    let of_claude = of_claude.filter(|path| find::name_ends(path, ".jsonl")).filter(is_recent);
    let mut found: Vec<Conversation> = of_claude.filter_map(from_claude).collect();
    found.extend(from_codex(rollouts::all(&root(Format::Codex)).into_iter().filter(is_recent)));
    found.sort_by_key(|conversation| conversation.modified);
    found
}

fn from_claude(path: PathBuf) -> Option<Conversation> {
    let header = first_records(&path).find(|record| record["cwd"].is_string())?;
    if header["isSidechain"] == true {
        return None;
    }
    Some(Conversation {
        format: Format::Claude,
        id: path.file_stem()?.to_str()?.to_owned(),
        folder: header["cwd"].as_str()?.into(),
        earlier_paths: Vec::new(),
        subagents: find::subagents(&path, Some(Format::Claude)),
        modified: modified(&path),
        path,
    })
}

/// The files come oldest first, so a thread is known before its subagents and its later files.
fn from_codex(paths: impl Iterator<Item = PathBuf>) -> Vec<Conversation> {
    let mut found = Vec::<Conversation>::new();
    // For each thread, which of `found` it is or works for.
    let mut owners = HashMap::<String, usize>::new();
    for path in paths {
        let header = rollouts::header(&path);
        let (Some(id), Some(folder)) = (header["id"].as_str(), header["cwd"].as_str()) else { continue };
        let parent = rollouts::parent_thread(&header);
        let modified = modified(&path);
        // Codex's reviewers and memory writers have an object as their source, and need not name a parent.
        if parent.is_some() || header["source"].get("subagent").or(header["source"].get("internal")).is_some() {
            if let Some(&owner) = parent.and_then(|parent| owners.get(parent)) {
                owners.insert(id.to_owned(), owner);
                found[owner].subagents.push(path);
            }
        } else if let Some(&owner) = owners.get(id) {
            let conversation = &mut found[owner];
            conversation.earlier_paths.push(std::mem::replace(&mut conversation.path, path));
            conversation.modified = modified;
        } else {
            owners.insert(id.to_owned(), found.len());
            found.push(Conversation {
                format: Format::Codex,
                id: id.to_owned(),
                folder: folder.into(),
                path,
                earlier_paths: Vec::new(),
                subagents: Vec::new(),
                modified,
            });
        }
    }
    found
}

fn modified(path: &Path) -> i64 {
    let time = path.metadata().and_then(|file| file.modified()).ok();
    time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |since| since.as_millis() as i64)
}
