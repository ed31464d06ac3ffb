//! Writes what was said into memory: without secrets, without Tommy's own words, and under keys that never change.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use tommy_proto::{Result, text};

use super::{
    records,
    transcript::{Item, Speaker},
};
use crate::{
    base::{redact::Redactor, store::Transaction},
    knowledge::memory::{self, Collection, Turn},
};

/// A longer turn is stored in pieces, and a very long one loses its middle.
/// Limit (journal): Bytes in a turn. It is stored in pieces.
pub(super) const PIECE_BYTES: usize = 16_000;
/// Limit (journal): Pieces of a turn. The middle is dropped.
const MOST_PIECES: usize = 8;

/// A text repeats the prompt if it has this many of the prompt's lines that are too long to match by chance.
const ECHOED_LINES: usize = 3;
const LONG_LINE_BYTES: usize = 30;

/// Journals one session, or one imported conversation.
#[derive(Clone)]
pub(super) struct Recorder {
    pub project_id: String,
    pub collection: Collection,
    pub session: String,
    pub harness: String,
    pub workspace: PathBuf,
    pub redactor: Redactor,
    pub prompt: Prompt,
    /// If set, no turns and no summary are stored. The transcript is still read to its end, for its usage and so that
    /// a later session does not journal these turns.
    pub is_off_record: bool,
}

/// The lines that Tommy gave the harness.
#[derive(Clone, Default)]
pub(super) struct Prompt {
    instructions: HashSet<String>,
    task: HashSet<String>,
}

impl Prompt {
    pub(super) fn load(run_files: &Path, redactor: &Redactor) -> Self {
        let lines = |name: &str| -> HashSet<String> {
            let text = std::fs::read_to_string(run_files.join(name)).unwrap_or_default();
            redactor.redact(&text).lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
        };
        let task = lines("task.md");
        Self { instructions: &lines("prompt.md") - &task, task }
    }

    /// The text without the prompt's lines, or `None` if it does not repeat the prompt. Some harnesses can only be
    /// given the prompt as the user's words, and some print it.
    fn without_echo(&self, speaker: Speaker, text: &str) -> Option<String> {
        let shared: Vec<_> = text.lines().map(str::trim).filter(|line| self.instructions.contains(*line)).collect();
        let long_lines = shared.iter().filter(|line| line.len() >= LONG_LINE_BYTES).count();
        // A short prompt has few long lines, but the label of one of its layers is as sure a sign.
        let has_label = shared.iter().any(|line| line.starts_with("<!-- "));
        if long_lines < ECHOED_LINES && !has_label {
            return None;
        }
        let is_echo = |line: &str| {
            self.instructions.contains(line) || (speaker == Speaker::Assistant && self.task.contains(line))
        };
        Some(text.lines().filter(|line| !is_echo(line.trim())).collect::<Vec<_>>().join("\n"))
    }
}

impl Recorder {
    /// `identity` tells this turn from others with the same words.
    pub(super) fn turns(&self, speaker: Speaker, identity: &str, said: &str, at: Option<i64>) -> Vec<Turn> {
        if self.is_off_record {
            return Vec::new();
        }
        let clean = self.redactor.redact(said);
        let own = memory::strip_recalled(&clean);
        // The briefing goes first, while its frame is whole. The prompt's other lines are known one by one.
        let own = self.prompt.without_echo(speaker, &own).unwrap_or_else(|| own.into_owned());
        let turn = |(index, piece): (usize, &str)| {
            let digest = Sha256::digest(format!("{identity}\0{}\0{index}\0{piece}", speaker.as_str()));
            Turn { key: hex::encode(&digest[..16]), speaker: speaker.as_str().into(), text: piece.into(), at }
        };
        pieces(own.trim()).into_iter().enumerate().map(turn).collect()
    }

    /// With its id and time, a transcript's turn is the same in a resumed or forked copy of the conversation.
    pub(super) fn transcribed(&self, speaker: Speaker, id: &str, said: &str, at: Option<i64>) -> Vec<Turn> {
        let identity = at.map_or_else(|| format!("{id}@{}", self.session), |at| format!("{id}@{at}"));
        self.turns(speaker, &identity, said, at)
    }

    /// How many of the turns were new.
    pub(super) async fn add(&self, tx: &mut Transaction, turns: Vec<Turn>) -> Result<usize> {
        memory::add_turns(tx, &self.collection, &self.session, &self.harness, turns).await
    }

    pub(super) async fn note_edits(&self, tx: &mut Transaction, items: &[Item]) -> Result<()> {
        for item in items {
            match item {
                Item::Edited { call, path } => {
                    let path = Path::new(path);
                    let inside = path.strip_prefix(&self.workspace).or(path.strip_prefix(".")).unwrap_or(path);
                    let shown = text::one_line(&self.redactor.redact(&inside.to_string_lossy()), 300);
                    records::add_edit(tx, &self.session, call, &shown).await?;
                }
                Item::CallFailed { call } => records::drop_edits(tx, &self.session, call).await?,
                Item::Said { .. } | Item::Unsaid { .. } | Item::Moved { .. } | Item::Used { .. } => {}
            }
        }
        Ok(())
    }
}

fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let most = &text[..text.floor_char_boundary(PIECE_BYTES)];
        let line_end = most.rfind('\n').or(most.rfind(' ')).filter(|&end| end > PIECE_BYTES / 2 && most != text);
        let (piece, rest) = text.split_at(line_end.unwrap_or(most.len()));
        pieces.push(piece.trim());
        text = rest;
    }
    if pieces.len() > MOST_PIECES {
        pieces.drain(MOST_PIECES / 2..pieces.len() - MOST_PIECES / 2);
    }
    pieces
}
