//! What a launch is told about its project.

use std::collections::HashSet;

use tommy_proto::{
    Result, SessionId,
    ops::{
        curate::Reason,
        memory::{Hit, kind},
        session::Mode,
    },
};

use super::{
    collection::Collection,
    decisions::DECIDED,
    frame::{self, strip_recalled},
    hits,
    layout::{Section, fit},
    marks, offer,
    query::{MAX_QUERY_BYTES, Query},
    recall, remote,
    search::{Found, best},
    seen, terms,
};
use crate::{base::words, knowledge::journal, state::config::Scope};

/// Limit (memory): Constraints that a briefing chooses from, and pinned memories. Older ones are left to recall.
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

/// Limit (memory): Words of the task in the reason for a line. Later ones are not named.
const WORDS_IN_A_REASON: usize = 8;

/// Empty for a project with no memories.
pub async fn briefing(scope: &Scope, session: &SessionId, mode: Mode, task: Option<&str>) -> Result<String> {
    let (text, shown) = counted(scope, mode, task).await?;
    remote::mark_told(&scope.core, session, &shown).await?;
    seen::mark(&scope.core, session, shown);
    Ok(text)
}

/// `briefing`, for a call of a harness that is no session.
pub(crate) async fn briefing_for_one_call(scope: &Scope, task: Option<&str>) -> Result<String> {
    Ok(counted(scope, Mode::Interactive, task).await?.0)
}

/// What `briefing` would give, and why each memory is in it. Nothing counts as briefed.
pub(crate) async fn preview_briefing(scope: &Scope, task: Option<&str>) -> Result<(String, Vec<Reason>)> {
    compose(scope, Mode::Headless, task).await
}

/// The text, and the ids of the memories in it.
async fn counted(scope: &Scope, mode: Mode, task: Option<&str>) -> Result<(String, Vec<String>)> {
    let (text, reasons) = compose(scope, mode, task).await?;
    let shown = ids_of(reasons);
    marks::count_as_briefed(&Collection::named(scope, ""), &shown);
    Ok((text, shown))
}

fn ids_of(reasons: Vec<Reason>) -> Vec<String> {
    reasons.into_iter().map(|reason| reason.id).collect()
}

/// A briefing's constraints alone, less those with these ids, and the ids of those in it. It asks nothing of memnos.
pub(super) async fn constraints_except(scope: &Scope, known: &HashSet<String>) -> Result<(String, Vec<String>)> {
    let (mut constraints, _) = stored(scope, &Collection::named(scope, "")).await?;
    constraints.extend(remote::constraints_last_seen(scope).await?);
    constraints.retain(|constraint| !known.contains(&constraint.id));
    let (body, shown) = fit(vec![Section::of_constraints(&constraints)]);
    Ok((frame::framed(&body), ids_of(shown)))
}

async fn compose(scope: &Scope, mode: Mode, task: Option<&str>) -> Result<(String, Vec<Reason>)> {
    journal::follow_checkout(scope).await;
    let collection = Collection::named(scope, "");
    let redactor = scope.redactor();
    let task = strip_recalled(task.unwrap_or_default());
    let task = redactor.redact(task.trim());
    let mut query = Query::parse(&task);
    // Asking reads memnos's settings, which may hang. It starts first, so that no database connection is held meanwhile.
    let (answer, notes, relevant) = tokio::join!(
        remote::ask(scope, &task, "", RELEVANT, mode),
        stored(scope, &collection),
        relevant(scope, &collection, &mut query),
    );
    let (mut constraints, mut notes) = notes?;
    let mut take = |kind: &str| notes.extract_if(.., |hit| hit.kind == kind).collect::<Vec<_>>();
    let mut sessions = take(kind::SUMMARY);
    let mut decisions = take(kind::DECISION);
    constraints.extend(answer.constraints);
    let relevant =
        recall::merged(relevant?, remote::as_hits(scope, &collection, answer.matches, &query).await?, RELEVANT);
    let older = sessions.split_off(LATEST_SESSIONS.min(sessions.len())).into_iter();
    let older: Vec<Hit> = older.filter_map(|summary| only_decisions(summary, &decisions)).collect();
    decisions.extend(older);
    decisions.sort_by_key(|hit| std::cmp::Reverse(hit.created_at));

    let section = |title, share, hits: &[Hit], why: &str| Section::new(title, share, hits, &query, &|_| why.into());
    let (mut body, shown) = fit(vec![
        Section::of_constraints(&constraints),
        section("Latest sessions", 1900, &sessions, "it is the record of one of the latest sessions"),
        Section::new("Relevant to this task", 1700, &relevant, &query, &why_relevant(&task, &query)),
        section("Decisions", 2000, &decisions, "it is one of the latest decisions, and nothing has replaced it"),
        section("Recent notes", 500, &notes, "it is one of the latest notes"),
        section("From the team", 0, &answer.nearest, "it is among the nearest of your team's notes on memnos"),
    ]);
    body.extend(answer.left_out.map(|reason| format!("({})\n", tommy_proto::text::one_line(&reason, 300))));
    Ok((frame::framed(&body), shown))
}

