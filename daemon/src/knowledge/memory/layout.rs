//! Fits a briefing's sections into its size. No I/O.

use std::collections::HashSet;

use tommy_proto::ops::{
    curate::Reason,
    memory::{Hit, kind},
};

use super::{
    decisions::{DECIDED, REVERSED},
    frame, prose,
    query::Query,
};

/// Under 8 KB however that is counted, with room for the remark that memnos was left out.
/// Limit (memory): Bytes in a briefing. It says so if constraints are left out.
const BRIEFING_BYTES: usize = 7600;
const BODY_BYTES: usize = BRIEFING_BYTES - frame::OVERHEAD;
/// A note is shown whole or only pointed to, since half a note can say the opposite of the whole.
/// Limit (memory): Bytes of a note in a briefing. It is pointed to, and never cut.
const LONGEST_NOTE_BYTES: usize = 2400;
const TURN_BYTES: usize = 500;
/// A section's first summary may have the larger size.
const SUMMARY_BYTES: usize = 1400;
const FIRST_SUMMARY_BYTES: usize = 3500;
/// Room for the remark that some constraints did not fit.
const REMARK_BYTES: usize = 90;
const OUTCOME: &str = "Outcome:";

pub(super) struct Section {
    title: &'static str,
    /// The bytes that it gets before any section gets more.
    share: usize,
    /// Whether the briefing says so when some of the items do not fit.
    warns_if_cut: bool,
    items: Vec<Item>,
}

struct Item {
    id: String,
    why: String,
    digest: i64,
    /// The digests of the decisions that it shows, if it is a session's record.
    decided: Vec<i64>,
    /// If it is a turn, the words that it is shown for.
    gist: Option<Vec<String>>,
    entry: String,
    is_shown: bool,
}

impl Section {
    pub(super) fn of_constraints(hits: &[Hit]) -> Self {
        let why = |hit: &Hit| match hit.kind == kind::CONSTRAINT {
            true => "it is a constraint, which every session is told".into(),
            false => "you pinned it".into(),
        };
        Self { warns_if_cut: true, ..Self::new("Pinned constraints", 2200, hits, &Query::default(), &why) }
    }

    /// `why` says what puts a memory in this section.
    pub(super) fn new(
        title: &'static str,
        share: usize,
        hits: &[Hit],
        query: &Query,
        why: &dyn Fn(&Hit) -> String,
    ) -> Self {
        let first_summary = hits.iter().find(|hit| hit.kind == kind::SUMMARY).map(|hit| &hit.id);
        let item = |hit: &Hit| {
            let shown = match hit.kind.as_str() {
                kind::TURN => prose::excerpt(&hit.text, query, TURN_BYTES),
                kind::SUMMARY if first_summary == Some(&hit.id) => shortened_summary(&hit.text, FIRST_SUMMARY_BYTES),
                kind::SUMMARY => shortened_summary(&hit.text, SUMMARY_BYTES),
                _ if hit.truncated || hit.text.len() > LONGEST_NOTE_BYTES => {
                    "(too long to show here; tommy_recall finds it)".into()
                }
                _ => hit.text.clone(),
            };
            let entry = frame::entry(hit, &shown);
            let lines = hit.text.lines().filter(|line| hit.kind == kind::SUMMARY && shown.contains(line));
            let digest = prose::digest(&hit.text);
            let decided = lines.map(|line| prose::digest(line.trim_start_matches(DECIDED)));
            // A record of one line must not count as a copy of itself.
            let decided = decided.filter(|line| *line != digest).collect();
            let gist = (hit.kind == kind::TURN).then(|| gist(hit, &shown));
            Item { id: hit.id.clone(), why: why(hit), digest, decided, gist, entry, is_shown: false }
        };
        Self { title, share, warns_if_cut: false, items: hits.iter().map(item).collect() }
    }
}

/// The turn and its corrections, and its answer if it is a request.
fn gist(turn: &Hit, shown: &str) -> Vec<String> {
    let is_request = turn.speaker.as_deref() == Some("user");
    let sequels = turn.followed_by.iter().enumerate();
    let needed = sequels.filter(|(position, sequel)| sequel.is_correction || is_request && *position == 0);
    needed.map(|(_, sequel)| &*sequel.text).chain([shown]).map(frame::escaped).collect()
}

