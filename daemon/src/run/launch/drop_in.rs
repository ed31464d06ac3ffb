//! What `tommy HARNESS ARGS…` becomes: a lean session, or a command that replaces the client's process.

use std::time::Duration;

use tommy_proto::{
    Code, Error, IoContext, Result, SessionId,
    ops::{
        harness::{DirectCommand, DropInPlan, IsHarness, PlanDropIn},
        session::{ExtendedLaunch, Mode},
    },
};

use crate::{
    base::{
        platform::ProcessId,
        service::{Context, Core, spawn_logged},
    },
    decide::routing,
    harness::{self, Invocation, Profile, Purpose, Registry, Style},
    knowledge::memory,
    state::{config::Scope, session},
};

/// A one-shot call is no child of Tommy's, so its end has to be looked for.
const EXIT_POLL: Duration = Duration::from_millis(500);

pub(super) async fn is_harness(cx: Context, op: IsHarness) -> Result<bool> {
    Ok(registry(&cx.core).await?.resolve_name(&op.name).is_some())
}

pub(super) async fn plan(cx: Context, op: PlanDropIn) -> Result<DropInPlan> {
    let PlanDropIn { mut launch, is_session_needed } = op;
    let env = &cx.caller.process.env;
    let registry = registry(&cx.core).await?;
    let word = launch.harness.clone().unwrap_or_default();
    let profile = registry.pick(registry.resolve_name(&word).unwrap_or(&word), env)?;
    let mut direct = direct_command(harness::passthrough(profile, &launch.args, env)?);
    if cx.caller.project.is_some() {
        direct.dir = Some(Scope::of(&cx).await?.dir.into());
    }
    let purpose = profile.purpose(&launch.args, launch.terminal.is_some());
    if purpose == Purpose::AsIs {
        return Ok(DropInPlan { direct, session: None });
    }

    if let Some(folder) = profile.folder(&launch.args) {
        launch.workspace = Some(folder.display().to_string());
        launch.added.start_dir = Some(direct.dir.clone().unwrap_or_else(|| cx.caller.cwd.clone()));
    }
    let scope = Scope::at(&cx, launch.workspace.as_deref().unwrap_or_default()).await?;
    check_guards(&scope, profile, &launch).await?;
    if purpose == Purpose::Conversation || is_session_needed {
        launch.harness = Some(profile.name.clone());
        return Ok(DropInPlan { direct, session: Some(launch) });
    }
    if !launch.added.no_memory && !session::is_caller_off_record(&cx).await? {
        match one_shot(&cx, &scope, profile, &launch).await {
            Ok(invocation) => direct = DirectCommand { dir: direct.dir, ..direct_command(invocation) },
            // If the user's own arguments are at fault, the harness will say so in its own words.
            Err(error) => tracing::warn!("a one-shot call of {} goes without memory: {error}", profile.name),
        }
    }
    Ok(DropInPlan { direct, session: None })
}

async fn registry(core: &Core) -> Result<Registry> {
    let paths = core.paths.clone();
    tokio::task::spawn_blocking(move || Registry::load(&paths)).await?
}

fn direct_command(invocation: Invocation) -> DirectCommand {
    DirectCommand { program: invocation.program.into(), args: invocation.args, env: invocation.env, dir: None }
}

/// The guards are checked first, because the client starts the bare harness if anything after them fails.
async fn check_guards(scope: &Scope, profile: &Profile, launch: &ExtendedLaunch) -> Result<()> {
    // Only a refusal keeps the client from starting the bare harness.
    scope.config.check_readable().map_err(|error| Error { code: Code::Refused, ..error })?;
    let about = launch.task.as_deref().unwrap_or_default();
    if profile.local || !(launch.sensitive || routing::is_sensitive(scope, about).await) {
        return Ok(());
    }
    let drop_ins = scope.core.paths.harness_drop_ins();
    Err(Error::new(Code::Refused, format!("this work is sensitive, and {} is not declared local", profile.name)).next(
        format!("if it sends nothing off this machine, give it `local = true` in a file in {}", drop_ins.display()),
    ))
}

/// The call is briefed and has the memory tools, but it is no session, and so nothing of it is recorded.
async fn one_shot(cx: &Context, scope: &Scope, profile: &Profile, launch: &ExtendedLaunch) -> Result<Invocation> {
    let id = session::new_id(&cx.core).await?;
    let caller = cx.peer_pid.and_then(ProcessId::of);
    let prepared = prepare(scope, profile, launch, &id).await;
    spawn_logged("deleting a one-shot call's files", delete_files_after(cx.core.clone(), id, caller));
    prepared
}

async fn prepare(scope: &Scope, profile: &Profile, launch: &ExtendedLaunch, id: &SessionId) -> Result<Invocation> {
    let briefing = memory::briefing_for_one_call(scope, launch.task.as_deref()).await?;
    let files = scope.core.paths.run_files(id);
    tokio::fs::create_dir_all(&files).await.doing("create", &files)?;
    tokio::fs::write(files.join("prompt.md"), &briefing).await.doing("write to", &files)?;
    let request = harness::Request {
        paths: &scope.core.paths,
        id,
        mode: Mode::Interactive,
        has_terminal: launch.terminal.is_some(),
        dir: launch.added.start_dir.as_ref().map_or(scope.dir.as_path(), |dir| dir.as_path()),
        env: &scope.caller.process.env,
        prompt: &briefing,
        task: None,
        model: launch.tier.and_then(|tier| profile.model(tier)),
        skip_permissions: false,
        read_only: false,
        args: &launch.args,
        resume: None,
        title: "",
    };
    let (invocation, _) = harness::prepare_as(Style::OneShot, profile, request, None)?;
    Ok(invocation)
}

/// The caller keeps its process id when it becomes the harness. If the daemon ends first, the daily sweep does this.
async fn delete_files_after(core: Core, id: SessionId, caller: Option<ProcessId>) -> Result<()> {
    let Some(caller) = caller else { return Ok(()) };
    while caller.is_alive() {
        tokio::time::sleep(EXIT_POLL).await;
    }
    let dir = core.paths.session(&id);
    tokio::fs::remove_dir_all(&dir).await.doing("delete", &dir)
}
