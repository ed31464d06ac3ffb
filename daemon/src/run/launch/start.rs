//! From a request to a session whose keeper is running.

use std::{num::NonZeroU64, sync::Arc};

use jiff::Timestamp;
use tommy_proto::{
    Caller, Code, Error, ErrorKind, Result, SessionId,
    ops::details::Details,
    ops::{
        check::{CheckResult, CheckState},
        routing::Tier,
        session::{ExtendedLaunch, Launch, Launched, Mode, Session, State},
    },
    text,
};
use tracing::Instrument;

use super::{
    Extras,
    attempt::{self, Recipe},
    claim::Claim,
    queue::{self, Place},
    quota_wait::QuotaWait,
    request, retention,
    review::Review,
    supervisor::{Supervision, Supervisor},
    workspace,
};
use crate::{
    base::{
        redact::Redactor,
        service::{Context, Core, spawn_logged},
        store,
    },
    decide::{learning, plan::rank, routing},
    harness::{self, Registry},
    knowledge::{corpus, journal},
    run::keeper::{
        Starting,
        protocol::{AllowedCommands, Spec, Work, WorkAdditions},
    },
    run::workspace::{Planned, missed_notices, outcome, show_place},
    state::{
        check::{self, Check},
        config::Scope,
        session,
    },
    team::{lease, memnos, secret},
};

/// Enough to recognise a task by. The journal has all of it.
/// Limit (sessions): Bytes of a task that `tommy ps` has. The harness and the journal get all of it.
const TASK_EXCERPT: usize = 2000;
const CONTINUE: &str = "Continue the earlier session's work from where it stopped.";

/// Returns once the session is recorded. Its harness never starts before that.
pub async fn start(cx: &Context, op: Launch, extras: Extras) -> Result<Launched> {
    start_extended(cx, ExtendedLaunch { released: op, added: Default::default() }, extras).await
}

pub(crate) async fn start_extended(cx: &Context, op: ExtendedLaunch, extras: Extras) -> Result<Launched> {
    start_as(cx, op, extras, None).await
}

/// `chore` names a job of Tommy's own whose task only quotes other work. It is routed and listed by that name, so that
/// the quoted words raise no tier. It takes no ticket, and leaves no record that would pass for that work being done.
pub(crate) async fn start_as(
    cx: &Context,
    mut op: ExtendedLaunch,
    extras: Extras,
    chore: Option<String>,
) -> Result<Launched> {
    request::validate(&op)?;
    let enclosing = session::enclosing(cx).await?;
    let depth = request::depth(&cx.caller, enclosing.as_ref())?;
    op.added.no_memory |= session::is_caller_off_record(cx).await?;
    let earlier = resumed(&cx.core, &mut op).await?;
    let scope = Scope::at(cx, op.workspace.as_deref().unwrap_or_default()).await?;
    scope.show_warnings(cx);
    scope.check_launchable(op.ticket.is_some())?;
    // Trust is checked here only for headless runs: a person is asked on their terminal instead, and a swarm keeps the
    // guards that it started with.
    if op.mode == Mode::Headless && !extras.skip_verify {
        scope.check_trust_holds()?;
    }
    if cx.caller.is_mcp() && extras.id.is_none() && extras.parent.is_none() {
        request::allow_dispatch(&scope.config)?;
    }
    let id = match extras.id.clone() {
        Some(id) => id,
        None => session::new_id(&cx.core).await?,
    };
    let mut planned = workspace::plan(cx, &scope, &id, &op, &extras, earlier.as_ref(), enclosing.is_some()).await?;
    let launch = Launching { cx, op, extras, chore, scope, id: id.clone(), depth, enclosing, earlier };
    let span = tracing::error_span!("session", %id);
    let launched = launch.run(planned.as_mut()).instrument(span.clone()).await;
    if launched.is_err() && session::get(&cx.core, &id).await?.is_none() {
        if let Some(planned) = &planned {
            planned.abandon(cx).await.unwrap_or_else(|error| cx.warn(error.to_string()));
        }
        let _ = std::fs::remove_dir_all(cx.core.paths.session(&id));
        // The caller hears at once, and the ticket is given back as soon as that can be recorded.
        if lease::release_session(&cx.core, &id).await.is_err() {
            let core = cx.core.clone();
            let release = async move { store::retry_while_disk_full(|| lease::release_session(&core, &id)).await };
            spawn_logged("giving back a ticket", release.instrument(span));
        }
    }
    launched
}