/// Cuts and drops the details first, and then the earliest decisions, since a later one may overrule them.
fn shortened_summary(text: &str, max_bytes: usize) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let length = |lines: &[String]| lines.iter().map(|line| line.len() + 3).sum::<usize>();
    let is_decided = |line: &String| line.starts_with(DECIDED) || line.starts_with(REVERSED);
    if length(&lines) > max_bytes {
        for line in &mut lines {
            *line = prose::clip_keeping_correction(line, if is_decided(line) { SUMMARY_BYTES - 10 } else { 240 });
        }
    }
    while length(&lines) > max_bytes {
        let detail =
            lines.iter().rposition(|line| !is_decided(line) && !line.starts_with(OUTCOME)).filter(|&at| at > 0);
        let has_several = lines.iter().filter(|line| is_decided(line)).count() > 1;
        lines.remove(detail.or(lines.iter().position(|line| is_decided(line) == has_several)).unwrap_or(0));
    }
    lines.join(" | ")
}

/// Shows each section's first entry, then what fits in its share, and then whatever else fits. Nothing is shown twice.
/// Also gives the reason for each memory that is shown.
pub(super) fn fit(mut sections: Vec<Section>) -> (String, Vec<Reason>) {
    let heading = |section: &Section| format!("## {}\n", section.title);
    let mut room = BODY_BYTES - REMARK_BYTES - sections.iter().map(|section| heading(section).len()).sum::<usize>();
    let mut ids = HashSet::new();
    let mut texts = HashSet::new();
    for round in [Round::First, Round::Share, Round::Rest] {
        for section in &mut sections {
            let mut used: usize = section.items.iter().filter(|item| item.is_shown).map(|item| item.entry.len()).sum();
            for item in &mut section.items {
                let size = item.entry.len();
                let is_due = match round {
                    Round::First => used == 0,
                    Round::Share => used + size <= section.share,
                    Round::Rest => true,
                };
                if is_due && size <= room && !ids.contains(&item.id) && texts.insert(item.digest) {
                    ids.insert(item.id.clone());
                    texts.extend(&item.decided);
                    item.is_shown = true;
                    used += size;
                    room -= size;
                }
            }
        }
    }
    // A decision may have been given its place before the record that holds it too.
    let shown = sections.iter().flat_map(|section| &section.items).filter(|item| item.is_shown);
    let in_records: HashSet<i64> = shown.flat_map(|item| item.decided.clone()).collect();
    for section in sections.iter_mut().filter(|section| !section.warns_if_cut) {
        section.items.retain(|item| !in_records.contains(&item.digest));
    }
    drop_repeated_turns(&mut sections);
    let mut body = String::new();
    for section in &sections {
        let entries: String = section.items.iter().filter(|item| item.is_shown).map(|item| &*item.entry).collect();
        if !entries.is_empty() {
            body += &(heading(section) + &entries);
        }
        if section.warns_if_cut && section.items.iter().any(|item| !texts.contains(&item.digest)) {
            body += "(More constraints are in force than fit here. tommy_recall finds them by subject.)\n";
        }
    }
    let shown = sections.into_iter().flat_map(|section| section.items).filter(|item| item.is_shown);
    (body, shown.map(|Item { id, why, .. }| Reason { id, why }).collect())
}

/// A turn may already be there in its session's record, or as what followed another turn.
fn drop_repeated_turns(sections: &mut [Section]) {
    let unpinned = sections.iter_mut().filter(|section| !section.warns_if_cut);
    let mut items: Vec<&mut Item> = unpinned.flat_map(|section| &mut section.items).collect();
    for position in 0..items.len() {
        let Item { id, gist: Some(gist), is_shown: true, .. } = &*items[position] else { continue };
        let has_gist = |other: &Item| gist.iter().all(|words| other.entry.contains(words));
        if let Some(holder) = items.iter().position(|other| other.is_shown && other.id != *id && has_gist(other)) {
            items[position].is_shown = false;
            // It now stands for that turn too, so it has to stay.
            items[holder].gist = None;
        }
    }
}

#[derive(Clone, Copy)]
enum Round {
    First,
    Share,
    Rest,
}
