//! Utility delegation: one prompt on a backend that the user has opted into, and at most one file written by Tommy.

mod backend;
mod call;
mod diff;
pub(crate) mod distill;
mod edit;
mod endpoint;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod refusal;
mod structured;
mod subtasks;
mod target;
mod utility;
mod writes;

use std::time::Duration;

use backend::Backend;
use call::{Call, Reply};
use jiff::Timestamp;
use refusal::Refusal;
pub(crate) use structured::{JsonRequest, ask_for_json};
use subtasks::Tracked;
use target::Target;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        delegate::{Answered, Ask, ExecuteSubtask, Grant, Subtask, SubtaskStatus, WriteMode},
        routing::Tier,
        session::Mode,
    },
    text,
};

use crate::{
    base::service::{Context, Routes},
    decide::routing,
    harness::Registry,
    knowledge::corpus,
    state::{config::Scope, session, spend},
};

/// Limit (delegation): Bytes in `task_id`, `wave_id` or `effort`. The call is refused.
const LONGEST_NAME: usize = 256;

#[derive(Default)]
pub(crate) struct InMemory {
    subtasks: subtasks::Active,
}

const DEFAULT_TIMEOUT: i64 = 120;
/// Limit (delegation): Seconds of `timeout`. A larger one gives this many.
const LONGEST_TIMEOUT: i64 = 600;
/// Limit (delegation): Bytes in a prompt. It is refused.
const LONGEST_PROMPT: usize = 500_000;

pub fn routes(routes: &mut Routes) {
    routes.add(execute).add(ask).on_start(subtasks::close_orphans);
    routes.add(subtasks::handle_list).add(subtasks::handle_stop).add(subtasks::handle_resume);
    routes.add(writes::handle_held).add(writes::handle_decide).add(writes::handle_audit);
}

/// The file that the answer goes to.
struct Destination {
    target: Target,
    /// `None`: the write is held for the user.
    grant: Option<Grant>,
    instructions: String,
}

async fn execute(cx: Context, op: ExecuteSubtask) -> Result<Answered> {
    validate(&op)?;
    let scope = Scope::of(&cx).await?;
    let destination = destination(&scope, &op).await?;
    let enclosing = session::enclosing(&cx).await?;
    if destination.is_some() && enclosing.as_ref().is_some_and(|session| session.read_only) {
        return Err(Error::new(Code::Refused, "this session is read-only, so it cannot have a file written")
            .next("leave out target_file"));
    }
    let depth = enclosing.map_or(1, |session| session.depth + 1);
    let backends = backend::for_host(&scope, &Registry::load(&cx.core.paths)?, &op, depth)?;
    if op.convergence_target.is_some() {
        cx.warn("convergence_target is ignored; `tommy run --verify` repeats work until a check passes");
    }
    serve(&cx, &scope, &op, backends, destination).await
}

/// Opted-in utilities come first, cheapest first, and then the harness that the router picks.
async fn ask(cx: Context, op: Ask) -> Result<Answered> {
    let mut call = ExecuteSubtask { prompt: op.question, timeout: op.timeout_seconds, ..Default::default() };
    validate(&call)?;
    let scope = Scope::of(&cx).await?;
    let registry = Registry::load(&cx.core.paths)?;
    scope.show_warnings(&cx);
    let env = &scope.caller.process.env;
    let tier = match op.tier {
        Some(tier) => tier,
        None => routing::tier_for(&scope, &call.prompt).await?,
    };
    call.tier = Some(tier);
    let mut backends = backend::opted_in(&scope.config.spend, &registry, env, tier);
    backends.retain(|it| it.serves(tier) && op.provider.as_ref().is_none_or(|name| it.is_called(name)));
    backends.sort_by_key(|backend| backend.cost_rank);
    match registry.pick(op.provider.as_ref().unwrap_or(&scope.config.harness), env) {
        Ok(own) if !backends.iter().any(|it| it.is_called(&own.name)) => backends.push(Backend::of_harness(own)),
        Err(error) if backends.is_empty() => return Err(error),
        _ => {}
    }
    serve(&cx, &scope, &call, backends, None).await
}

fn validate(op: &ExecuteSubtask) -> Result<()> {
    let is_name = |name: &Option<String>| {
        name.as_ref().is_none_or(|it| it.len() <= LONGEST_NAME && !it.contains(char::is_control))
    };
    let problem = if op.prompt.trim().is_empty() {
        "the prompt is empty".into()
    } else if op.prompt.len() > LONGEST_PROMPT {
        format!("the prompt is over {LONGEST_PROMPT} bytes")
    } else if op.timeout.is_some_and(|seconds| seconds < 1) {
        format!("the timeout must be from 1 to {LONGEST_TIMEOUT} seconds")
    } else if ![&op.task_id, &op.wave_id, &op.effort].into_iter().all(is_name) {
        format!("task_id, wave_id and effort must each be one line of at most {LONGEST_NAME} bytes")
    } else if op.mode.unwrap_or_default() != WriteMode::Write && op.target_file.as_deref().is_none_or(str::is_empty) {
        "this mode needs a target_file".into()
    } else {
        return Ok(());
    };
    Err(Error::new(Code::Usage, problem))
}

