//! Contract-first plans: the API's contract, then both sides against it at once, then their connection.

use tommy_proto::ops::{plan::Subtask, routing::Tier};

use super::{finder::Found, layout, steps::Step, words::listed};
use crate::decide::plan::{
    file_kind,
    listing::Listing,
    paths::{self, PathSet},
};

const FRONTEND_WORDS: &str = "frontend front-end react vue svelte angular next.js ui page screen form component";
const BACKEND_WORDS: &str = "backend back-end api endpoint endpoints server fastapi django flask express rails axum";

/// `None` unless the task builds something on both sides of an API.
pub(super) fn subtasks(
    goal: &str,
    steps: &[(&Step, &Found)],
    listing: &Listing,
    protected: &PathSet,
) -> Option<Vec<Subtask>> {
    let says = |any_of: &str| steps.iter().any(|(step, _)| step.has(any_of));
    let builds =
        |step: &Step| step.verb.is_empty() || listed("add build create implement introduce expose", &step.verb);
    let is_declared = says("full-stack fullstack") || goal.to_lowercase().contains("full stack");
    let names_files = steps.iter().any(|(step, _)| step.paths.iter().any(|path| file_kind::is_code(path)));
    let spans_both = !names_files && (says(FRONTEND_WORDS) && says(BACKEND_WORDS) || says("openapi"));
    if !steps.iter().any(|(step, _)| builds(step)) || !is_declared && !spans_both {
        return None;
    }
    let (frontend, backend) = layout::frontend_and_backend(listing);
    let names_both = says("frontend front-end react vue svelte angular")
        && says("backend back-end fastapi django flask express rails");
    if !is_declared && !names_both && (frontend.is_none() || backend.is_none()) {
        return None;
    }
    let side = |area: Option<&str>| {
        let Some(area) = area else { return Vec::new() };
        let found = steps.iter().flat_map(|(_, found)| &found.files);
        let mut files: Vec<String> =
            found.filter(|path| paths::is_at_or_under(path, area) && !file_kind::is_test(path)).cloned().collect();
        if files.is_empty() {
            files.push(format!("{area}/"));
        }
        files
    };
    let contract = layout::contract(listing);
    let subtask = |id: &str, work: &str, depends_on: &[&str], files: Vec<String>| Subtask {
        id: id.to_owned(),
        description: format!("{work}, for: {goal}"),
        depends_on: depends_on.iter().map(|&id| id.to_owned()).collect(),
        target_files: files.into_iter().filter(|path| !protected.holds(path)).collect(),
        tier: Some(Tier::Medium),
        ..Subtask::default()
    };
    let write_contract = format!("Write the API contract in {contract}, with its routes, bodies and errors");
    let build =
        |id: &str, area| subtask(id, &format!("Build the {id}, exactly as {contract} says"), &["contract"], side(area));
    let connect = "Connect the frontend to the backend, and test them together";
    let mut integration = subtask("integration", connect, &["backend", "frontend"], Vec::new());
    integration.set_may_change_nothing(true);
    Some(vec![
        subtask("contract", &write_contract, &[], vec![contract.clone()]),
        build("backend", backend),
        build("frontend", frontend),
        integration,
    ])
}
