//! Adds to a plan while it runs: agents for files that were found, and second passes that a coordinator asks for.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use tommy_proto::{
    ops::plan::{Plan, Subtask},
    text::one_line,
};

use super::{
    paths::{self, PathSet},
    planner,
    topology::free_id,
};

/// A file that needs work, and what is to be done in it, if that is known.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub path: String,
    pub change: Option<String>,
}

#[derive(Debug, Default)]
pub struct FilteredFindings {
    pub new: Vec<Finding>,
    /// Each path that gets no agent, with the reason.
    pub skipped: BTreeMap<String, String>,
}

/// The `FILE: path - change` lines of an answer.
pub fn findings(answer: &str) -> Vec<Finding> {
    tagged(answer, "FILE").map(|(path, change)| Finding { path, change }).collect()
}

/// Sets aside the findings that are outside the workspace, protected, or owned by a subtask already.
pub fn filter_findings(plan: &Plan, root: &Path, findings: Vec<Finding>) -> FilteredFindings {
    let writers = plan.subtasks.iter().filter(|task| !task.is_read_only());
    let owners: Vec<(&Subtask, PathSet)> = writers.map(|task| (task, PathSet::new(&task.target_files))).collect();
    let protected = PathSet::new(&plan.do_not_touch);
    let mut filtered = FilteredFindings::default();
    let mut seen = HashSet::new();
    for finding in findings {
        let verdict = match paths::within(root, &finding.path) {
            Err(why) => Err(format!("it {why}")),
            Ok(path) => match owners.iter().find(|(_, files)| files.holds(&path)) {
                Some((owner, _)) => Err(format!("subtask {} owns it", owner.id)),
                None if protected.holds(&path) => Err("it is in do_not_touch".to_owned()),
                None => Ok(path),
            },
        };
        match verdict {
            Ok(path) if !seen.insert(path.clone()) => {}
            Ok(path) => filtered.new.push(Finding { path, ..finding }),
            Err(why) => drop(filtered.skipped.insert(one_line(&finding.path, 200), why)),
        }
    }
    filtered
}

/// At most `room` subtasks for the findings, tests after their code. With no findings, one subtask takes the goal.
pub fn subtasks_for(plan: &Plan, findings: &[Finding], room: usize) -> Vec<Subtask> {
    let files: Vec<String> = findings.iter().map(|finding| finding.path.clone()).collect();
    let mut added = planner::split_among_agents(&plan.subtasks, &plan.goal, &files);
    super::pack::down_to(&mut added, room);
    for task in &mut added {
        let files: HashSet<&String> = task.target_files.iter().collect();
        let own = findings.iter().filter(|finding| files.contains(&finding.path));
        let changes = own.filter_map(|finding| Some(format!("\n- {}: {}", finding.path, finding.change.as_ref()?)));
        task.description = changes.fold(plan.goal.clone(), |text, change| text + &change);
    }
    added
}

/// A second pass for each `REWORK: id - reason` line about a subtask that `judge` was asked to judge.
pub fn reworks(plan: &Plan, judge: &Subtask, answer: &str) -> Vec<Subtask> {
    let mut asked: Vec<(String, Option<String>)> = tagged(answer, "REWORK").collect();
    asked.reverse();
    let judged =
        plan.subtasks.iter().filter(|task| !task.is_read_only() && judge.predecessors().any(|id| *id == task.id));
    let second_pass = |task: &Subtask| {
        let (_, reason) = asked.iter().find(|(id, _)| *id == task.id)?;
        let reason = reason.as_deref().unwrap_or("see the coordinator's result");
        Some(Subtask {
            id: free_id(&plan.subtasks, &format!("{}-rework", task.id)),
            description: format!("Correct the work on this task: {}\n\nWhat is wrong: {reason}", task.description),
            depends_on: vec![task.id.clone()],
            after: vec![judge.id.clone()],
            together: None,
            ..task.clone()
        })
    };
    judged.filter_map(second_pass).collect()
}

/// The subject and the remark of each line that starts with `tag`, under any Markdown.
fn tagged<'a>(answer: &'a str, tag: &'a str) -> impl Iterator<Item = (String, Option<String>)> + 'a {
    answer.lines().filter_map(move |line| {
        let rest = line.trim_start_matches(|c: char| !c.is_alphabetic()).strip_prefix(tag)?;
        let rest = rest.trim_start_matches('*').strip_prefix(':')?;
        let cut = [" - ", " — ", " – ", ": "].iter().filter_map(|dash| Some((rest.find(dash)?, dash.len()))).min();
        let (subject, remark) = cut.map_or((rest, ""), |(at, width)| (&rest[..at], &rest[at + width..]));
        let subject = subject.trim_matches(|c: char| c.is_whitespace() || "`*\"'".contains(c));
        let remark = Some(one_line(remark, 600)).filter(|remark| !remark.is_empty());
        if subject.is_empty() { None } else { Some((subject.to_owned(), remark)) }
    })
}
