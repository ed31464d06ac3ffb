//! The fields that Threnody's users know, where Tommy's own replies have the same facts under other names.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tommy_proto::{
    Result,
    ops::{
        delegate::{Decided, Subtasks, Wave},
        learning::{Agent, Agents, Events, Health, Lane, Status},
        routing::{Attempt, CoveredOutcomes, Outcome, Readiness, TaskRecord, Tier},
        swarm::{Noted, Reported, SubtaskState, SubtaskStatus, Swarm},
    },
};

pub(crate) trait ThrenodyFields: Serialize {
    fn threnody_fields(&self) -> Value;

    /// The reply with those fields added, at any depth. None of its own changes.
    fn with_threnody_fields(&self) -> Result<Value> {
        let mut reply = serde_json::to_value(self)?;
        add_missing(&mut reply, self.threnody_fields());
        Ok(reply)
    }
}

fn add_missing(reply: &mut Value, more: Value) {
    match (reply, more) {
        (Value::Object(fields), Value::Object(more)) => {
            for (name, value) in more {
                match fields.get_mut(&name) {
                    Some(own) => add_missing(own, value),
                    None => _ = fields.insert(name, value),
                }
            }
        }
        (Value::Array(items), Value::Array(more)) => {
            items.iter_mut().zip(more).for_each(|(item, more)| add_missing(item, more));
        }
        _ => {}
    }
}

impl ThrenodyFields for Readiness {
    fn threnody_fields(&self) -> Value {
        let learns = self.features.get("learning_enabled") == Some(&Value::Bool(true));
        let fans_out = self.limits.get("fanout_cap") != Some(&json!(1));
        let features = [("learning", learns), ("approval_queue", self.pending_approvals > 0), ("fanout", fans_out)];
        let named = |is_on: bool| features.iter().filter(|it| it.1 == is_on).map(|it| it.0).collect::<Vec<_>>();
        let mut limits = self.limits.clone();
        limits.insert("concurrency".into(), json!(self.limits.get("concurrency_limit")));
        json!({
            "readiness": {
                "enabled": named(true),
                "enabled_features": named(true),
                "disabled_features": named(false),
                "limits": limits,
                "summary": { "learning_enabled": learns, "pending_approval_count": self.pending_approvals },
            },
            "limits": limits,
            "provider_health": self.providers,
            "adaptive_thresholds": {
                "initialized": !self.learned.is_empty(),
                "band_count": self.learned.len(),
                "total_samples": self.learned.iter().map(|row| row.samples).sum::<u32>(),
                "bands": self.learned,
            },
        })
    }
}

impl ThrenodyFields for TaskRecord {
    fn threnody_fields(&self) -> Value {
        let event = |(earlier, attempt): (usize, &Attempt)| {
            json!({
                "subtask_id": 0,
                "provider": attempt.harness,
                "model": attempt.model,
                "tier": attempt.tier,
                "reason": attempt.reason,
                "used_fallback": earlier > 0,
                // Work that nothing has judged is not called a success.
                "success": attempt.outcome.map(Outcome::is_success).or(attempt.check_passed),
            })
        };
        let events: Vec<Value> = self.attempts.iter().enumerate().map(event).collect();
        let failures: Vec<&Value> = events.iter().filter(|event| event["success"] == false).collect();
        json!({ "subtasks": Vec::from_iter(events.last()), "events": events, "failure_events": failures })
    }
}

impl ThrenodyFields for CoveredOutcomes {
    fn threnody_fields(&self) -> Value {
        let mut distribution: BTreeMap<String, BTreeMap<&str, u32>> = BTreeMap::new();
        for row in &self.outcomes {
            let tier = row.tier.map_or("unknown", |tier| tier.as_str());
            let model = row.model.as_deref().unwrap_or("unknown");
            let counts = distribution.entry(format!("{tier}:{model}"));
            counts.or_insert_with(|| Outcome::NAMES.map(|name| (name, 0)).into()).insert(&row.outcome, row.count);
        }
        let now = Timestamp::now().as_second();
        json!({
            "success": true,
            "window_start_time": now - self.window_seconds,
            "window_end_time": now,
            "computed_at": now,
            "outcome_distribution": distribution,
        })
    }
}

impl ThrenodyFields for Agent {
    fn threnody_fields(&self) -> Value {
        let mut fields = json!({
            "queue_id": self.id,
            "description": self.pattern,
            "pattern_hash": self.fingerprint,
            "cost_lane": self.lane == Lane::Cost,
        });
        if self.status != Status::Pending {
            fields[self.status.as_str()] = true.into();
        }
        fields
    }
}