async fn relevant(scope: &Scope, collection: &Collection, query: &mut Query) -> Result<Vec<Hit>> {
    let found = best(collection, query, RELEVANT).await?;
    hits::hits(scope, &offer::worth_briefing(query, found), query).await
}

/// Names the task's words that a hit has, as the task spells them.
fn why_relevant<'a>(task: &'a str, query: &Query) -> impl Fn(&Hit) -> String + 'a {
    let mut unnamed: HashSet<&str> = query.terms.iter().map(|term| &*term.text).collect();
    let mut spellings = Vec::new();
    for word in words::runs(&task[..task.floor_char_boundary(MAX_QUERY_BYTES)], |c| c.is_alphanumeric() || c == '_') {
        let terms = terms::for_query(word).into_iter().filter(|term| unnamed.remove(&*term.text));
        spellings.extend(terms.map(|term| (term.text, word)));
    }
    move |hit| {
        let held = terms::for_index(&hit.text[..hit.text.floor_char_boundary(MAX_QUERY_BYTES)]);
        let held: HashSet<&str> = terms::stored(&held).collect();
        let mut shared: Vec<&str> =
            spellings.iter().filter(|(term, _)| held.contains(&**term)).map(|it| it.1).collect();
        shared.dedup();
        shared.truncate(WORDS_IN_A_REASON);
        match &shared[..] {
            [] if hit.created_at.is_none() => "memnos finds it close to the task".into(),
            [] => "it, or a turn beside it, shares words with the task".into(),
            _ => format!("it shares these words with the task: {}", shared.join(", ")),
        }
    }
}

/// What a briefing holds whatever the task, newest first: the constraints and pinned memories, and the rest.
async fn stored(scope: &Scope, collection: &Collection) -> Result<(Vec<Hit>, Vec<Hit>)> {
    let reader = scope.core.store.reader();
    let Some(info) = collection.info(reader).await? else { return Ok(Default::default()) };
    let query = sqlx::query_scalar(
        "WITH live AS NOT MATERIALIZED (
             SELECT key, kind, created_at FROM memories INDEXED BY notes_by_kind
             WHERE shelf = ?1 AND kind != 'turn' AND replaced_by IS NULL
         )
         SELECT key FROM (
             SELECT * FROM (SELECT * FROM live WHERE kind = 'constraint' ORDER BY created_at DESC, key DESC LIMIT ?2 + 0)
             UNION SELECT * FROM (SELECT * FROM live WHERE kind = 'summary' ORDER BY created_at DESC, key DESC LIMIT ?3 + 0)
             UNION SELECT * FROM (SELECT * FROM live WHERE kind = 'decision' ORDER BY created_at DESC, key DESC LIMIT ?4 + 0)
             UNION SELECT * FROM (
                 SELECT key, kind, created_at FROM memories INDEXED BY notes_by_age
                 WHERE shelf = ?1 AND kind NOT IN ('turn', 'summary', 'constraint', 'decision', 'commit') AND replaced_by IS NULL
                 ORDER BY created_at DESC, key DESC LIMIT ?5 + 0
             )
         ) ORDER BY created_at DESC, key DESC",
    );
    let query = query.bind(info.number).bind(CONSTRAINTS).bind(SESSIONS).bind(DECISIONS).bind(RECENT_NOTES);
    let mut keys: Vec<i64> = query.fetch_all(reader).await?;
    let (pinned_keys, pinned_ids): (Vec<_>, Vec<_>) =
        marks::pinned(reader, info.number, CONSTRAINTS).await?.into_iter().unzip();
    keys.retain(|key| !pinned_keys.contains(key));
    let found: Vec<Found> = pinned_keys.into_iter().chain(keys).map(Found::at).collect();
    let hits = hits::hits(scope, &found, &Query::default()).await?;
    Ok(hits.into_iter().partition(|hit| hit.kind == kind::CONSTRAINT || pinned_ids.contains(&hit.id)))
}

/// The lines of a record that state a decision which is not among `known`.
fn only_decisions(summary: Hit, known: &[Hit]) -> Option<Hit> {
    let is_new =
        |line: &&str| line.strip_prefix(DECIDED).is_some_and(|it| known.iter().all(|hit| hit.text != it.trim()));
    let decided: Vec<&str> = summary.text.lines().filter(is_new).collect();
    let text = decided.join("\n");
    (!text.is_empty()).then_some(Hit { text, ..summary })
}
