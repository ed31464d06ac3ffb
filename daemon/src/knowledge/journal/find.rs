//! Finds a run's own transcript. When it cannot be sure, it finds none.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{Result, ops::session::Mode};

use super::{
    Format, Run, Source, records, rollouts,
    transcript::{self, Listed, Transcript, first_records},
};
use crate::{base::disk, state::session};

/// The transcripts of the conversation that the harness calls `id`.
pub(super) fn by_id(source: &Source, id: &str) -> Vec<Transcript> {
    let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_plain {
        return Vec::new();
    }
    let (Some(format), Some(root)) = (source.format, &source.path) else { return Vec::new() };
    let in_each_folder = |name: String| children(root).map(|folder| folder.join(&name)).collect();
    let paths: Vec<PathBuf> = match format {
        Format::Goose | Format::Opencode | Format::Hermes => {
            return vec![Transcript { id: Some(id.to_owned()), ..Transcript::file(Some(format), root.clone()) }];
        }
        Format::Aider => Vec::new(),
        Format::Vibe => vec![root.join(id)],
        Format::Copilot => vec![root.join(id).join("events.jsonl")],
        Format::Claude => in_each_folder(format!("{id}.jsonl")),
        Format::Cursor => in_each_folder(format!("agent-transcripts/{id}/{id}.jsonl")),
        Format::Codex => rollouts::of_thread(root, id),
        Format::Gemini => {
            let ending = format!("-{}.jsonl", &id[..id.len().min(8)]);
            let chats = children(root).flat_map(|project| children(&project.join("chats")));
            let is_its = |path: &PathBuf| first_records(path).next().is_some_and(|header| header["sessionId"] == id);
            chats.filter(|path| name_ends(path, &ending)).filter(is_its).collect()
        }
    };
    paths.into_iter().filter(|path| path.exists()).map(|path| Transcript::file(Some(format), path)).collect()
}

/// The id of a conversation that the harness never reported: the one with the run's title, or else the only one
/// begun in its folder while it ran, provided that no other run could have begun it.
pub(super) async fn unreported_id(run: &Run<'_>, source: &Source, began: i64) -> Result<Option<String>> {
    let (Some(format), Some(store)) = (source.format, &source.path) else { return Ok(None) };
    let mut candidates = Vec::new();
    for listed in transcript::list(format, store.clone(), began).await? {
        let is_here = || fs::canonicalize(&listed.folder).ok() == fs::canonicalize(&run.session.workspace).ok();
        if source.title.as_ref().map_or_else(is_here, |title| *title == listed.title) {
            let name = by_id(source, &listed.id).first().map(Transcript::name).unwrap_or_default();
            if records::cursor(run.core.store.reader(), &run.session.project_id, &name).await?.is_none() {
                candidates.push(listed);
            }
        }
    }
    let Ok([Listed { id, .. }]) = <[Listed; 1]>::try_from(candidates) else { return Ok(None) };
    if source.title.is_some() {
        return Ok(Some(id));
    }
    let others = session::in_project(run.core, &run.session.project_id, began).await?;
    let could_own_it = |other: &tommy_proto::ops::session::Session| {
        let is_alike = other.harness == run.session.harness && other.workspace == run.session.workspace;
        let is_unidentified = other.native_id.is_none() && other.mode == Mode::Interactive;
        other.id != run.session.id && is_alike && (is_unidentified || other.native_id.as_ref() == Some(&id))
    };
    Ok(if others.iter().any(could_own_it) { None } else { Some(id) })
}

/// The files in which the conversation's subagents are recorded.
pub(super) fn subagents(main: &Path, format: Option<Format>) -> Vec<PathBuf> {
    use Format::*;
    match format {
        Some(Claude) => {
            let folder = main.with_extension("").join("subagents");
            let workflows = children(&folder.join("workflows")).flat_map(|workflow| children(&workflow));
            let is_transcript = |path: &PathBuf| name_ends(path, ".jsonl") && !path.ends_with("journal.jsonl");
            children(&folder).chain(workflows).filter(is_transcript).collect()
        }
        Some(Codex) => rollouts::subagents(main),
        Some(Gemini | Copilot | Cursor | Aider | Goose | Opencode | Hermes | Vibe) | None => Vec::new(),
    }
}

/// In descending order of name.
pub(super) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<PathBuf> = disk::entries(folder).collect();
    paths.sort_unstable();
    paths.into_iter().rev()
}

pub(super) fn name_ends(path: &Path, ending: &str) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes())
}
