//! The states of a handoff, and its hops. No I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tommy_proto::{
    Code, Error, Result,
    ops::handoff::{Handoff, Step},
    text::one_line,
};

use super::codec::Record;
use crate::base::redact;

pub(super) const OFFERED: &str = "offered";
const ESCALATED: &str = "escalated";
const IN_ORDER: [&str; 4] = [OFFERED, "accepted", "in_progress", "completed"];

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub record: Record,
    pub at: Option<Timestamp>,
}

/// The records of one handoff, by hop and then by time. The last is its state.
pub(super) struct Chain<'a>(Vec<&'a Entry>);

pub(super) fn parse_state(given: &str) -> Result<&'static str> {
    let given = given.trim().to_lowercase().replace('-', "_");
    IN_ORDER.into_iter().chain([ESCALATED]).find(|state| *state == given).ok_or_else(|| {
        Error::new(Code::Usage, format!("there is no handoff state {:?}", one_line(&given, 40)))
            .next("use accepted, in_progress, completed or escalated")
    })
}

/// Hops are counted over all of a task's handoffs, so that two agents cannot pass it back and forth for ever.
pub(super) fn next_hop_of_task(entries: &[Entry], task_id: &str, limit: u32) -> Result<u32> {
    let of_task = entries.iter().filter(|entry| entry.record.task_id == task_id);
    let hops = of_task.map(|entry| entry.record.hop).max().unwrap_or(0);
    if hops < limit {
        return Ok(hops + 1);
    }
    Err(hop_limit_error(task_id, hops, limit).next("ask a person to take it over").detail("task_id", task_id))
}

impl<'a> Chain<'a> {
    pub(super) fn of(entries: &'a [Entry], id: &str) -> Option<Self> {
        let own: Vec<&Entry> = entries.iter().filter(|entry| entry.record.handoff_id == id).collect();
        if own.is_empty() { None } else { Some(Self::new(own)) }
    }

    pub(super) fn all(entries: &'a [Entry]) -> Vec<Self> {
        let mut by_id = BTreeMap::<&str, Vec<&Entry>>::new();
        for entry in entries {
            by_id.entry(&entry.record.handoff_id).or_default().push(entry);
        }
        by_id.into_values().map(Self::new).collect()
    }

    fn new(mut entries: Vec<&'a Entry>) -> Self {
        entries.sort_by_key(|entry| (entry.record.hop, entry.at));
        // A write whose reply was lost is there twice.
        entries.dedup_by(|later, earlier| later.record == earlier.record);
        Self(entries)
    }

    /// The record that moves it to `state`.
    pub(super) fn advance(&self, state: &str, note: String, limit: u32) -> Result<Record> {
        let latest = self.latest();
        let id = latest.handoff_id.as_str();
        let allowed = successors(&latest.state);
        if !allowed.contains(&state) {
            let by = author(latest).map(|name| format!(" by {name}")).unwrap_or_default();
            let message = match latest.state == state {
                true => format!("handoff {id} is already {state}{by}"),
                false => format!("handoff {id} is {}, and cannot become {state}", one_line(&latest.state, 40)),
            };
            let next = match allowed.is_empty() {
                true => "offer a new handoff".into(),
                false => format!("it can become {}", allowed.join(" or ")),
            };
            let error = Error::new(Code::Conflict, message).next(next);
            return Err(error.detail("handoff_id", id).detail("state", &*latest.state));
        }
        // Escalation is allowed at the hop limit, since the handoff could otherwise never end.
        if latest.hop >= limit && state != ESCALATED {
            let error = hop_limit_error(&latest.task_id, latest.hop, limit);
            return Err(error.next("escalate it").detail("handoff_id", id));
        }
        Ok(Record { state: state.into(), hop: latest.hop.saturating_add(1), note: Some(note), ..latest.clone() })
    }

    /// tommy-orchestrator takes no lease, so it may have written the same hop just before we did.
    pub(super) fn check_first(&self, own: &Record) -> Result<()> {
        match self.0.iter().find(|entry| entry.record.hop == own.hop) {
            Some(first) if author(&first.record) != author(own) && first.record.state == own.state => {
                Err(Error::new(Code::Conflict, format!("handoff {} is already {}", own.handoff_id, own.state)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn shown(&self, namespace: &str) -> Handoff {
        let latest = self.latest().clone();
        // Another program may have written the record, so its text may still hold secrets.
        let clean = |text: &str| redact::text(text).into_owned();
        let step = |Entry { record, at }: &&Entry| Step {
            state: record.state.clone(),
            hop: record.hop,
            note: clean(record.note.as_deref().unwrap_or_default()),
            by: author(record).map(str::to_owned),
            at: *at,
        };
        Handoff {
            is_terminal: successors(&latest.state).is_empty(),
            handoff_id: latest.handoff_id,
            task_id: latest.task_id,
            state: latest.state,
            to_harness: latest.to_harness,
            hop: latest.hop,
            priority: latest.priority,
            context_summary: clean(&latest.context_summary),
            expected_deliverable: clean(&latest.expected_deliverable),
            context_bundle: clean(&latest.context_bundle),
            namespace: namespace.to_owned(),
            history: self.0.iter().map(step).collect(),
        }
    }

    pub(super) fn latest(&self) -> &Record {
        &self.0[self.0.len() - 1].record
    }
}

fn successors(state: &str) -> Vec<&'static str> {
    let next = IN_ORDER.windows(2).find(|pair| pair[0] == state).map(|pair| pair[1]);
    next.map(|next| vec![next, ESCALATED]).unwrap_or_default()
}

fn author(record: &Record) -> Option<&str> {
    record.written_by.as_ref().filter(|author| author.hop == record.hop).map(|author| author.name.as_str())
}

fn hop_limit_error(task_id: &str, hops: u32, limit: u32) -> Error {
    let message = format!("{} has used {hops} hops, and handoff_hop_limit is {limit}", one_line(task_id, 60));
    Error::new(Code::Refused, message)
        .detail("reason", "hop_limit_exceeded")
        .detail("hop_count", hops)
        .detail("hop_limit", limit)
}