impl ThrenodyFields for Agents {
    fn threnody_fields(&self) -> Value {
        let each = |agents: &[Agent]| agents.iter().map(Agent::threnody_fields).collect::<Value>();
        json!({
            "success": true,
            "active": each(&self.active),
            "pending": each(&self.pending),
            "rejected": each(&self.rejected),
        })
    }
}

impl ThrenodyFields for Health {
    fn threnody_fields(&self) -> Value {
        json!({ "success": true, "feedback_scope": "project" })
    }
}

impl ThrenodyFields for Events {
    fn threnody_fields(&self) -> Value {
        json!({ "success": true, "count": self.events.len() })
    }
}

impl ThrenodyFields for Subtasks {
    fn threnody_fields(&self) -> Value {
        let group = |it: &Wave| json!({ "wave": it.wave_id, "parallel": it.tasks.len() > 1, "count": it.tasks.len() });
        json!({
            "active_groups": self.active_groups.iter().map(group).collect::<Value>(),
            "active_count": self.active_groups.iter().map(|wave| wave.tasks.len()).sum::<usize>(),
            "recent_count": self.recent.len(),
        })
    }
}

impl ThrenodyFields for Decided {
    fn threnody_fields(&self) -> Value {
        json!({ "approved": self.applied, "requested_path": self.path })
    }
}

impl ThrenodyFields for Noted<Swarm> {
    fn threnody_fields(&self) -> Value {
        let is_over = |subtask: &&SubtaskStatus| {
            !matches!(subtask.state, SubtaskState::Pending | SubtaskState::Running | SubtaskState::Merging)
        };
        let first_open_wave = self.subtasks.iter().filter(|it| !is_over(it)).map(|it| it.wave).min();
        let count = |state: SubtaskState| self.counters.get(&state).copied().unwrap_or(0);
        let reported = count(SubtaskState::Merged) + count(SubtaskState::Done) + count(SubtaskState::Failed);
        json!({
            "status": self.state,
            "effective_agents": self.subtasks.len(),
            "progress_counters": {
                "host_waves_completed": first_open_wave.map_or(self.waves.len(), |wave| wave.saturating_sub(1)),
                "host_agents_reported": reported,
            },
            "created_ts": self.created_at.as_second(),
            "parent_swarm_id": self.lineage.as_ref().map(|lineage| &lineage.parent_swarm_id),
            "chosen_checkpoint_index": self.lineage.as_ref().map(|lineage| lineage.checkpoint_index),
        })
    }
}

impl ThrenodyFields for Noted<Reported> {
    fn threnody_fields(&self) -> Value {
        let mut fields = json!({
            "run_id": self.swarm_id,
            "deferred": false,
            "agents_recorded": self.recorded.len(),
            "terminal": self.finalize.is_some(),
        });
        if self.finalize.is_some() {
            fields["finalize"] = json!({ "run_id": self.swarm_id });
        }
        fields
    }
}

/// What a route or a plan is likely to cost. A figure of `None` is unknown.
pub(crate) struct CostReceipt<'a> {
    pub tool: &'a str,
    pub task: &'a str,
    pub agents: usize,
    pub tier: Option<Tier>,
    pub model: Option<&'a str>,
    pub provider: Option<&'a str>,
    pub is_run_by_host: bool,
    pub cost_usd: Option<f64>,
    pub high_tier_cost_usd: Option<f64>,
}

impl CostReceipt<'_> {
    pub(crate) fn fields(&self) -> Value {
        let task_hash: String = Sha256::digest(self.task)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        let saving = self.high_tier_cost_usd.zip(self.cost_usd).map(|(high, own)| (high, (high - own).max(0.0)));
        let percent = |(high, saved): (f64, f64)| if high > 0.0 { (1000.0 * saved / high).round() / 10.0 } else { 0.0 };
        json!({
            "basis": "estimate",
            "estimated_cost_usd": self.cost_usd,
            "high_tier_cost_usd": self.high_tier_cost_usd,
            "receipt_version": 1,
            "source_tool": self.tool,
            "task_hash": task_hash,
            "agent_count": self.agents,
            "selected": {
                "tier": self.tier,
                "model": self.model,
                "provider": self.provider,
                "estimated_cost_usd": self.cost_usd,
                "host_native": self.is_run_by_host,
            },
            "counterfactual": { "tier": Tier::High, "model": null, "estimated_cost_usd": self.high_tier_cost_usd },
            "savings": {
                "estimated_usd": saving.map(|(_, saved)| (saved * 1e6).round() / 1e6),
                "pct": saving.map(percent),
            },
            "skipped_calls": [],
            "rationale": "the lowest tier that policy and past outcomes allow",
            "disclaimer": "Typical use at list prices. Nothing here was measured.",
        })
    }
}
