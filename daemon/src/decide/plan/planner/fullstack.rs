//! Contract-first plans: the API's contract, then both sides against it at once, then their connection.

use tommy_proto::ops::{plan::Subtask, routing::Tier};

use super::{draft::Work, index::Index, stack, words::listed};
use crate::decide::plan::paths::{self, PathSet};

const FRONTEND_WORDS: &str = "frontend front-end react vue svelte angular next.js ui page screen form component";
const BACKEND_WORDS: &str = "backend back-end api endpoint endpoints server fastapi django flask express rails axum";

/// `None` unless the task builds something on both sides of an API.
pub(super) fn subtasks(goal: &str, works: &[Work], index: &Index, protected: &PathSet) -> Option<Vec<Subtask>> {
    let says = |any_of: &str| works.iter().any(|work| work.step.has(any_of));
    let builds = |work: &Work| {
        work.step.verb.is_empty() || listed("add build create implement introduce expose", &work.step.verb)
    };
    let is_declared = says("full-stack fullstack") || goal.to_lowercase().contains("full stack");
    let names_files = works.iter().any(|work| work.step.paths.iter().any(|path| stack::is_code(path)));
    let spans_both = !names_files && (says(FRONTEND_WORDS) && says(BACKEND_WORDS) || says("openapi"));
    if !works.iter().any(builds) || !is_declared && !spans_both {
        return None;
    }
    let (frontend, backend) = stack::frontend_and_backend(index);
    let names_both = says("frontend front-end react vue svelte angular")
        && says("backend back-end fastapi django flask express rails");
    if !is_declared && !names_both && (frontend.is_none() || backend.is_none()) {
        return None;
    }
    let side = |area: Option<&str>| {
        let Some(area) = area else { return Vec::new() };
        let found = works.iter().flat_map(|work| &work.found.files);
        let mut files: Vec<String> =
            found.filter(|path| paths::is_at_or_under(path, area) && !stack::is_test(path)).cloned().collect();
        if files.is_empty() {
            files.push(format!("{area}/"));
        }
        files
    };
    let contract = stack::contract(index);
    let subtask = |id: &str, work: String, depends_on: &[&str], mut target_files: Vec<String>| {
        target_files.retain(|path| !protected.holds(path));
        let (description, depends_on) =
            (format!("{work}: {goal}"), depends_on.iter().map(|&id| id.to_owned()).collect());
        Subtask {
            id: id.to_owned(),
            description,
            depends_on,
            target_files,
            tier: Some(Tier::Medium),
            ..Subtask::default()
        }
    };
    Some(vec![
        subtask(
            "contract",
            format!("Write the API contract in {contract}, with its routes, bodies and errors, for"),
            &[],
            vec![contract.clone()],
        ),
        subtask("backend", format!("Build the backend, exactly as {contract} says, for"), &["contract"], side(backend)),
        subtask(
            "frontend",
            format!("Build the frontend, exactly as {contract} says, for"),
            &["contract"],
            side(frontend),
        ),
        Subtask {
            may_change_nothing: true,
            ..subtask(
                "integration",
                "Connect the frontend to the backend, and test them together, for".to_owned(),
                &["backend", "frontend"],
                Vec::new(),
            )
        },
    ])
}
