//! Whether one edit is allowed, as plain functions.

use std::path::{Path, PathBuf};

use tommy_proto::{
    ops::routing::{Guard, GuardMode},
    text::clip,
};

use crate::state::config::{expand_home, sections::routing::Settings};

const INSTRUCTION_FILES: &[&str] = &[".cursorrules", ".windsurfrules", ".clinerules", ".goosehints"];
/// Where agents keep their own plans and notes, under the home folder.
const AGENT_FOLDERS: &[&str] =
    &[".claude", ".codex", ".cursor", ".copilot", ".gemini", ".junie", ".agents", ".config/opencode"];

pub(super) struct LiveGuard {
    /// The folders that it covers.
    pub roots: Vec<PathBuf>,
    pub guard: Guard,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Editor {
    Main,
    Subagent,
    /// A host's subagents share its MCP connection, so a tool call could be from either.
    Unknown,
}

pub(super) struct Verdict {
    pub allows: bool,
    /// Written for the model that is about to edit.
    pub reason: String,
    pub guard: Option<Guard>,
}

/// `guards` are newest first, and `file` has no symlinks.
pub(super) fn judge(file: &Path, root: &Path, guards: &[LiveGuard], editor: Editor) -> Verdict {
    let name = file.strip_prefix(root).unwrap_or(file).display();
    let in_folder =
        || guards.iter().filter(|live| live.roots.iter().any(|root| file.starts_with(root))).map(|live| &live.guard);
    let covering = || in_folder().filter(|guard| covers(guard, file));
    let reroute = format!("Call route_task with a task that names {name}, then edit it again.");
    let (allows, guard, reason) =
        if let Some(guard) = covering().find(|guard| guard.mode == GuardMode::Direct || editor != Editor::Main) {
            let by = if guard.mode == GuardMode::Direct { "a route" } else { "a plan, for its subagents" };
            (true, Some(guard), format!("{name} is covered by {by}."))
        } else if let Some(guard) = covering().next() {
            (false, Some(guard), format!("{name} belongs to a plan. Start the plan's subagents, and let them edit it."))
        } else if let Some(guard) = in_folder().next() {
            let covered = clip(&guard.file_hints.join(", "), 400);
            (false, Some(guard), format!("The routed work covers only {covered}. {reroute}"))
        } else if file.starts_with(root) {
            (false, None, format!("No task has been routed here in the last hour. {reroute}"))
        } else {
            let way = "Call route_task with its project as cwd, or ask the user to add it to routing_exceptions.paths.";
            (false, None, format!("{name} is outside this project. {way}"))
        };
    Verdict { allows, reason, guard: guard.cloned() }
}

/// A task may name a file by the end of its path.
fn covers(guard: &Guard, file: &Path) -> bool {
    let names = |hint: &String| file.ends_with(hint.trim_start_matches("../").trim_start_matches("~/"));
    guard.file_hints.is_empty() || guard.file_hints.iter().any(names)
}

pub(super) fn is_exempt(file: &Path, root: &Path, home: &Path, settings: &Settings) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut filetypes = ["md", "mdc"].into_iter().chain(settings.exempt_filetypes.iter().map(String::as_str));
    let is_listed = |pattern: &String| {
        let pattern = expand_home(pattern, home);
        let glob = globset::Glob::new(&pattern.to_string_lossy()).map(|glob| glob.compile_matcher());
        let subject = if pattern.is_absolute() { Some(file) } else { file.strip_prefix(root).ok() };
        subject.is_some_and(|file| file.starts_with(&pattern) || glob.is_ok_and(|glob| glob.is_match(file)))
    };
    // Some agents put their worktrees in their own folder, and those are guarded like any checkout.
    let is_agents_own = |folder: &&str| file.starts_with(home.join(folder)) && !root.starts_with(home.join(folder));
    filetypes.any(|kind| name.ends_with(&format!(".{}", kind.trim_start_matches(['*', '.']).to_lowercase())))
        || INSTRUCTION_FILES.contains(&name.as_str())
        || AGENT_FOLDERS.iter().any(is_agents_own)
        || settings.exempt_paths.iter().filter(|pattern| !pattern.is_empty()).any(is_listed)
}
