//! A memory in words, for the list, `show` and the browser.

use tommy_proto::{ops::curate::Memory, text};

use crate::cli::{counted, table_or};

pub(super) const NOTHING_YET: &str = "This project remembers nothing yet. `tommy remember TEXT` adds a note.";
/// Limit (command line): Bytes of a memory in `tommy memory list`. `tommy memory show` has all of it.
const LISTED_BYTES: usize = 160;
/// Limit (command line): Bytes of a turn around the memory in `tommy memory show`. `--json` has all of it.
const TURN_BYTES: usize = 600;

pub(super) fn table(memories: &[Memory]) -> String {
    let row = |memory: &Memory| {
        let Memory { released: hit, added } = memory;
        let text = text::one_line(&hit.text, LISTED_BYTES);
        [added.short_id.clone(), kind(memory), hit.source.clone(), age(memory), added.briefed.to_string(), text]
    };
    table_or(NOTHING_YET, ["ID", "KIND", "SOURCE", "AGE", "BRIEFED", "TEXT"], memories.iter().map(row))
}

/// `shown` is a memory and then the turns around it.
pub(super) fn in_full(shown: &[Memory]) -> String {
    let Some((memory, around)) = shown.split_first() else { return String::new() };
    let mut lines = vec![format!("{}  {}", memory.id, about(memory)), String::new(), memory.text.clone()];
    lines.extend(remarks(memory));
    if !around.is_empty() {
        lines.push(format!("\nIn session {}:", memory.session.as_deref().unwrap_or_default()));
        lines.extend(turns(shown).map(|(turn, is_source)| {
            let mark = if is_source { '>' } else { ' ' };
            format!("{mark} {}  {}", turn.added.short_id, said(turn))
        }));
    }
    lines.join("\n")
}

/// The turns among `shown` in their order, and for each whether the memory is that turn or was taken from it.
fn turns(shown: &[Memory]) -> impl Iterator<Item = (&Memory, bool)> {
    let source = shown.first().map(|memory| memory.added.turn.as_ref().unwrap_or(&memory.released.id));
    let mut turns: Vec<&Memory> = shown.iter().filter(|memory| memory.added.position.is_some()).collect();
    turns.sort_by_key(|turn| turn.added.position);
    turns.into_iter().map(move |turn| (turn, Some(&turn.released.id) == source))
}

fn said(turn: &Memory) -> String {
    let speaker = turn.speaker.as_ref().map(|speaker| format!("{speaker}: ")).unwrap_or_default();
    text::one_line(&format!("{speaker}{}", turn.text), TURN_BYTES)
}

fn about(memory: &Memory) -> String {
    let briefed = counted(memory.added.briefed as usize, "time");
    text::one_line(&format!("{} from {}, {} old, briefed {briefed}", kind(memory), memory.source, age(memory)), 400)
}

/// Reasons to doubt it.
fn remarks(memory: &Memory) -> Vec<String> {
    let mut remarks = Vec::new();
    remarks.extend(memory.added.replaced_by.as_ref().map(|newer| format!("(replaced by {newer})")));
    if memory.stale {
        remarks.push(format!("(stale: {} no longer there)", memory.missing_files.join(", ")));
    }
    let corrections = memory.followed_by.iter().filter(|sequel| sequel.is_correction);
    remarks.extend(corrections.map(|sequel| format!("(later: {})", text::one_line(&sequel.text, TURN_BYTES))));
    remarks
}

pub(super) fn age(memory: &Memory) -> String {
    memory.created_at.map(text::age).unwrap_or_default()
}

pub(super) fn kind(memory: &Memory) -> String {
    let standing = &memory.added;
    let marks = [(standing.pinned, "pinned"), (standing.inferred, "inferred"), (standing.edited, "edited")];
    let marks = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark);
    marks.chain([memory.kind.as_str()]).collect::<Vec<_>>().join(" ")
}
