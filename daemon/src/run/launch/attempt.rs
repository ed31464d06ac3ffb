//! Turns a session's present route into a prompt and a command line.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tommy_proto::{
    IoContext, OsText, Paths, Result, SessionId,
    ops::session::{Mode, Session},
};

use crate::{
    base::service::Context,
    decide::prompt,
    harness::{self, Interface, Registry, Style},
    knowledge::journal,
    run::keeper::protocol::Attempt,
    run::workspace::Workspace,
    state::{
        check::{self, Check, Place},
        config::Scope,
        session,
    },
    team::memnos,
};

/// What every attempt of a session is made from. It holds the task unredacted, so it lives with the run's files.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Recipe {
    pub task: Option<String>,
    pub args: Vec<OsText>,
    pub layers: Vec<(String, String)>,
    pub has_terminal: bool,
    pub skip_briefing: bool,
    pub check: Option<String>,
    /// Where the check runs, from the project's top.
    pub check_folder: Option<PathBuf>,
    pub may_retry: bool,
    pub budget_usd: Option<f64>,
    /// What the earlier attempts have cost, if there is a budget.
    #[serde(skip)]
    pub spent_usd: f64,
    /// The harness's own id for the conversation to continue.
    pub resume: Option<String>,
    #[serde(default)]
    pub barred_harnesses: Vec<String>,
    #[serde(default)]
    pub is_lean: bool,
    pub start_dir: Option<OsText>,
    /// Nothing of the user's asked for the tier, so their own model comes first.
    #[serde(default)]
    pub tier_is_guess: bool,
}

impl Recipe {
    /// The folder in which the harness's process starts.
    pub(super) fn dir<'a>(&'a self, session: &'a Session) -> &'a Path {
        self.start_dir.as_ref().map_or(session.workspace.as_path(), OsText::as_path)
    }

    pub(super) fn check(&self, session: &Session) -> Option<Check> {
        // An older release stored no folder, and ran the check where the session works.
        let folder = self.check_folder.clone().unwrap_or_else(|| session.workspace.clone());
        Some(Check { folder, ..Check::new("verify", self.check.as_ref()?) })
    }

    pub(super) fn load(paths: &Paths, id: &SessionId) -> Result<Self> {
        let path = paths.run_files(id).join("recipe.json");
        Ok(serde_json::from_slice(&fs::read(&path).doing("read", &path)?)?)
    }
}

