//! `tommy spend`: the transcripts' calls, and Tommy's own runs on other harnesses, added up by one grouping.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
};

use jiff::{ToSpan, civil::Date, tz::TimeZone};
use tommy_proto::{
    Code, Env, Error, Result,
    ops::spend::{Grouping, ReportUsage, UsageReport, UsageRow, Used},
};

use super::{count, log::Log, scan};
use crate::{
    base::{service::Context, store},
    knowledge::journal::Format,
    state::{
        config::Scope,
        project, quota,
        spend::{self, Attempt, Launched, Prices},
    },
    team::lease,
};

/// Usage that is the same under every grouping. An empty text is unknown.
struct Part<'a> {
    day: Date,
    harness: &'a str,
    model: &'a str,
    /// The harness's id for the conversation.
    conversation: &'a str,
    folder: &'a str,
    branch: &'a str,
    /// Tommy's attempt that it belongs to.
    attempt: Option<&'a Attempt>,
    used: Used,
}

pub(super) async fn handle(cx: Context, op: ReportUsage) -> Result<UsageReport> {
    let zone = time_zone(&cx.caller.process.env);
    let since = op.since.as_deref().map_or(Ok(i64::MIN), |since| start(since, &zone))?;
    let prices = Prices::load(&cx.core.paths)?;
    let logs = scan::update_all(&cx).await?;
    let launched = spend::launched(&cx.core, &prices).await?;
    let parts = parts(&logs, &launched, &prices, since, &zone);

    let mut report = UsageReport::default();
    report.by = op.by;
    report.rows = rows(&cx, &parts, op.by).await?;
    parts.iter().for_each(|part| report.total.add(&part.used));
    if parts.is_empty() {
        report.total.cost_usd = Some(0.0);
    }
    for used in report.rows.iter_mut().map(|row| &mut row.used).chain([&mut report.total]) {
        used.cost_usd = used.cost_usd.map(spend::round);
    }
    let unpriced = parts.iter().filter(|part| part.used.unpriced_tokens > 0 && !part.model.is_empty());
    report.unpriced_models =
        unpriced.map(|part| part.model).collect::<BTreeSet<_>>().into_iter().map(Into::into).collect();
    report.prices_as_of = prices.as_of.clone();
    report.quota = quota::list(&cx.core).await?;
    Ok(report)
}

fn time_zone(env: &Env) -> TimeZone {
    let named = |name: &str| TimeZone::get(name.trim_start_matches(':')).or_else(|_| TimeZone::posix(name)).ok();
    env.get("TZ").and_then(named).unwrap_or_else(TimeZone::system)
}

fn start(since: &str, zone: &TimeZone) -> Result<i64> {
    if let Ok(length) = spend::window(since) {
        return Ok(length.map_or(i64::MIN, |length| store::now().saturating_sub(length)));
    }
    let midnight = since.trim().parse::<Date>().and_then(|date| zone.to_timestamp(date.into()));
    midnight.map(|time| time.as_millisecond()).map_err(|_| {
        Error::new(Code::Usage, format!("{since:?} is not a date"))
            .next("write it like 2026-12-01, or use 24h, 7d or all")
    })
}

fn parts<'a>(logs: &'a [Log], launched: &'a [Launched], prices: &Prices, since: i64, zone: &TimeZone) -> Vec<Part<'a>> {
    let day_of = |at: i64| zone.to_datetime(store::timestamp(at)).date();
    let mut by_conversation: HashMap<&str, Vec<&Launched>> = HashMap::new();
    for run in launched {
        run.conversations.iter().for_each(|id| by_conversation.entry(id).or_default().push(run));
    }
    let mut parts: Vec<Part> = Vec::new();
    let mut last = None;
    count::each_call(logs, prices, |log, call, used| {
        if call.at < since {
            return;
        }
        let attempt =
            by_conversation.get(log.session.as_str()).and_then(|runs| attempt_at(runs, call.at.max(log.created)));
        // Every time zone's days begin on a quarter of an hour, so the calls of one quarter share their day.
        let key = (std::ptr::from_ref(log), call.context, call.at.div_euclid(900_000), attempt.map(std::ptr::from_ref));
        if last.replace(key) != Some(key) {
            let context = &log.contexts[call.context as usize];
            parts.push(Part {
                day: day_of(call.at),
                harness: if log.format == Some(Format::Codex) { "codex" } else { "claude" },
                model: &context.model,
                conversation: &log.session,
                folder: &context.folder,
                branch: &context.branch,
                attempt,
                used: Used::default(),
            });
        }
        parts.last_mut().into_iter().for_each(|part| part.used.add(used));
    });

    let transcribed: HashSet<&str> = logs.iter().map(|log| log.session.as_str()).collect();
    let is_uncounted = |run: &&Launched| !run.conversations.iter().any(|id| transcribed.contains(id.as_str()));
    for Launched { attempt, usages, .. } in
        launched.iter().filter(|run| run.attempt.started_at >= since).filter(is_uncounted)
    {
        parts.extend(usages.iter().map(|usage| Part {
            day: day_of(attempt.started_at),
            harness: &attempt.harness,
            model: usage.model.as_deref().unwrap_or_default(),
            conversation: "",
            folder: "",
            branch: "",
            attempt: Some(attempt),
            used: count::used(usage, usage.cost_usd),
        }));
    }
    parts
}

