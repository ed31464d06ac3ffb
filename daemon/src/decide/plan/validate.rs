//! Checks a plan from a person or a model, and brings it into the form that the rest relies on.

use std::{collections::HashSet, path::Path};

use serde_json::{Map, Value};
use tommy_proto::{
    Code, Error, Result,
    ops::plan::{self, LikelyFile, Plan, Subtask},
    text::one_line,
};

use super::{
    Graph,
    paths::{self, PathSet},
};

/// Limit (plans): Subtasks in a plan, or agents in one report from a host. It is refused.
pub const MAX_SUBTASKS: usize = 500;
/// Limit (plans): Bytes in a subtask's id. The plan is refused.
const MAX_ID_BYTES: usize = 64;
/// Limit (plans): Bytes in a subtask's description. The plan is refused.
const MAX_DESCRIPTION_BYTES: usize = 64 * 1024;
/// Each is tried on every file of the plan.
/// Limit (plans): Globs in `do_not_touch`. The plan is refused.
const MAX_PROTECTED_GLOBS: usize = 1000;
/// Limit (plans): Problems named in a refusal. The rest are counted.
const MAX_PROBLEMS_SHOWN: usize = 12;

const PLAN_FIELDS: [&str; 6] = [Plan::LIKELY_FILES, "goal", "verify", "do_not_touch", "notes", "subtasks"];
const SUBTASK_FIELDS: [&str; 11] = [
    Subtask::MAY_CHANGE_NOTHING,
    "description",
    "depends_on",
    "after",
    "target_files",
    "purpose",
    "tier",
    "harness",
    "parent",
    "minutes",
    "together",
];
/// Tommy's own replies hold these, and may be passed back.
const ECHOED_FIELDS: [&str; 3] = ["model", "role", "name"];

/// Reports every problem at once, so that one correction is enough.
pub(super) fn validate(plan: &mut Plan, root: &Path) -> Result<()> {
    if plan.subtasks.len() > MAX_SUBTASKS {
        let message = format!("the plan has {} subtasks, and the most is {MAX_SUBTASKS}", plan.subtasks.len());
        return Err(Error::new(Code::TooLarge, message).next("give each subtask more to do, or split the plan"));
    }
    if plan.do_not_touch.iter().filter(|path| paths::is_glob(path)).count() > MAX_PROTECTED_GLOBS {
        let message = format!("do_not_touch has over {MAX_PROTECTED_GLOBS} globs");
        return Err(Error::new(Code::TooLarge, message).next("name their folders instead"));
    }
    let problems = shortened(problems(plan, root));
    if problems.is_empty() { Ok(()) } else { Err(invalid(&problems.join("; ")).detail("problems", problems)) }
}

/// All that is wrong with a plan whose size is within the limits.
pub(super) fn problems(plan: &mut Plan, root: &Path) -> Vec<String> {
    let mut validator = Validator { root, problems: Vec::new(), notes: Vec::new() };
    let likely_files = plan.unknown.remove(Plan::LIKELY_FILES);
    validator.unknown_fields("the plan", std::mem::take(&mut plan.unknown), &PLAN_FIELDS);
    match likely_files.map(serde_json::from_value::<Vec<LikelyFile>>) {
        Some(Ok(files)) => plan.set_likely_files(&files),
        Some(Err(error)) => validator.problems.push(format!("likely_files must list {{path, reason}}: {error}")),
        None => {}
    }
    validator.paths("do_not_touch", &mut plan.do_not_touch);
    if plan.subtasks.is_empty() {
        validator.problems.push("it has no subtasks".into());
    }
    plan.verify.retain(|command| !command.trim().is_empty());
    let protected = PathSet::new(&plan.do_not_touch);
    for (at, task) in plan.subtasks.iter_mut().enumerate() {
        validator.subtask(at, task, &protected);
    }
    validator.links(&plan.subtasks);
    plan.notes.append(&mut validator.notes);
    validator.problems
}

pub(super) fn shortened(mut problems: Vec<String>) -> Vec<String> {
    let more = problems.len().saturating_sub(MAX_PROBLEMS_SHOWN);
    problems.truncate(MAX_PROBLEMS_SHOWN);
    if more > 0 {
        problems.push(format!("and {more} more"));
    }
    problems
}

pub(super) fn invalid(problem: &str) -> Error {
    Error::new(Code::Usage, format!("the plan is not valid: {problem}"))
        .next(
            "a plan is {goal, subtasks: [{id, description, depends_on?, target_files?}]}; `tommy plan TASK` prints one",
        )
        .detail("error", "invalid_plan")
}

struct Validator<'a> {
    root: &'a Path,
    problems: Vec<String>,
    notes: Vec<String>,
}