/// `announcement` says why this attempt follows an earlier one.
pub(super) async fn prepare(
    cx: &Context,
    scope: &Scope,
    registry: &Registry,
    session: &Session,
    recipe: &Recipe,
    announcement: Option<String>,
) -> Result<Attempt> {
    let Session { id, harness, .. } = session;
    let paths = &scope.core.paths;
    let env = &scope.caller.process.env;
    let task = recipe.task.as_deref();
    let mode = session.mode;
    let profile = registry.pick(&session.harness, env)?;
    let briefing = if recipe.skip_briefing { String::new() } else { prompt::briefing(scope, session, task).await? };
    let warn = &|warning| cx.warn(warning);
    let parts =
        prompt::Parts { mode, task, briefing: &briefing, harness, registry, extra: recipe.layers.clone(), warn };
    let prompt = if recipe.is_lean { prompt::lean(&parts) } else { prompt::assemble(scope, parts).await };

    let files = paths.run_files(id);
    fs::create_dir_all(&files).doing("create", &files)?;
    let mut variables: Vec<(String, OsText)> = vec![
        ("PWD".into(), recipe.dir(session).into()),
        ("TOMMY_HOME".into(), paths.home().into()),
        ("TOMMY_SESSION".into(), id.as_str().into()),
        ("TOMMY_PROMPT_FILE".into(), write(&files, "prompt.md", prompt.as_bytes())?),
    ];
    if let Some(task) = task {
        variables.push(("TOMMY_TASK_FILE".into(), write(&files, "task.md", task.as_bytes())?));
    }
    variables.extend(session.tier.map(|tier| ("TOMMY_TIER".into(), tier.as_str().into())));
    variables.extend(memnos::harness_env(scope).into_iter().map(|(name, value)| (name, value.into())));
    let isolated = Workspace::load(paths, id)?.filter(|workspace| workspace.worktree.is_some());
    let ports: Vec<(String, String)> = isolated.iter().flat_map(Workspace::variables).collect();
    variables.extend(ports.iter().map(|(name, port)| (name.clone(), port.as_str().into())));
    if session.attempt == 1 {
        write(&files, "recipe.json", &serde_json::to_vec(recipe)?)?;
    }

    let title = match scope.active_project() {
        Some(project) => format!("Tommy | {} | {id}", project.key.to_uppercase()),
        None => format!("Tommy | {id}"),
    };
    let request = harness::Request {
        paths,
        id,
        mode,
        has_terminal: recipe.has_terminal,
        dir: recipe.dir(session),
        env,
        prompt: &prompt,
        task,
        model: session.model.as_deref(),
        skip_permissions: session.skip_permissions,
        read_only: session.read_only,
        args: &recipe.args,
        resume: recipe.resume.as_deref(),
        title: &title,
    };
    let timeout_seconds = scope.config.session.verify_timeout.as_secs();
    let check = match recipe.check(session) {
        Some(check) => {
            let mut place = Place::in_checkout(&scope.project.root);
            place.work = isolated.map_or(place.work, |workspace| workspace.workdir);
            let mut exec = check::exec(scope, &Check { timeout_seconds, ..check }, &place).await?;
            ports.iter().for_each(|(name, port)| check::set_variable(&mut exec, name, Path::new(port)));
            Some(exec)
        }
        None => None,
    };
    let style = if recipe.is_lean { Style::Lean } else { Style::Full };
    let budget = recipe.budget_usd.or(scope.config.routing.budget_usd).map(|budget| budget - recipe.spent_usd);
    let (invocation, mut extras) = harness::prepare_as(style, profile, request, budget)?;
    if invocation.driver.is_some() {
        // A slash command can allow tools and run commands, so only a person may name one.
        if session.depth == 0 && session.parent.is_none() && !session.read_only {
            extras.command = task.map(str::trim).filter(|task| task.starts_with('/')).map(str::to_owned);
        }
        let tier_and_model = session.tier.zip(session.model.as_deref());
        extras.model_is_built_in = tier_and_model.is_some_and(|(tier, model)| Registry::is_built_in_model(tier, model));
        extras.model_is_guess = extras.model_is_built_in && recipe.tier_is_guess && !extras.has_model_flag;
        extras.recap = recap(scope, session, recipe).await?;
        variables.push(extras.to_variable()?);
    }
    Ok(Attempt {
        number: session.attempt,
        invocation,
        env: variables,
        announcement,
        check,
        may_retry: recipe.may_retry,
    })
}

/// It may change the attempt's command line. Only a headless run has further attempts, and it has no interface.
pub(super) fn choose_interface(
    scope: &Scope,
    registry: &Registry,
    session: &Session,
    recipe: &Recipe,
    first: &mut Attempt,
) -> Result<Interface> {
    let start = harness::Start {
        users_args: &recipe.args,
        has_terminal: recipe.has_terminal && session.mode == Mode::Interactive,
        dir: recipe.dir(session),
        socket: &scope.core.paths.control_socket(&session.id),
    };
    let profile = registry.pick(&session.harness, &scope.caller.process.env)?;
    Ok(Interface::choose(profile, &start, &mut first.invocation))
}

/// An account of the session that the harness is asked to resume, in case it turns out that it cannot.
async fn recap(scope: &Scope, session: &Session, recipe: &Recipe) -> Result<Option<String>> {
    let (Some(id), Some(_)) = (&session.resumed_from, &recipe.resume) else { return Ok(None) };
    let earlier = session::find(&scope.core, id.as_str()).await?;
    journal::digest(&scope.core, &earlier).await.map(Some)
}

fn write(dir: &Path, name: &str, content: &[u8]) -> Result<OsText> {
    let path = dir.join(name);
    fs::write(&path, content).doing("write", &path).map(|()| path.into())
}