/// Of the attempts that continued one conversation, the last that had begun. What came before the first is not Tommy's.
fn attempt_at<'a>(runs: &[&'a Launched], at: i64) -> Option<&'a Attempt> {
    runs.iter().filter(|run| run.began_at <= at).max_by_key(|run| run.began_at).map(|run| &run.attempt)
}

async fn rows(cx: &Context, parts: &[Part<'_>], by: Grouping) -> Result<Vec<UsageRow>> {
    let has_projects = matches!(by, Grouping::Project | Grouping::Session);
    let projects = if has_projects { project_names(cx, parts).await? } else { HashMap::new() };
    let ticket_prefixes = if by == Grouping::Ticket { ticket_prefixes(cx).await } else { Vec::new() };
    let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let mut rows: BTreeMap<Option<String>, UsageRow> = BTreeMap::new();
    let is_alike = |one: &Part, next: &Part| matches!(by, Grouping::Day | Grouping::Week) && one.day == next.day;
    for alike in parts.chunk_by(is_alike) {
        let part = &alike[0];
        let project = || projects.get(place(part)).and_then(|name| known(name));
        let name = match by {
            Grouping::Week => {
                Some(part.day.saturating_sub(i32::from(part.day.weekday().to_monday_zero_offset()).days()).to_string())
            }
            Grouping::Project => project(),
            Grouping::Model => known(part.model),
            Grouping::Ticket => {
                let leased = part.attempt.and_then(|attempt| attempt.ticket.clone());
                leased.or_else(|| ticket_in(part.branch, &ticket_prefixes))
            }
            Grouping::Session => known(part.attempt.map_or(part.conversation, |attempt| &attempt.work_id)),
            _ => Some(part.day.to_string()),
        };
        let row = rows.entry(name).or_default();
        alike.iter().for_each(|part| row.used.add(&part.used));
        if by == Grouping::Session && row.harness.is_none() {
            row.harness = known(part.attempt.map_or(part.harness, |attempt| &attempt.harness));
            row.project = project();
        }
    }
    rows.iter_mut().for_each(|(name, row)| row.name.clone_from(name));
    let mut rows: Vec<UsageRow> = rows.into_values().collect();
    if !matches!(by, Grouping::Day | Grouping::Week) {
        rows.sort_by(|a, b| b.used.cost_usd.unwrap_or(-1.0).total_cmp(&a.used.cost_usd.unwrap_or(-1.0)));
    }
    Ok(rows)
}

/// A project's id if Tommy started the work, since its worktree may be gone, and otherwise the folder.
fn place<'a>(part: &Part<'a>) -> &'a str {
    part.attempt.map_or(part.folder, |attempt| &attempt.project_id)
}

/// The name of each `place`. A folder that no longer exists is a project of its own.
async fn project_names<'a>(cx: &Context, parts: &[Part<'a>]) -> Result<HashMap<&'a str, String>> {
    let mut names = HashMap::new();
    for part in parts {
        let place = place(part);
        if names.contains_key(place) {
            continue;
        }
        let folder = Path::new(place);
        let id = if part.attempt.is_none() && folder.is_absolute() && folder.is_dir() {
            project::resolve_cached(&cx.core, folder).await.map(|project| project.id).unwrap_or_default()
        } else {
            place.to_owned()
        };
        let root = project::first_root(&cx.core.store, &id).await?;
        names.insert(place, root.map_or_else(|| place.to_owned(), |root| root.display().to_string()));
    }
    Ok(names)
}

async fn ticket_prefixes(cx: &Context) -> Vec<String> {
    let Ok(Scope { config, .. }) = Scope::of(cx).await else { return Vec::new() };
    config.project_key.into_iter().chain(config.projects.into_iter().map(|entry| entry.jira)).collect()
}

/// A key with one of the user's prefixes in any case, or with any prefix in capitals.
fn ticket_in(branch: &str, prefixes: &[String]) -> Option<String> {
    let words = branch.split(|c: char| !c.is_ascii_alphanumeric());
    let in_capitals = words.filter(|word| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase()));
    prefixes.iter().map(String::as_str).chain(in_capitals).find_map(|prefix| lease::infer_ticket(prefix, branch))
}
