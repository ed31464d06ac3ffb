//! Takes back what a rewind has cut from a conversation. A transcript only grows, so that part is read a second time.

use std::{collections::HashSet, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Cursor, Item, Reader, claude_user, file, lines,
    reader::{short_digest, string},
};
use crate::knowledge::journal::rollouts;

/// How many of the latest exchange's records are remembered. A parent further back only costs a search.
const RECENT_RECORDS: usize = 64;
/// A transcript whose links lead nowhere is searched only this often, since each search reads all of it.
const MOST_VAIN_SEARCHES: u32 = 50;

pub(super) enum Rewind {
    /// Claude Code goes on from the record with this id, or from the start.
    ToRecord(Option<String>),
    /// Codex goes on in a new file, from before this line of the thread's earlier files.
    ToOrdinal(u64),
    /// Earlier releases of Codex drop this many of the latest turns.
    ByTurns(u64),
}

/// The end of a Claude Code conversation's live branch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Branch {
    /// Digests of the ids of the latest prompt and the records after it.
    recent: Vec<u32>,
    vain_searches: u32,
}

/// Notes a message whose parent comes before the latest prompt. Parallel tool calls branch too, but within an exchange.
pub(super) fn follow_claude(record: &Value, reader: &mut Reader) {
    let (Some(id), Some(parent)) = (record["uuid"].as_str(), record.get("parentUuid")) else { return };
    let branch = &mut reader.cursor.branch;
    let is_prompt = claude_user::is_prompt(record);
    let leaves_branch = match parent.as_str() {
        Some(parent) => record["type"] != "assistant" && !branch.recent.contains(&short_digest(parent)),
        None => is_prompt && !branch.recent.is_empty(),
    };
    // A fork starts with a copy of its original, where those turns may still be live.
    if leaves_branch && record["forkedFrom"].is_null() && branch.vain_searches < MOST_VAIN_SEARCHES {
        reader.rewind = Some(Rewind::ToRecord(parent.as_str().map(String::from)));
    }
    if is_prompt {
        branch.recent.clear();
    } else if branch.recent.len() >= RECENT_RECORDS {
        branch.recent.remove(0);
    }
    branch.recent.push(short_digest(id));
}

/// Reports what the record that was just read has rewound, if anything.
pub(super) fn take_back(path: &Path, reader: &mut Reader) {
    let Some(rewind) = reader.rewind.take() else { return };
    let end = reader.cursor.offset;
    let earlier = || file::lines(path).take_while(move |(start, _)| *start < end).map(|(_, line)| line);
    let mut rewound = Reader::new(Cursor::default(), reader.cursor.format, true);
    match rewind {
        Rewind::ToRecord(parent) => branches_from(parent, earlier(), &mut rewound),
        Rewind::ByTurns(count) => last_turns(count, earlier(), &mut rewound),
        Rewind::ToOrdinal(first) => {
            let records = rollouts::predecessors(path).into_iter().flat_map(|path| file::records(&path));
            let is_cut = |record: &Value| record["ordinal"].as_u64().is_some_and(|ordinal| ordinal >= first);
            records.filter(is_cut).for_each(|record| lines::parse(&record, &mut rewound));
        }
    }
    if rewound.items.is_empty() {
        reader.cursor.branch.vain_searches += 1;
    }
    reader.items.extend(rewound.items.into_iter().filter_map(|item| match item {
        Item::Said { speaker, id, text, at } => Some(Item::Unsaid { speaker, id, text, at }),
        Item::Edited { call, .. } => Some(Item::CallFailed { call }),
        _ => None,
    }));
}

/// Reads the prompts that descend from `parent`, and all that descends from them.
fn branches_from(parent: Option<String>, earlier: impl Iterator<Item = String>, rewound: &mut Reader) {
    let parent = parent.unwrap_or_default();
    let mut descendants = HashSet::from([parent.clone()]);
    let mut cut = HashSet::new();
    let mut is_linked = false;
    let records = earlier.skip_while(|line| !line.contains(&parent)).filter_map(|line| line.parse::<Value>().ok());
    for record in records.filter(|record| record["uuid"].is_string() && record["isSidechain"] != true) {
        let id = string(&record["uuid"]).to_owned();
        let its_parent = string(&record["parentUuid"]);
        is_linked |= !its_parent.is_empty();
        if cut.contains(its_parent) || (descendants.contains(its_parent) && claude_user::is_prompt(&record)) {
            cut.insert(id);
            lines::parse(&record, rewound);
        } else if descendants.contains(its_parent) {
            descendants.insert(id);
        }
    }
    // Where no record names a parent, having none is no rewind to the start.
    if !is_linked {
        rewound.items.clear();
    }
}

/// Reads the last `count` turns that earlier rewinds have left. A turn starts with a message of the user's.
fn last_turns(count: u64, earlier: impl Iterator<Item = String>, rewound: &mut Reader) {
    let mut starts = Vec::new();
    let drop_last =
        |count: u64, starts: &mut Vec<usize>| starts.drain(starts.len().saturating_sub(count as usize)..).next();
    for record in earlier.filter_map(|line| line.parse::<Value>().ok()) {
        let payload = &record["payload"];
        if payload["type"] == "user_message" || payload["item"]["type"] == "UserMessage" {
            starts.push(rewound.items.len());
        }
        lines::parse(&record, rewound);
        if let Some(Rewind::ByTurns(count)) = rewound.rewind.take()
            && let Some(start) = drop_last(count, &mut starts)
        {
            rewound.items.truncate(start);
        }
    }
    let start = drop_last(count, &mut starts).unwrap_or(rewound.items.len());
    rewound.items.drain(..start);
}