/// The session to resume, whose folder, harness, tier and ticket become the defaults.
async fn resumed(core: &Core, op: &mut ExtendedLaunch) -> Result<Option<Session>> {
    let Some(id) = &op.resume.clone() else { return Ok(None) };
    let earlier = session::find(core, id.as_str()).await?;
    if !earlier.state.is_final() {
        let way_back = if earlier.mode == Mode::Interactive { "attach" } else { "logs -f" };
        return Err(Error::new(Code::Conflict, format!("session {id} is still {}", earlier.state.as_str()))
            .next(format!("`tommy {way_back} {id}` returns to it, and `tommy stop {id}` ends it")));
    }
    op.harness.get_or_insert_with(|| earlier.harness.clone());
    op.ticket = op.ticket.take().or(earlier.ticket.clone());
    if op.added.model.is_none() {
        op.tier = op.tier.or(earlier.tier);
        // A run with a model but no tier was given that model by name.
        if op.tier.is_none() && op.mode == Mode::Headless && op.harness.as_ref() == Some(&earlier.harness) {
            op.added.model.clone_from(&earlier.model);
        }
    }
    op.sensitive |= routing::was_sensitive(core, id).await?;
    let supervision: Supervision = session::supervision(core, &earlier.id).await?;
    let folder = workspace::folder_to_resume(core, &earlier, supervision.config_dir.clone())?;
    op.workspace.get_or_insert_with(|| folder.display().to_string());
    op.added.no_memory |= supervision.is_off_record;
    op.added.lean |= supervision.is_lean;
    if op.mode == Mode::Headless && op.task.as_ref().is_none_or(|task| task.trim().is_empty()) {
        op.task = Some(format!("{CONTINUE} Its task was: {}", earlier.task.as_deref().unwrap_or("not recorded")));
    }
    Ok(Some(earlier))
}

struct Launching<'a> {
    cx: &'a Context,
    op: ExtendedLaunch,
    extras: Extras,
    chore: Option<String>,
    scope: Scope,
    id: SessionId,
    depth: u32,
    enclosing: Option<Session>,
    earlier: Option<Session>,
}

