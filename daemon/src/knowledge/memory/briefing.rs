//! What a launch is told about its project.

use std::collections::HashSet;

use tommy_proto::{
    Result, SessionId,
    ops::{
        memory::{Hit, kind},
        session::Mode,
    },
};

use super::{
    collection::Collection,
    frame::{self, strip_recalled},
    hits, prose,
    query::Query,
    recall, remote,
    search::Found,
    seen,
};
use crate::state::config::Scope;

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

/// Limit (memory): Constraints that a briefing chooses from. Older ones are left to recall.
const CONSTRAINTS: i64 = 80;
/// Limit (memory): Search hits that a briefing chooses from. Weaker ones are left to recall.
const RELEVANT: usize = 8;
const LATEST_SESSIONS: usize = 3;
/// How many sessions back decisions are looked for.
/// Limit (memory): Sessions that a briefing chooses from. Older ones are left to recall.
const SESSIONS: i64 = 30;
/// Limit (memory): Decisions that a briefing chooses from. Older ones are left to recall.
const DECISIONS: i64 = 20;
/// Limit (memory): Other notes that a briefing chooses from. Older ones are left to recall.
const RECENT_NOTES: i64 = 8;
const DECIDED: &str = "Decided:";
const OUTCOME: &str = "Outcome:";

/// Empty for a project with no memories.
pub async fn briefing(scope: &Scope, session: &SessionId, mode: Mode, task: Option<&str>) -> Result<String> {
    let (text, shown) = compose(scope, mode, task).await?;
    remote::mark_told(&scope.core, session, &shown).await?;
    seen::mark(&scope.core, session, shown);
    Ok(text)
}

/// `briefing`, for no session.
pub(crate) async fn preview_briefing(scope: &Scope, mode: Mode, task: Option<&str>) -> Result<String> {
    Ok(compose(scope, mode, task).await?.0)
}

/// A briefing's constraints alone, less those with these ids, and the ids of those in it. It asks nothing of memnos.
pub(super) async fn constraints_except(scope: &Scope, known: &HashSet<String>) -> Result<(String, Vec<String>)> {
    let mut constraints = stored(scope, &Collection::named(scope, "")).await?;
    constraints.retain(|hit| hit.kind == kind::CONSTRAINT);
    constraints.extend(remote::constraints_last_seen(scope).await?);
    constraints.retain(|constraint| !known.contains(&constraint.id));
    let (body, shown) = fit(vec![Section::of_constraints(&constraints)]);
    Ok((frame::framed(&body), shown))
}

/// The text, and the ids of the memories in it.
async fn compose(scope: &Scope, mode: Mode, task: Option<&str>) -> Result<(String, Vec<String>)> {
    let collection = Collection::named(scope, "");
    let redactor = scope.redactor();
    let task = strip_recalled(task.unwrap_or_default());
    let task = redactor.redact(task.trim());
    let mut query = Query::parse(&task);
    // Asking reads memnos's settings, which may hang. It starts first, so that no database connection is held meanwhile.
    let (answer, notes, relevant) = tokio::join!(
        remote::ask(scope, &task, "", RELEVANT, mode),
        stored(scope, &collection),
        recall::local(scope, &collection, &mut query, RELEVANT),
    );
    let mut notes = notes?;
    let mut take = |kind: &str| notes.extract_if(.., |hit| hit.kind == kind).collect::<Vec<_>>();
    let mut constraints = take(kind::CONSTRAINT);
    let mut sessions = take(kind::SUMMARY);
    let mut decisions = take(kind::DECISION);
    constraints.extend(answer.constraints);
    let relevant =
        recall::merged(relevant?, remote::as_hits(scope, &collection, answer.matches, &query).await?, RELEVANT);
    decisions.extend(sessions.split_off(LATEST_SESSIONS.min(sessions.len())).into_iter().filter_map(only_decisions));
    decisions.sort_by_key(|hit| std::cmp::Reverse(hit.created_at));

    let section = |title, share, hits: Vec<Hit>| Section::new(title, share, &hits, &query);
    let (mut body, shown) = fit(vec![
        Section::of_constraints(&constraints),
        section("Latest sessions", 1900, sessions),
        section("Relevant to this task", 1700, relevant),
        section("Decisions", 800, decisions),
        section("Recent notes", 500, notes),
        section("From the team", 0, answer.nearest),
    ]);
    body.extend(answer.left_out.map(|reason| format!("({})\n", tommy_proto::text::one_line(&reason, 300))));
    Ok((frame::framed(&body), shown))
}

