//! The handoffs that wait to be accepted, as a briefing shows them.

use futures_util::future::join_all;
use tommy_proto::{
    Result,
    ops::{handoff::Handoff, session::Mode},
    text::one_line,
};

use super::{
    codec::Project,
    log::HandoffLog,
    rules::{self, Chain, Entry},
};
use crate::{
    knowledge::memory,
    state::{config::Scope, project},
    team::{lease, memnos},
};

/// Limit (teams): Handoffs shown after a briefing. `tommy handoff list` has the rest.
const OFFERS_SHOWN: usize = 3;
const SUMMARY_BYTES: usize = 1200;
const DELIVERABLE_BYTES: usize = 300;
const NAME_BYTES: usize = 80;

/// The project's newest offers to this harness or this user. With no harness, those to anyone. Empty if there are none.
pub(crate) async fn briefing(scope: &Scope, harness: Option<&str>, mode: Mode) -> Result<String> {
    let person = lease::person(scope);
    let mut offers = Vec::new();
    for (namespace, entries) in read_in_time(scope, mode).await? {
        for chain in Chain::all(&entries) {
            let record = chain.latest();
            let is_ours = harness.is_none_or(|harness| is_addressed_to(&record.to_harness, harness, &person));
            if record.state == rules::OFFERED && is_ours && !is_elsewhere(scope, record.project.as_ref()).await? {
                offers.push(chain.shown(&namespace));
            }
        }
    }
    offers.sort_by_key(|offer| std::cmp::Reverse(offer.history.first().and_then(|step| step.at)));
    Ok(describe(&offers))
}

/// The records of each namespace. A memnos that is late or refuses is left out, as the briefing will say.
async fn read_in_time(scope: &Scope, mode: Mode) -> Result<Vec<(String, Vec<Entry>)>> {
    async fn read(log: &HandoffLog) -> Option<(String, Vec<Entry>)> {
        Some((log.namespace.clone(), log.read_if_allowed().await.ok()?))
    }
    // A launch goes ahead without a memnos that is down, so this client heeds the circuit breaker.
    let logs = HandoffLog::through(scope, "", memnos::Client::of(scope).ok().flatten())?;
    let (local, remote): (Vec<_>, Vec<_>) = logs.into_iter().partition(HandoffLog::is_local);
    let mut by_namespace = join_all(local.iter().map(read)).await;
    if !remote.is_empty() {
        let reading = join_all(remote.iter().map(read));
        by_namespace.extend(memnos::within(scope, memnos::deadline_for(mode), reading).await.unwrap_or_default());
    }
    Ok(by_namespace.into_iter().flatten().collect())
}

/// An offer names its receiver freely: `codex`, `Claude Code`, `gemini-cli`, `dana` or `dana@laptop`.
fn is_addressed_to(receiver: &str, harness: &str, person: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace([' ', '_'], "-");
    let receiver = plain(receiver.trim());
    let product = receiver.trim_end_matches("-code").trim_end_matches("-cli");
    let login = person.split('@').next().unwrap_or_default();
    [harness, person, login].into_iter().any(|name| plain(name) == receiver) || harness.eq_ignore_ascii_case(product)
}

/// Projects may share a namespace. An offer is left out only if it is known to come from another one.
async fn is_elsewhere(scope: &Scope, from: Option<&Project>) -> Result<bool> {
    let Some(from) = from.filter(|from| from.id != scope.project.id) else { return Ok(false) };
    if let (Some(theirs), Some(ours)) = (&from.origin, &scope.project.origin) {
        return Ok(theirs != ours);
    }
    Ok(project::first_root(&scope.core.store, &from.id).await?.is_some())
}

fn describe(offers: &[Handoff]) -> String {
    if offers.is_empty() {
        return String::new();
    }
    let mut body = "## Handoffs on offer\n".to_owned();
    body.extend(offers.iter().take(OFFERS_SHOWN).map(entry));
    if offers.len() > OFFERS_SHOWN {
        body += &format!("({} more: `tommy handoff list` shows them.)\n", offers.len() - OFFERS_SHOWN);
    }
    memory::framed_lines(&body)
        + "\nA handoff is not your task unless you are asked to take it up. Then accept it first, with \
           tommy_handoff_transition or `tommy handoff accept ID`, which also gives all that came with it."
}

fn entry(offer: &Handoff) -> String {
    let name = |text: &str| one_line(text, NAME_BYTES);
    let mut about = vec![format!("handoff {}", name(&offer.handoff_id)), name(&offer.task_id)];
    about.push(format!("to {}", name(&offer.to_harness)));
    if let Some(step) = offer.history.first() {
        about.extend(step.by.as_deref().map(|person| format!("from {}", name(person))));
        about.extend(step.at.map(|time| time.strftime("%F").to_string()));
    }
    about.push(format!("{} priority", name(&offer.priority)));
    let mut line = format!("- [{}] {}", about.join(" · "), one_line(&offer.context_summary, SUMMARY_BYTES));
    if !offer.expected_deliverable.is_empty() {
        line += &format!(" | Expected: {}", one_line(&offer.expected_deliverable, DELIVERABLE_BYTES));
    }
    line + "\n"
}
