//! The system prompt of a run, layer by layer.

mod briefing;
mod introspect;
mod manifest;
mod runtime;

use std::path::Path;

pub(crate) use briefing::briefing;
use tommy_proto::{Result, ops::session::Mode};

use crate::{
    base::service::Routes,
    harness::Registry,
    state::config::{self, Scope, assets},
};

#[derive(Default)]
pub(crate) struct InMemory {
    tool_lists: introspect::Answers,
}

const UNATTENDED: &str = "This run is unattended. Do not greet anyone, and do not end your turn with a question or a plan: \
    where the task is unclear, take the most reasonable reading, and state that assumption in your report.";

pub fn routes(routes: &mut Routes) {
    routes.add(briefing::show).add(briefing::explain);
}

pub struct Parts<'a> {
    pub mode: Mode,
    /// A headless run's task, or what an interactive session is about.
    pub task: Option<&'a str>,
    pub briefing: &'a str,
    pub harness: &'a str,
    pub registry: &'a Registry,
    /// More layers, as labels and texts. They come just before the briefing.
    pub extra: Vec<(String, String)>,
    /// Told of each layer that had to be left out.
    pub warn: &'a (dyn Fn(String) + Sync),
}

/// What changes least comes first, which suits providers' prompt caches. A headless run's task is the very end.
pub async fn assemble(scope: &Scope, parts: Parts<'_>) -> String {
    let config = &scope.config;
    let usable = |read: Result<Option<String>>| {
        read.inspect_err(|error| (parts.warn)(format!("left out of the prompt: {}", error.message))).ok().flatten()
    };
    let user_layer = |name: &str| usable(config::read_optional(&config.prompts_dir.join(format!("{name}.md"))));
    let mut prompt = Prompt::default();

    let coordinator = assets::coordinator_prompt(&config.prompts_dir);
    let worker = assets::worker_prompt(&config.prompts_dir);
    let own_core = usable(coordinator.edited_text());
    if parts.mode == Mode::Interactive {
        prompt.add("core", own_core.as_deref().unwrap_or(coordinator.text));
    } else if let Some(own_worker) = usable(worker.edited_text()) {
        prompt.add("worker", &own_worker);
    } else {
        // tommy-orchestrator gave core.md to every run, so a user's own may hold rules that workers need.
        prompt.add("core", &own_core.unwrap_or_default());
        prompt.add("worker", worker.text);
    }
    prompt.add(&format!("org:{}", config.org), &user_layer(&config.org).unwrap_or_default());
    if let Some(key) = scope.active_project().map(|entry| &entry.key) {
        prompt.add(&format!("project:{key}"), &user_layer(&format!("projects/{key}")).unwrap_or_default());
    }
    prompt.add("workspace-local", &usable(workspace_local(&scope.dir, &scope.project.root)).unwrap_or_default());
    let runtime = runtime::describe(scope, parts.harness, parts.registry, &prompt.0);
    prompt.add("runtime-config", &runtime);
    prompt.add("mcp-manifest", &manifest::describe(scope, parts.warn).await);
    prompt.finish(&parts)
}

/// For `tommy HARNESS`: only what this project and this launch have to say, which with an empty memory is nothing.
pub(crate) fn lean(parts: &Parts) -> String {
    Prompt::default().finish(parts).trim_end().to_owned()
}

/// The nearest `.tommy.md` between the workspace and the top of its project.
fn workspace_local(dir: &Path, root: &Path) -> Result<Option<String>> {
    let candidates = dir.ancestors().take_while(|dir| dir.starts_with(root)).map(|dir| dir.join(".tommy.md"));
    let found = candidates.into_iter().find(|path| path.exists());
    found.map(|path| config::read_text(&config::inside(root, &path)?)).transpose()
}

#[derive(Default)]
struct Prompt(String);

impl Prompt {
    fn add(&mut self, label: &str, text: &str) {
        let text = text.trim();
        if !text.is_empty() && !self.0.is_empty() {
            self.0.extend(["\n\n---\n<!-- ", label, " -->\n"]);
        }
        self.0.push_str(text);
    }

    /// Adds the layers that belong to this launch alone.
    fn finish(mut self, parts: &Parts) -> String {
        for (label, text) in &parts.extra {
            self.add(label, text);
        }
        let briefing = parts.briefing.trim();
        match (parts.mode, parts.task) {
            (Mode::Headless, Some(task)) => {
                self.add("dispatched-task", &format!("{UNATTENDED}\n\n## Task\n\n{briefing}"));
                self.0.extend([if briefing.is_empty() { "\n\n" } else { "\n\nYour task:\n\n" }, task]);
            }
            (_, about) => {
                self.add("briefing", briefing);
                if let Some(text) = about {
                    self.add("about", &format!("The user says this session is about: {text}"));
                }
                self.0.push('\n');
            }
        }
        self.0
    }
}