impl Validator<'_> {
    fn subtask(&mut self, at: usize, task: &mut Subtask, protected: &PathSet) {
        task.id = if task.id.trim().is_empty() { (at + 1).to_string() } else { task.id.trim().to_owned() };
        let who = format!("subtask {:?}", one_line(&task.id, MAX_ID_BYTES));
        if task.id.len() > MAX_ID_BYTES || task.id.contains(char::is_control) {
            self.problems.push(format!("{who} needs an id of one line and at most {MAX_ID_BYTES} bytes"));
        }
        if task.description.trim().is_empty() || task.description.len() > MAX_DESCRIPTION_BYTES {
            self.problems.push(format!("{who} needs a description of 1 to {MAX_DESCRIPTION_BYTES} bytes"));
        }
        if task.minutes.is_some_and(|minutes| !(minutes.is_finite() && minutes > 0.0)) {
            self.problems.push(format!("the minutes of {who} must be above 0"));
        }
        match plan::texts(task.unknown.remove("target_file").unwrap_or_default()) {
            Ok(paths) => task.target_files.extend(paths),
            Err(error) => self.problems.push(format!("the target_file of {who}: {error}")),
        }
        let may_change_nothing = task.may_change_nothing();
        if task.unknown.remove(Subtask::MAY_CHANGE_NOTHING).is_some_and(|value| !value.is_boolean()) {
            self.problems.push(format!("may_change_nothing of {who} must be true or false"));
        }
        self.unknown_fields(&who, std::mem::take(&mut task.unknown), &SUBTASK_FIELDS);
        task.set_may_change_nothing(may_change_nothing);
        task.purpose = task.purpose.take().map(|purpose| one_line(&purpose, 80).to_lowercase());
        task.purpose.take_if(|purpose| purpose.is_empty());
        task.parent = task.parent.trim().to_owned();
        if !task.parent.is_empty() {
            task.depends_on.push(task.parent.clone());
        }
        dedup_links(task);
        self.paths(&who, &mut task.target_files);
        for path in task.target_files.iter().filter(|path| !task.is_read_only() && protected.holds(path)) {
            self.problems.push(format!("{who} targets {path}, which is in do_not_touch"));
        }
    }

    fn paths(&mut self, who: &str, list: &mut Vec<String>) {
        let mut seen = HashSet::new();
        for path in std::mem::take(list) {
            let usable = |path: String| {
                if paths::is_glob(&path) && paths::glob_meanings(&path).is_empty() {
                    Err("is not a usable glob")
                } else {
                    Ok(path)
                }
            };
            match paths::within(self.root, &path).and_then(usable) {
                Ok(inside) if !seen.insert(inside.clone()) => {}
                Ok(inside) => list.push(inside),
                Err(why) => self.problems.push(format!("{who} names {:?}, which {why}", one_line(&path, 200))),
            }
        }
    }

    /// A misspelt `depends_on` would silently let work start too early, so a near miss is an error.
    fn unknown_fields(&mut self, who: &str, unknown: Map<String, Value>, known: &[&str]) {
        for name in unknown.keys().filter(|name| !ECHOED_FIELDS.contains(&name.as_str())) {
            let lower = name.to_lowercase();
            let name = one_line(name, 40);
            let resembles = |field: &&&str| lower.starts_with(&field[..3]) || field.ends_with(&format!("_{lower}"));
            match known.iter().find(resembles) {
                Some(meant) => self.problems.push(format!("{who} has the unknown field {name:?} (is it {meant}?)")),
                None => self.notes.push(format!("The unknown field {name:?} of {who} is ignored.")),
            }
        }
    }

    fn links(&mut self, subtasks: &[Subtask]) {
        let mut ids = HashSet::new();
        for task in subtasks.iter().filter(|task| !ids.insert(&task.id)) {
            self.problems.push(format!("duplicate id: more than one subtask is {:?}", task.id));
        }
        for task in subtasks {
            for id in task.predecessors().filter(|id| !ids.contains(id)) {
                self.problems.push(format!("subtask {:?} depends on the unknown id {:?}", task.id, one_line(id, 80)));
            }
        }
        if let Some(cycle) = Graph::without_clashes(subtasks).cycle() {
            let ids: Vec<&str> = cycle.into_iter().map(|at| subtasks[at].id.as_str()).collect();
            self.problems.push(format!("the dependencies form a cycle: {}", ids.join(" -> ")));
        }
    }
}

/// Leaves each predecessor named once.
pub(super) fn dedup_links(task: &mut Subtask) {
    let mut seen = HashSet::new();
    for links in [&mut task.depends_on, &mut task.after] {
        links.retain_mut(|id| {
            *id = id.trim().to_owned();
            !id.is_empty() && seen.insert(id.clone())
        });
    }
}
