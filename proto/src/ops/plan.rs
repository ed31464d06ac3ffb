//! The one plan model: a plan file, a model's own subtasks and the planner's result all have this shape.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::{Map, Value};

use super::routing::Tier;
use crate::{OsText, SessionId, op};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub goal: String,
    /// Commands, or names of configured checks, that replace the project's own gate.
    #[serde(deserialize_with = "texts", skip_serializing_if = "Vec::is_empty")]
    pub verify: Vec<String>,
    /// Files, folders and globs that no subtask may change.
    #[serde(deserialize_with = "texts", skip_serializing_if = "Vec::is_empty")]
    pub do_not_touch: Vec<String>,
    /// What the planner assumed, dropped or is unsure of.
    #[serde(deserialize_with = "texts", skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub subtasks: Vec<Subtask>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Plan {
    /// The name of that list in a plan. It is kept in `unknown`, since a released struct cannot gain a field.
    pub const LIKELY_FILES: &str = "likely_files";

    /// The best first. They are hints, and bind no agent.
    pub fn likely_files(&self) -> Vec<LikelyFile> {
        self.unknown.get(Self::LIKELY_FILES).and_then(|files| Vec::deserialize(files).ok()).unwrap_or_default()
    }

    pub fn set_likely_files(&mut self, files: &[LikelyFile]) {
        self.unknown.insert(Self::LIKELY_FILES.to_owned(), serde_json::json!(files));
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LikelyFile {
    pub path: String,
    pub reason: String,
}

impl LikelyFile {
    pub fn new(path: &str, reason: String) -> Self {
        Self { path: path.to_owned(), reason }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RankFiles {
    /// The task or bug report, with any traceback.
    pub task: String,
    /// 8 by default, 30 at most.
    pub limit: Option<usize>,
    /// Defaults to the workspace.
    #[serde(default)]
    pub cwd: String,
}
op!(RankFiles, "plan.rank_files" => LikelyFiles);

#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LikelyFiles {
    /// The best first.
    pub likely_files: Vec<LikelyFile>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subtask {
    #[serde(default, deserialize_with = "text")]
    pub id: String,
    pub description: String,
    /// Ids that must succeed first.
    #[serde(default, deserialize_with = "texts")]
    pub depends_on: Vec<String>,
    /// Ids that must end first, however they end.
    #[serde(default, deserialize_with = "texts", skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// Files or folders, from the repository's top.
    #[serde(default, deserialize_with = "texts")]
    pub target_files: Vec<String>,
    /// implement (the default), or the read-only review, investigate or search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<String>,
    /// The subtask that leads this one.
    #[serde(default, alias = "parent_id", deserialize_with = "text", skip_serializing_if = "String::is_empty")]
    pub parent: String,
    /// A guess at its length, so that long chains start first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub minutes: Option<f64>,
    /// Subtasks with the same label pass the gate only together, as the parts of a rename do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub together: Option<String>,
    /// What its answer may add to the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub adds: Option<Adds>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Adds {
    /// Agents for the files that it finds.
    Files,
    /// A second pass for each subtask that it finds wanting.
    Rework,
}

impl Subtask {
    /// The name of that setting in a plan. It is kept in `unknown`, since a released struct cannot gain a field.
    pub const MAY_CHANGE_NOTHING: &str = "may_change_nothing";

    /// Without this, a writer that changes nothing has failed.
    pub fn may_change_nothing(&self) -> bool {
        self.unknown.get(Self::MAY_CHANGE_NOTHING) == Some(&Value::Bool(true))
    }

    pub fn set_may_change_nothing(&mut self, is_allowed: bool) {
        match is_allowed {
            true => self.unknown.insert(Self::MAY_CHANGE_NOTHING.to_owned(), Value::Bool(true)),
            false => self.unknown.remove(Self::MAY_CHANGE_NOTHING),
        };
    }

    pub fn purpose(&self) -> &str {
        self.purpose.as_deref().unwrap_or("implement")
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.purpose(), "review" | "investigate" | "search")
    }

    /// Every id that comes first, for whichever reason.
    pub fn predecessors(&self) -> impl Iterator<Item = &String> {
        self.depends_on.iter().chain(&self.after)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Topology {
    Star,
    Hierarchical,
    Dag,
    #[default]
    Auto,
}

impl FromStr for Topology {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into()).map_err(|_| "use dag, star, hierarchical or auto".to_owned())
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Makes a plan, or checks and completes one. Nothing is started or stored.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MakePlan {
    /// Empty for the caller's folder.
    pub workspace: String,
    /// With no subtasks, its goal is planned from the repository.
    pub plan: Plan,
    /// Takes the place of `plan`.
    pub file: Option<PlanFile>,
    pub topology: Topology,
    pub max_agents: Option<usize>,
    /// Free text, which `auto` takes into account.
    pub urgency_hint: Option<String>,
}
op!(MakePlan, "plan.make" => Planned);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlanFile {
    /// For messages.
    pub name: String,
    /// JSON or YAML, as it was saved.
    pub content: OsText,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Planned {
    pub plan: Plan,
    pub topology: Topology,
    pub waves: Vec<Vec<String>>,
    /// Paths in the task's text that lie outside the workspace.
    pub dropped_paths: Vec<String>,
}

/// `MakePlan` for a person: a model may write the plan, and its cost is estimated.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProposePlan {
    pub make: MakePlan,
    pub author: Author,
    /// The harness that writes the plan. By default it is `workers`.
    pub planner: Option<String>,
    /// The harness that will run the subtasks. By default it is the user's usual one.
    pub workers: Option<String>,
    /// The most that writing the plan may cost.
    pub budget_usd: Option<f64>,
}
op!(ProposePlan, "plan.propose" => Proposal);

impl ProposePlan {
    pub const DEFAULT_BUDGET_USD: f64 = 1.0;
}

/// Who splits a task that is given in words.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Author {
    #[default]
    Code,
    Model,
    /// If the model fails, code's plan is used, with a warning.
    ModelIfSeveralParts,
}

#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposal {
    pub planned: Planned,
    /// One for each subtask.
    pub estimates_usd: Vec<f64>,
    /// Some estimate is for a small task at list prices, since the project has no like run to go by.
    pub has_assumed_costs: bool,
    /// The sessions in which a model answered.
    pub planner_sessions: Vec<SessionId>,
    pub planner_cost_usd: Option<f64>,
}

impl Proposal {
    pub fn new(planned: Planned) -> Self {
        Self {
            planned,
            estimates_usd: Vec::new(),
            has_assumed_costs: false,
            planner_sessions: Vec::new(),
            planner_cost_usd: None,
        }
    }
}

/// People and models write ids as numbers too.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    scalar(Value::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// A list, or its only item.
pub fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        only => vec![only],
    };
    items.into_iter().map(scalar).collect::<Result<_, _>>().map_err(D::Error::custom)
}

fn scalar(value: Value) -> Result<String, String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        other => Err(format!("expected text, but found {}", crate::text::clip(&other.to_string(), 60))),
    }
}