async fn destination(scope: &Scope, op: &ExecuteSubtask) -> Result<Option<Destination>> {
    let Some(name) = op.target_file.as_deref().filter(|name| !name.is_empty()) else { return Ok(None) };
    let path = target::locate(scope, name)?;
    let grant = target::grant(scope, &path).await?;
    if grant.is_none() && op.allow_out_of_workspace != Some(true) {
        return Err(Refusal::PathTraversalRejected
            .because(format!("{} is outside the workspace, or among git's or Tommy's own files", path.display()))
            .next("with allow_out_of_workspace, the write is held for the user to approve"));
    }
    let (target, text) = Target::open(path, op.mode.unwrap_or_default(), scope.caller.process.umask)?;
    let shown = scope.redactor().redact(&text).into_owned();
    if target.mode == WriteMode::Rewrite && shown != text {
        return Err(Refusal::InvalidTargetPath
            .because(format!("{name} holds a secret, which is not sent to a model and would be lost in a rewrite"))
            .next("use mode blocks or patch"));
    }
    Ok(Some(Destination { instructions: edit::instructions(target.mode, name, &shown), target, grant }))
}

async fn serve(
    cx: &Context,
    scope: &Scope,
    op: &ExecuteSubtask,
    mut backends: Vec<Backend>,
    destination: Option<Destination>,
) -> Result<Answered> {
    scope.config.check_readable()?;
    // A rule that was just written may keep this work local.
    corpus::ingest_for_launch(cx, scope, Mode::Headless).await?;
    let tier = op.tier.unwrap_or(Tier::Low);
    let redactor = scope.redactor();
    if routing::is_sensitive(scope, &format!("{} {}", op.prompt, op.target_file.as_deref().unwrap_or(""))).await {
        backends.retain(|backend| backend.is_local);
    }
    let first = backends.first().ok_or_else(|| {
        Refusal::RoutingUnavailable
            .because("this work is marked sensitive, and no backend that could take it is local")
            .next("add an endpoint on loopback, or declare a harness local")
    })?;
    let prompt = redactor.redact(&op.prompt);
    let work_id = format!("sub-{:08x}", fastrand::u32(..));
    let subtask = Subtask {
        task_id: op.task_id.clone().filter(|id| !id.is_empty()).unwrap_or_else(|| work_id.clone()),
        wave_id: op.wave_id.clone(),
        status: SubtaskStatus::Running,
        provider: first.name.clone(),
        model: None,
        tier,
        prompt: text::one_line(&prompt, 200),
        target_file: op.target_file.clone(),
        session: None,
        error: None,
        started_at: Timestamp::now(),
        ended_at: None,
    };
    let tracked = Tracked::begin(scope, subtask).await?;
    let call = Call {
        cx,
        scope,
        tracked: &tracked,
        prompt: destination.as_ref().map_or(prompt.to_string(), |to| format!("{prompt}\n\n{}", to.instructions)),
        tier,
        effort: op.effort.as_deref().filter(|effort| !effort.is_empty()),
        limit: Duration::from_secs(op.timeout.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT).unsigned_abs()),
        with_briefing: !cx.caller.is_mcp(),
        work_id,
    };
    let outcome = async {
        let (mut answered, Reply { is_cut_short, spent_as: (work_id, attempt), .. }) = call.try_each(&backends).await?;
        let delivered = deliver(&call, &mut answered, is_cut_short, destination).await;
        if delivered.is_err() {
            spend::set_failed(&mut *cx.core.store.writer().acquire().await?, &work_id, attempt, true).await?;
        }
        delivered.map(|()| answered)
    }
    .await;
    tracked.end(outcome.as_ref().err()).await?;
    let answered = outcome?;
    routing::track(scope, &answered.task_id, &prompt, tier, &answered.provider, answered.model.as_deref()).await?;
    Ok(Answered { result: redactor.redact(&answered.result).into_owned(), ..answered })
}

async fn deliver(call: &Call<'_>, answered: &mut Answered, is_cut_short: bool, to: Option<Destination>) -> Result<()> {
    const CUT_SHORT: &str = "the answer was cut short by the token limit";
    let Some(Destination { target, grant, .. }) = to else {
        if is_cut_short {
            call.cx.warn(CUT_SHORT);
        }
        return Ok(());
    };
    if is_cut_short {
        return Err(Refusal::InvalidOutput
            .because(format!("nothing was written: {CUT_SHORT}"))
            .next("ask for less, or have the user raise budget_hard_cap_tokens with `tommy tune`"));
    }
    writes::submit(call.scope, target, grant, answered).await
}