/// What a briefing holds whatever the task, newest first.
async fn stored(scope: &Scope, collection: &Collection) -> Result<Vec<Hit>> {
    let reader = scope.core.store.reader();
    let Some(info) = collection.info(reader).await? else { return Ok(Vec::new()) };
    let query = sqlx::query_scalar(
        "WITH live AS NOT MATERIALIZED (
             SELECT key, kind, created_at FROM memories INDEXED BY notes_by_kind
             WHERE shelf = ?1 AND kind != 'turn' AND replaced_by IS NULL
         )
         SELECT key FROM (
             SELECT * FROM (SELECT * FROM live WHERE kind = 'constraint' ORDER BY created_at DESC, key DESC LIMIT ?2)
             UNION SELECT * FROM (SELECT * FROM live WHERE kind = 'summary' ORDER BY created_at DESC, key DESC LIMIT ?3)
             UNION SELECT * FROM (SELECT * FROM live WHERE kind = 'decision' ORDER BY created_at DESC, key DESC LIMIT ?4)
             UNION SELECT * FROM (
                 SELECT key, kind, created_at FROM memories INDEXED BY notes_by_age
                 WHERE shelf = ?1 AND kind NOT IN ('turn', 'summary', 'constraint', 'decision') AND replaced_by IS NULL
                 ORDER BY created_at DESC, key DESC LIMIT ?5
             )
         ) ORDER BY created_at DESC, key DESC",
    );
    let query = query.bind(info.number).bind(CONSTRAINTS).bind(SESSIONS).bind(DECISIONS).bind(RECENT_NOTES);
    let found: Vec<Found> = query.fetch_all(reader).await?.into_iter().map(Found::at).collect();
    hits::hits(scope, &found, &Query::default()).await
}

fn only_decisions(summary: Hit) -> Option<Hit> {
    let decided: Vec<&str> = summary.text.lines().filter(|line| line.starts_with(DECIDED)).collect();
    let text = decided.join("\n");
    (!text.is_empty()).then_some(Hit { text, ..summary })
}

struct Section {
    title: &'static str,
    /// The bytes that it gets before any section gets more.
    share: usize,
    /// Whether the briefing says so when some of the items do not fit.
    warns_if_cut: bool,
    items: Vec<Item>,
}

struct Item {
    id: String,
    digest: i64,
    entry: String,
    is_shown: bool,
}

impl Section {
    fn of_constraints(hits: &[Hit]) -> Self {
        Self { warns_if_cut: true, ..Self::new("Pinned constraints", 2200, hits, &Query::default()) }
    }

    fn new(title: &'static str, share: usize, hits: &[Hit], query: &Query) -> Self {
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
            Item { id: hit.id.clone(), digest: prose::digest(&hit.text), entry, is_shown: false }
        };
        Self { title, share, warns_if_cut: false, items: hits.iter().map(item).collect() }
    }
}

/// Cuts and drops the details first, and then the earliest decisions, since a later one may overrule them.
fn shortened_summary(text: &str, max_bytes: usize) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let length = |lines: &[String]| lines.iter().map(|line| line.len() + 3).sum::<usize>();
    let is_decided = |line: &String| line.starts_with(DECIDED);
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
fn fit(mut sections: Vec<Section>) -> (String, Vec<String>) {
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
                    item.is_shown = true;
                    used += size;
                    room -= size;
                }
            }
        }
    }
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
    (body, ids.into_iter().collect())
}

#[derive(Clone, Copy)]
enum Round {
    First,
    Share,
    Rest,
}
