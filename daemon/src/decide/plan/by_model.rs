//! What a model is asked for when it writes a plan, and what its answer has to pass.

use serde_json::{Value, json};
use tommy_proto::{
    ops::plan::{Plan, Subtask},
    text::one_line,
};

use super::{file, graph, listing::Listing, paths, validate};

/// Each subtask pays for reading the project again.
/// Limit (plans): Subtasks in a plan that a model writes. The model is asked once for fewer.
const MAX_SUBTASKS: usize = 12;
const INSTRUCTIONS: &str = include_str!("../../../../prompts/planner.md");

/// Holds a model's plans to the task's own terms.
pub(crate) struct PlanReview {
    /// The plan that the task's words gave. Its goal, checks and protected files are kept.
    pub(super) by_words: Plan,
    pub(super) listing: Listing,
    pub(super) max_agents: usize,
}

/// Codex's strict mode needs every property to be required, and no other to be allowed.
pub(crate) fn schema() -> Value {
    let texts = json!({ "type": "array", "items": { "type": "string" } });
    let subtask = json!({
        "type": "object",
        "properties": {
            "id": { "type": "string" },
            "description": { "type": "string" },
            "purpose": { "type": "string", "enum": ["implement", "review", "investigate"] },
            "depends_on": texts,
            "target_files": texts,
        },
        "required": ["id", "description", "purpose", "depends_on", "target_files"],
        "additionalProperties": false,
    });
    json!({
        "type": "object",
        "properties": { "subtasks": { "type": "array", "items": subtask } },
        "required": ["subtasks"],
        "additionalProperties": false,
    })
}

impl PlanReview {
    pub(crate) fn instructions(&self) -> String {
        let mut text = format!("{INSTRUCTIONS}\nThe plan may have at most {} subtasks.", self.most_subtasks());
        if !self.by_words.do_not_touch.is_empty() {
            text += &format!(" None may change: {}.", self.by_words.do_not_touch.join(", "));
        }
        text
    }

    /// The plan in a model's answer, or all that is wrong with it. What is only suspect passes at the last try.
    pub(crate) fn accept(&self, answer: &str, is_last_try: bool) -> Result<Plan, Vec<String>> {
        if !answer.starts_with('{') {
            return Err(vec![format!("the answer is not a JSON object with subtasks: {}", one_line(answer, 200))]);
        }
        let written = file::parse("answer.json", answer).map_err(|error| vec![error.message])?;
        // A model chooses no command, harness or tier.
        let allowed = |Subtask { id, description, purpose, depends_on, target_files, .. }: Subtask| Subtask {
            id,
            description,
            purpose,
            depends_on,
            target_files,
            ..Subtask::default()
        };
        let subtasks = written.subtasks.into_iter().map(allowed).collect();
        let mut plan = Plan { subtasks, notes: Vec::new(), ..self.by_words.clone() };
        if plan.subtasks.len() > self.most_subtasks() {
            return Err(vec![format!(
                "it has {} subtasks, and the most is {}",
                plan.subtasks.len(),
                self.most_subtasks()
            )]);
        }
        let mut problems = validate::problems(&mut plan, &self.listing.root);
        problems.extend(overlaps(&plan.subtasks));
        if !is_last_try {
            problems.extend(plan.subtasks.iter().flat_map(|task| self.misplaced(task)));
        }
        if problems.is_empty() { Ok(plan) } else { Err(validate::shortened(problems)) }
    }

    fn most_subtasks(&self) -> usize {
        self.max_agents.min(MAX_SUBTASKS)
    }

    /// A path that does not exist may be a new file, but not if it is the end of one that does.
    fn misplaced(&self, task: &Subtask) -> Vec<String> {
        let problem = |path: &String| {
            let ending = format!("/{path}");
            let meant = self.listing.files.iter().find(|file| file.ends_with(&ending))?;
            Some(format!("subtask {:?} names {path}, which does not exist (is it {meant}?)", task.id))
        };
        task.target_files.iter().filter(|path| !self.listing.has(path)).filter_map(problem).collect()
    }
}

/// The writers that share a file although neither depends on the other.
fn overlaps(subtasks: &[Subtask]) -> Vec<String> {
    let mut ordered = subtasks.to_vec();
    ordered.iter_mut().filter(|task| task.is_read_only()).for_each(|task| task.target_files.clear());
    graph::order_overlaps(&mut ordered);
    let mut problems = Vec::new();
    for task in &ordered {
        for other in subtasks.iter().filter(|other| task.after.contains(&other.id)) {
            let theirs = paths::PathSet::new(&other.target_files);
            let shared = task.target_files.iter().find(|path| theirs.holds(path)).map_or("a folder", String::as_str);
            problems.push(format!(
                "subtasks {:?} and {:?} both change {shared}: join them, or let one depend on the other",
                other.id, task.id
            ));
        }
    }
    problems
}