impl Launching<'_> {
    async fn run(self, planned: Option<&mut Planned>) -> Result<Launched> {
        let Self { cx, op, scope, id, .. } = &self;
        let core = &cx.core;
        let claim = Claim::take(core, id).ok_or_else(|| Error::new(Code::Conflict, format!("{id} is in use")))?;
        let starting = match op.added.starts_keeper {
            true => Starting::through_caller(cx, id).await?,
            false => Starting::spawn(&core.paths, id)?,
        };
        let registry = Registry::load(&core.paths)?;
        registry.warnings().iter().for_each(|warning| cx.warn(warning));
        let check = match op.mode == Mode::Headless && !self.extras.skip_verify {
            true => check::for_run(scope, op.verify.as_deref())?,
            false => None,
        };
        if let Some(check) = &check {
            check::start::require(scope, check, op.task.as_deref().unwrap_or_default()).await?;
        }
        if op.added.review.is_some() && check.is_none() {
            return Err(Error::new(Code::Usage, "a review follows a check, and this run has none").next("add --verify"));
        }
        let review = check.as_ref().and(op.added.review.or(scope.config.review)).map(Review::Due);
        let allowed = self.allowed_commands(check.as_ref().map(|check| check.command.as_str())).await?;
        let ingested = corpus::ingest_for_launch(cx, scope, op.mode).await;
        if op.mode == Mode::Headless {
            harness::quota::refresh_for_launch(core, &cx.caller.process.env).await?;
        }
        let (route, tier_is_guess) = self.route(&registry, check.is_some()).await?;
        let waits_for_quota = op.mode == Mode::Headless && !op.added.no_wait;
        let pause = if waits_for_quota { routing::pause_before_start(scope, &route.harness).await? } else { None };
        let quota_wait = pause.map(|pause| QuotaWait { pause, failure: None });
        let secrets = secret::resolve(scope).await?;
        let redactor = Redactor::for_env(&cx.caller.process.env).with(secrets.iter().map(|(_, value)| value.clone()));
        let mut session = self.new_session(&route, &redactor);
        let unverified = check.as_ref().map(|check| CheckResult {
            command: redactor.redact(&check.command).into_owned(),
            state: CheckState::Unverified,
            notes: Vec::new(),
        });
        let wanted = lease::Claim {
            session: id,
            parent: session.parent.as_ref(),
            ticket: op.ticket.as_deref(),
            task: op.task.as_deref(),
            local: op.local_lease,
            mode: op.mode,
        };
        let claimed = if self.chore.is_some() { Ok(None) } else { lease::claim(cx, scope, wanted).await };
        session.ticket = match claimed {
            // The user asked for no ticket, and the bare harness would start on this branch.
            Err(held) if op.added.lean && op.ticket.is_none() && held.code == Code::TicketHeld => {
                cx.warn(held.message);
                None
            }
            ticket => ticket?,
        };

        let mut recipe = self.recipe(&registry, &route, tier_is_guess, check).await?;
        if let Some(planned) = planned {
            planned.prepare(cx, scope).await.map_err(|error| error.with_kind(ErrorKind::NoWorktree))?;
            session.workspace = planned.counterpart(&session.workspace);
            recipe.layers.extend(planned.briefing().map(|text| ("worktree".into(), text)));
        }
        let gate = corpus::gate_for_launch(scope, &session, ingested).await;
        recipe.layers.extend(gate.prompt.map(|rules| ("corpus-gate".into(), rules)));
        let mut first = attempt::prepare(cx, scope, &registry, &session, &recipe, None).await?;
        let interface = attempt::choose_interface(scope, &registry, &session, &recipe, &mut first)?;
        let journal = first.invocation.journal.clone();
        let secrets_resolved: Vec<String> = secrets.iter().map(|(name, _)| name.clone()).collect();
        let work = Work {
            mode: op.mode,
            dir: recipe.dir(&session).to_owned(),
            terminal: if op.mode == Mode::Interactive { op.terminal.clone() } else { None },
            await_attach: op.await_attach && op.mode == Mode::Interactive,
            detach_key: scope.config.session.detach_key,
            secrets,
            limits: request::limits(op, &scope.config),
            first: Some(first),
        };
        let background_timeout = NonZeroU64::new(scope.config.background_timeout.as_secs()).map(u64::from);
        let earlier = match &self.earlier {
            Some(earlier) => session::detailed(core, earlier.clone()).await?.added,
            None => Default::default(),
        };
        let is_off_record = op.added.no_memory || self.chore.is_some();
        let added = WorkAdditions {
            waits_for_quota,
            has_review: review.is_some(),
            interface,
            earlier,
            is_off_record,
            allowed,
            background_timeout,
        };
        if !is_off_record {
            memnos::register_session(scope, id).await?;
        }
        // This is the caller as the session's own calls will inherit it.
        let caller = Arc::new(Caller { cwd: scope.dir.clone().into(), project: None, ..Caller::clone(&cx.caller) });
        let keeper =
            starting.brief_extended(&Spec { caller: Caller::clone(&caller), work: Some(work) }, &added).await?;

        let limit = scope.config.wave_limit;
        let wave = match request::queue_group(&cx.caller, self.enclosing.as_ref()) {
            Some(group) if limit > 0 && self.extras.parent.is_none() => Some(queue::Wave { group, limit }),
            _ => None,
        };
        let place = wave.clone().map(|wave| Place::join(core, id, wave));
        if place.as_ref().is_some_and(|place| !place.is_admitted()) {
            session.state = State::Queued;
        }
        if let Some(wait) = &quota_wait {
            session.state = State::Queued;
            session.reason = Some(wait.reason());
            let hint = if routing::may_fail_over(scope) { "" } else { ", and FAILOVER lets it use another harness" };
            cx.warn(format!("{} (--no-wait starts a run at once{hint})", wait.announcement()));
        }
        let supervision = Supervision {
            keeper,
            waits_for_quota,
            quota_wait,
            review,
            check: unverified,
            is_off_record,
            route,
            journal,
            wave,
            has_secrets: !secrets_resolved.is_empty(),
            is_lean: op.added.lean,
            config_dir: scope.dir.clone(),
            ..Default::default()
        };
        let mut details = Details::default();
        show_place(&mut details, &session.workspace, &cx.caller.process.env);
        if let Err(error) = session::insert_with_details(core, &session, &supervision, &details).await {
            keeper.signal(nix::sys::signal::Signal::SIGKILL);
            let _ = std::fs::remove_file(core.paths.keeper_socket(id));
            return Err(error);
        }
        tracing::debug!(harness = session.harness.as_str(), "launched");
        // The session exists now, and must get its supervisor whatever else fails.
        memnos::on_launch(cx, scope, &session).await.unwrap_or_else(|error| cx.warn(error.to_string()));
        // A queued session's snapshot is taken when its turn comes.
        if session.state == State::Running {
            corpus::snapshot_start(scope, &session).await;
        }
        Supervisor {
            core: core.clone(),
            session: session.clone(),
            supervision,
            caller,
            redactor: Some(redactor),
            place,
            claim,
            is_unsaved: false,
            may_have_begun: false,
            following: None,
        }
        .spawn();
        if self.extras.id.is_none() && self.extras.parent.is_none() && op.verify.is_none() {
            check::offer_detected(cx, scope)
                .await
                .unwrap_or_else(|error| tracing::warn!("cannot offer a check: {error}"));
        }
        spawn_logged("noting reverted work", outcome::note_reverts(scope.clone()));
        retention::sweep_daily(core, scope.config.session.keep_output_days);

        // Through the alias, a detached session is only mentioned to a launch that would continue it.
        let detached = if op.added.lean { Vec::new() } else { other_detached_sessions(core, &session).await? };
        let namespace = scope.config.namespace.clone();
        Ok(Launched { session, detached, secrets_resolved, namespace, corpus_gate: gate.result })
    }

    /// Only a person's launch allows anything. An agent may name a check, but has to ask before it runs one itself.
    async fn allowed_commands(&self, check: Option<&str>) -> Result<AllowedCommands> {
        if check.is_none() && self.op.added.allow.is_empty() {
            return Ok(AllowedCommands::default());
        }
        match session::refuse_inside_session(self.cx, "allow commands").await {
            Ok(()) => request::allowed_commands(&self.op, check, &self.scope.config.checks),
            Err(_) if self.op.added.allow.is_empty() => Ok(AllowedCommands::default()),
            Err(refusal) => Err(refusal),
        }
    }

    /// The route, and whether its tier is only the router's guess.
    async fn route(&self, registry: &Registry, has_check: bool) -> Result<(routing::Route, bool)> {
        let Launch { task, harness, tier, sensitive, .. } = &self.op.released;
        let harness = harness.as_deref().filter(|name| !name.is_empty());
        let wish = routing::LaunchRequest {
            session: &self.id,
            task: self.chore.as_deref().or(task.as_deref()),
            harness,
            tier: *tier,
            sensitive: *sensitive,
            has_check,
        };
        let barred = &self.extras.barred_harnesses;
        let mut scope = self.scope.clone();
        // The launch has just ingested the project's documents, so routing need not.
        scope.config.auto_ingest = false;
        request::exclude_from_failover(&mut scope.config, barred);
        let (mut route, tier_is_guess) = routing::route_launch(&scope, registry, wish, self.op.mode).await?;
        if barred.contains(&route.harness) {
            let message = format!("the task was routed to {}, which may not be started for it", route.harness);
            return Err(Error::new(Code::Refused, message).next("name another harness"));
        }
        route.warnings.drain(..).for_each(|warning| self.cx.warn(warning));
        if self.op.mode == Mode::Interactive && tier.is_none() {
            // A person keeps the model that they chose in the harness, whatever the session is about.
            route = routing::Route { tier: None, model: None, ladder: vec![], ..route };
            if let Some(about) = task
                && let Err(floor) = routing::Router::load(&scope).await?.check_tier(about, Tier::Medium)
            {
                self.cx.warn(format!("{}; the model is left as it is, and --tier high sets it", floor.message));
            }
        }
        route.model = self.extras.model.clone().or(route.model);
        if let Some(model) = &self.op.added.model {
            // A higher tier or another harness would replace the model that the user named.
            route =
                routing::Route { model: Some(model.clone()), tier: *tier, ladder: vec![], is_pinned: true, ..route };
        }
        Ok((route, tier_is_guess))
    }

    fn new_session(&self, route: &routing::Route, redactor: &Redactor) -> Session {
        let read_only = self.extras.read_only || self.enclosing.as_ref().is_some_and(|parent| parent.read_only);
        Session {
            read_only,
            id: self.id.clone(),
            state: State::Running,
            harness: route.harness.clone(),
            ticket: None,
            exit_code: None,
            signal: None,
            reason: None,
            mode: self.op.mode,
            attached: self.op.await_attach,
            task: self
                .chore
                .as_ref()
                .or(self.op.task.as_ref())
                .map(|task| text::clip(&redactor.redact(task), TASK_EXCERPT)),
            tier: route.tier,
            model: route.model.clone(),
            project_id: self.scope.project.id.clone(),
            workspace: self.extras.dir.clone().unwrap_or_else(|| self.scope.dir.clone()),
            parent: self.extras.parent.clone().or(self.enclosing.as_ref().map(|parent| parent.id.clone())),
            depth: self.depth,
            skip_permissions: self.scope.config.skip_permissions
                && !read_only
                && !self.op.added.lean
                && self.enclosing.as_ref().is_none_or(|parent| parent.skip_permissions),
            native_id: None,
            resumed_from: self.earlier.as_ref().map(|earlier| earlier.id.clone()),
            attempt: 1,
            queued_messages: 0,
            created_at: Timestamp::now(),
            started_at: None,
            ended_at: None,
        }
    }

    async fn recipe(
        &self,
        registry: &Registry,
        route: &routing::Route,
        tier_is_guess: bool,
        check: Option<Check>,
    ) -> Result<Recipe> {
        let Self { op, scope, extras, .. } = self;
        let may_fail_over = op.mode == Mode::Headless && routing::may_fail_over(scope);
        let mut recipe = Recipe {
            task: op.task.clone(),
            args: op.args.clone(),
            layers: extras.layers.clone(),
            has_terminal: op.terminal.is_some(),
            skip_briefing: op.skip_briefing || op.added.no_memory,
            is_lean: op.added.lean,
            start_dir: op.added.start_dir.clone(),
            may_retry: check.is_some() || may_fail_over,
            budget_usd: op.budget_usd,
            spent_usd: 0.0,
            resume: None,
            tier_is_guess,
            barred_harnesses: extras.barred_harnesses.clone(),
            check_folder: check.as_ref().map(|check| check.folder.clone()),
            check: check.map(|check| check.command),
        };
        if let Some(task) = &op.task
            && !op.added.lean
            && !op.added.no_memory
        {
            let guidance = learning::guidance(&scope.core, &scope.project.id, task).await?;
            recipe.layers.extend(guidance.map(|guidance| ("learned-agent".into(), guidance)));
        }
        if let Some(task) = &op.task
            && op.mode == Mode::Headless
            && !(op.added.lean || op.skip_briefing || self.earlier.is_some())
        {
            recipe.layers.extend(rank::hints_for(scope, task).await.map(|hints| ("likely-files".into(), hints)));
        }
        if let Some(earlier) = &self.earlier {
            let profile = registry.pick(&route.harness, &scope.caller.process.env)?;
            if earlier.harness == route.harness && profile.can_resume(op.mode) {
                recipe.resume = earlier.native_id.clone();
            }
            let undos = missed_notices(self.cx, earlier).await.unwrap_or_default();
            recipe.layers.extend(undos.into_iter().map(|notice| ("undo".into(), notice)));
            if recipe.resume.is_none() {
                recipe.layers.push(("resumed-session".into(), journal::digest(&scope.core, earlier).await?));
            }
        }
        Ok(recipe)
    }
}

async fn other_detached_sessions(core: &Core, session: &Session) -> Result<Vec<SessionId>> {
    if session.mode == Mode::Headless {
        return Ok(Vec::new());
    }
    let is_detached = |other: &Session| other.mode == Mode::Interactive && !other.attached && other.id != session.id;
    let others = session::unfinished(core).await?.into_iter().filter(|other| other.project_id == session.project_id);
    Ok(others.filter(is_detached).map(|other| other.id).collect())
}
