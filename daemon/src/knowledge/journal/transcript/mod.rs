//! Reads each harness's record of a conversation into the same few kinds of item, a bounded batch at a time.

mod aider;
mod chat;
mod claude;
mod claude_user;
mod codex;
mod copilot;
mod database;
mod file;
mod gemini;
mod glance;
mod goose;
mod hermes;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod lines;
mod opencode;
mod reader;
mod rewind;
#[cfg(test)]
mod tests;
mod vibe;

use std::path::PathBuf;

pub(crate) use database::Listed;
pub(crate) use file::{content_from, first_records, is_compressed, records};
pub(crate) use glance::{Glance, glance};
pub(crate) use reader::{Cursor, Item, PROPOSED_PLAN, Reader, Speaker, split_pick};
use serde::{Deserialize, Serialize};
use tommy_proto::{IoContext, Result};

use super::Format;
use crate::base::disk;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// `None`: told from the content.
    pub format: Option<Format>,
    /// A file, a database, or Vibe's folder.
    pub path: PathBuf,
    /// Which of a database's conversations.
    #[serde(default)]
    pub id: Option<String>,
}

impl Transcript {
    pub(crate) fn file(format: Option<Format>, path: PathBuf) -> Self {
        // A hook and a search may reach one file by different links, and the file may not exist yet.
        let given = path.clone();
        let real = disk::read(&path, move || {
            let real =
                given.ancestors().find_map(|part| Some((part.canonicalize().ok()?, given.strip_prefix(part).ok()?)));
            Ok(real.map(|(existing, rest)| existing.iter().chain(rest).collect::<PathBuf>()))
        });
        Self { format, path: real.ok().flatten().unwrap_or(path), id: None }
    }

    /// Identifies the conversation, whichever session reads it.
    pub(crate) fn name(&self) -> String {
        format!("{}{}", self.path.display(), self.id.as_ref().map(|id| format!("#{id}")).unwrap_or_default())
    }

    /// The next batch after `cursor`. Unless `is_over`, what the harness may still be writing is left for later.
    pub(crate) async fn read(&self, cursor: Cursor, is_over: bool) -> Result<Reader> {
        let mut reader = Reader::new(cursor, self.format, is_over);
        if !disk::exists(&self.path)? {
            return Ok(reader);
        }
        let storage = self.format.map_or(Storage::Lines, storage);
        if let (Storage::Database(schema), Some(id)) = (storage, &self.id) {
            database::read(&self.path, schema, id, &mut reader).await?;
            return Ok(reader);
        }
        let path = self.path.clone();
        disk::read(&self.path, move || {
            let read = match storage {
                Storage::VibeFolder if path.is_dir() => vibe::read,
                Storage::Lines | Storage::VibeFolder | Storage::Database(_) => lines::read,
            };
            read(&path, &mut reader).doing("read", &path)?;
            Ok(reader)
        })
    }
}

/// The conversations that began at or after `since`, for a harness that keeps them all in one store.
pub(crate) async fn list(format: Format, store: PathBuf, since: i64) -> Result<Vec<Listed>> {
    if !disk::exists(&store)? {
        return Ok(Vec::new());
    }
    match storage(format) {
        Storage::Database(schema) => database::list(&store, schema, since).await,
        Storage::VibeFolder => disk::read(&store.clone(), move || Ok(vibe::list(&store, since))),
        Storage::Lines => Ok(Vec::new()),
    }
}

#[derive(Clone, Copy)]
enum Storage {
    Lines,
    Database(&'static database::Schema),
    VibeFolder,
}

fn storage(format: Format) -> Storage {
    match format {
        Format::Claude | Format::Codex | Format::Gemini | Format::Copilot | Format::Cursor | Format::Aider => {
            Storage::Lines
        }
        Format::Goose => Storage::Database(&goose::SCHEMA),
        Format::Opencode => Storage::Database(&opencode::SCHEMA),
        Format::Hermes => Storage::Database(&hermes::SCHEMA),
        Format::Vibe => Storage::VibeFolder,
    }
}
