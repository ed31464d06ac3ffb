//! The usage and the quota readings in Codex's transcript.
//!
//! Each request has a `token_count` event with the running total. Newer releases write a record of it before that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tommy_proto::ops::quota::Window;

use super::log::{Call, Log, digest};

/// A line that has none of these is not parsed.
pub(super) const MARKERS: &[&str] =
    &["\"token_", "\"turn_context\"", "\"session_meta\"", "\"thread_settings_applied\""];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// This file's own id, which for a subagent is not its session's.
    pub thread: String,
    /// The thread whose history it began with, and when.
    pub forked_from: Option<(String, i64)>,
    model: String,
    folder: String,
    branch: String,
    is_fast: bool,
    total: Counts,
    /// The next `token_count` is about a request that is counted already.
    has_record: bool,
}

#[derive(Deserialize)]
struct Record<'a> {
    timestamp: Option<&'a str>,
    #[serde(rename = "type")]
    kind: &'a str,
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    #[serde(rename = "type")]
    kind: Option<String>,
    id: Option<String>,
    session_id: Option<String>,
    parent_thread_id: Option<String>,
    forked_from_id: Option<String>,
    cwd: Option<String>,
    git: Option<Git>,
    model: Option<String>,
    thread_settings: Option<Settings>,
    response_id: Option<String>,
    usage: Option<Counts>,
    info: Option<Info>,
    rate_limits: Option<RateLimits>,
}

#[derive(Deserialize)]
struct Git {
    branch: Option<String>,
}

#[derive(Deserialize)]
struct Settings {
    service_tier: Option<String>,
}

#[derive(Deserialize)]
struct Info {
    total_token_usage: Option<Counts>,
    last_token_usage: Option<Counts>,
}

/// Input includes the cached tokens, and output the reasoning.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Counts {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

#[derive(Deserialize)]
struct RateLimits {
    limit_id: Option<String>,
    limit_name: Option<String>,
    primary: Option<Limit>,
    secondary: Option<Limit>,
}

#[derive(Deserialize)]
struct Limit {
    used_percent: Option<f64>,
    window_minutes: Option<u32>,
    resets_at: Option<serde_json::Value>,
    /// Earlier releases wrote this instead.
    resets_in_seconds: Option<i32>,
}

pub(super) fn parse(line: &[u8], log: &mut Log) {
    let Ok(Record { timestamp, kind, payload }) = serde_json::from_slice(line) else { return };
    let at = log.time(timestamp);
    match (kind, payload.kind.as_deref()) {
        // A fork goes on to repeat its parent's.
        ("session_meta", _) if log.codex.thread.is_empty() => begin(payload, at, log),
        ("turn_context", _) => {
            log.codex.model = payload.model.unwrap_or_default();
            if let Some(folder) = payload.cwd {
                log.codex.folder = folder;
            }
        }
        ("token_usage_record", _) => {
            let Some(used) = payload.usage else { return };
            let id = payload.response_id.map_or(0, |id| digest(id.as_bytes()));
            add(log, used, payload.model, Call { id, at, ..Call::default() });
            log.codex.has_record = true;
        }
        ("event_msg", Some("thread_settings_applied")) => {
            if let Some(tier) = payload.thread_settings.and_then(|settings| settings.service_tier) {
                log.codex.is_fast = matches!(tier.as_str(), "priority" | "fast");
            }
        }
        ("event_msg", Some("token_count")) => {
            if let Some(info) = payload.info {
                count(info, at, log);
            }
            if let Some(limits) = payload.rate_limits {
                note_quota(limits, at, log);
            }
        }
        _ => {}
    }
}

fn begin(header: Payload, at: i64, log: &mut Log) {
    let thread = header.id.unwrap_or_default();
    log.session = match header.parent_thread_id {
        Some(parent) => header.session_id.filter(|session| *session != thread).unwrap_or(parent),
        None => thread.clone(),
    };
    log.codex.thread = thread;
    log.codex.forked_from = header.forked_from_id.map(|parent| (parent, at));
    log.codex.folder = header.cwd.unwrap_or_default();
    log.codex.branch = header.git.and_then(|git| git.branch).unwrap_or_default();
}

fn count(info: Info, at: i64, log: &mut Log) {
    let before = log.codex.total;
    // The same total is written again whenever the limits change.
    if info.total_token_usage == Some(before) {
        return;
    }
    let mut mark = 0;
    let mut used = info.last_token_usage;
    if let Some(total) = info.total_token_usage {
        if used.is_none() && total.input_tokens < before.input_tokens {
            return;
        }
        log.codex.total = total;
        mark = digest([total.input_tokens, total.output_tokens].map(u64::to_le_bytes).as_flattened()) as u32;
        used.get_or_insert(Counts {
            input_tokens: total.input_tokens.saturating_sub(before.input_tokens),
            cached_input_tokens: total.cached_input_tokens.saturating_sub(before.cached_input_tokens),
            cache_write_input_tokens: total.cache_write_input_tokens.saturating_sub(before.cache_write_input_tokens),
            output_tokens: total.output_tokens.saturating_sub(before.output_tokens),
        });
    }
    if !std::mem::take(&mut log.codex.has_record) {
        add(log, used.unwrap_or_default(), None, Call { mark, at, ..Call::default() });
    } else if let Some(recorded) = log.calls.last_mut() {
        recorded.mark = mark;
    }
}

fn add(log: &mut Log, used: Counts, model: Option<String>, call: Call) {
    let State { folder, branch, .. } = &log.codex;
    let [model, folder, branch] = [model.as_ref().unwrap_or(&log.codex.model), folder, branch].map(String::clone);
    let context = log.context(&model, &folder, &branch, log.codex.is_fast);
    let tokens = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
    let cache_read = tokens(used.cached_input_tokens);
    let cache_write = tokens(used.cache_write_input_tokens);
    let input = tokens(used.input_tokens).saturating_sub(cache_read).saturating_sub(cache_write);
    log.add(Call { context, input, cache_read, cache_write, output: tokens(used.output_tokens), ..call });
}

fn note_quota(limits: RateLimits, at: i64, log: &mut Log) {
    // A fork repeats its parent's readings under the time at which it was made.
    if log.codex.forked_from.as_ref().is_some_and(|(_, forked_at)| at - forked_at < 1000) {
        return;
    }
    let models = limits.limit_id.filter(|id| id != "codex").map(|id| limits.limit_name.unwrap_or(id));
    for limit in [limits.primary, limits.secondary].into_iter().flatten() {
        let (Some(used_percent), Some(minutes)) = (limit.used_percent, limit.window_minutes) else { continue };
        let from_now = limit.resets_in_seconds.map(|seconds| at / 1000 + i64::from(seconds));
        let second = limit.resets_at.and_then(|second| second.as_i64()).or(from_now);
        let resets_at = second.and_then(|second| Timestamp::from_second(second).ok());
        log.quota.retain(|(_, known)| known.minutes != minutes || known.models != models);
        log.quota.push((at, Window { minutes, models: models.clone(), used_percent, resets_at }));
    }
}
