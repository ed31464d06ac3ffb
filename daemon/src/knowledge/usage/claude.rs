//! The usage in Claude Code's transcript. Its `cost-state` is of no use here: it has no dates, and a kill leaves none.

use std::path::Path;

use serde::Deserialize;

use super::log::{Call, Log, digest};

/// A line that has none of these is not parsed.
pub(super) const MARKERS: &[&str] = &["\"usage\""];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    #[serde(borrow)]
    message: Message<'a>,
    request_id: Option<&'a str>,
    timestamp: Option<&'a str>,
    session_id: Option<&'a str>,
    cwd: Option<String>,
    git_branch: Option<String>,
    is_sidechain: Option<bool>,
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<&'a str>,
    model: Option<String>,
    #[serde(borrow)]
    usage: Counts<'a>,
}

#[derive(Deserialize)]
struct Counts<'a> {
    input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    cache_creation: Option<CacheWrites>,
    output_tokens: Option<u32>,
    speed: Option<&'a str>,
    /// The steps of the reply. Only an advisor's are not in the counts above.
    #[serde(borrow)]
    iterations: Option<Vec<Counts<'a>>>,
    /// Of a step.
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    /// Of a step.
    model: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct CacheWrites {
    ephemeral_5m_input_tokens: Option<u32>,
    ephemeral_1h_input_tokens: Option<u32>,
}

pub(super) fn parse(line: &[u8], log: &mut Log) {
    let Ok(record) = serde_json::from_slice::<Record>(line) else { return };
    let Message { id, model, usage } = &record.message;
    if model.as_deref() == Some("<synthetic>") {
        return;
    }
    let is_sidechain = record.is_sidechain == Some(true);
    if log.session.is_empty() {
        log.session = session_of(&log.name, if is_sidechain { record.session_id } else { None });
    }
    let id = id.map_or(0, |id| digest(id.as_bytes()));
    // A side question repeats the main conversation's replies under new request ids.
    let request = if is_sidechain { None } else { record.request_id };
    let mark = request.map_or(0, |request| digest(request.as_bytes()) as u32);
    let at = log.time(record.timestamp);
    let folder = record.cwd.as_deref().unwrap_or_default();
    let branch = record.git_branch.as_deref().unwrap_or_default();
    let advice = usage.iterations.iter().flatten().filter(|step| step.kind == Some("advisor_message"));
    for (step, counts) in [usage].into_iter().chain(advice).enumerate() {
        let model = counts.model.as_ref().or(model.as_ref()).map_or("", String::as_str);
        let context = log.context(model, folder, branch, counts.speed == Some("fast"));
        let id = if id == 0 { 0 } else { id.wrapping_add(step as u64) };
        log.add(Call { id, mark, at, context, ..tokens(counts) });
    }
}

fn tokens(counts: &Counts) -> Call {
    let writes = counts.cache_creation.unwrap_or_default();
    let hour_cache_write = writes.ephemeral_1h_input_tokens.unwrap_or(0);
    let both = hour_cache_write.saturating_add(writes.ephemeral_5m_input_tokens.unwrap_or(0));
    Call {
        input: counts.input_tokens.unwrap_or(0),
        cache_read: counts.cache_read_input_tokens.unwrap_or(0),
        cache_write: counts.cache_creation_input_tokens.unwrap_or(0).max(both),
        hour_cache_write,
        output: counts.output_tokens.unwrap_or(0),
        ..Call::default()
    }
}

/// The path decides, since a fork's first records may name the conversation that it came from. Only in earlier releases
/// does a subagent's file lie beside its parent's, and then its records name the `parent`.
fn session_of(path: &str, parent: Option<&str>) -> String {
    let main = path.rsplit_once("/subagents/").map(|(main, _)| main).or(parent).unwrap_or(path);
    Path::new(main).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
