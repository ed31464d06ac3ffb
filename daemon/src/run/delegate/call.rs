//! Puts one prompt to a list of backends, until one answers.

use std::time::Duration;

use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::{
        delegate::{Answered, Subtask, UsageEstimate},
        routing::Tier,
        session::{ExtendedLaunch, Launch},
    },
};

use super::{backend::Backend, endpoint::Server, refusal::Refusal, subtasks::Tracked, utility};
use crate::{
    base::{agent::Usage, service::Context, store},
    decide::routing,
    run::launch,
    state::{
        config::{Scope, sections::spend::Endpoint},
        session,
        spend::{self, Attempt, Reading, Witness},
    },
};

/// A keeper ends a harness this long after the call's own limit, in case it is paused and then forgotten.
const PAUSE_ALLOWANCE: Duration = Duration::from_secs(3600);

pub(super) struct Call<'a> {
    pub cx: &'a Context,
    pub scope: &'a Scope,
    pub tracked: &'a Tracked,
    /// The prompt, already redacted.
    pub prompt: String,
    pub tier: Tier,
    pub effort: Option<&'a str>,
    /// How long each backend gets to answer.
    pub limit: Duration,
    /// A harness is told what the project remembers.
    pub with_briefing: bool,
    /// What an endpoint's usage is recorded under.
    pub work_id: String,
}

/// A backend's answer, as it gave it.
pub(super) struct Reply {
    pub text: String,
    pub is_cut_short: bool,
    /// The work and attempt that its usage is recorded under.
    pub spent_as: (String, u32),
}

impl Call<'_> {
    pub(super) async fn try_each(&self, backends: &[Backend]) -> Result<(Answered, Reply)> {
        let began = std::time::Instant::now();
        let mut failures = Vec::<Error>::new();
        for (attempt, backend) in (1..).zip(backends) {
            let switch_backend = |subtask: &mut Subtask| {
                subtask.provider = backend.name.clone();
                subtask.model = None;
                subtask.session = None;
            };
            self.tracked.update(switch_backend).await?;
            let reply = match &backend.endpoint {
                Some(endpoint) => self.on_endpoint(backend, endpoint, attempt).await,
                None => self.on_harness(backend).await,
            };
            match reply.and_then(refuse_empty) {
                Ok(reply) => return Ok((self.describe(backend, &reply, attempt, began.elapsed()).await?, reply)),
                Err(error) if error.code == Code::Cancelled => return Err(error),
                Err(error) => failures.push(Error { message: format!("{}: {}", backend.name, error.message), ..error }),
            }
        }
        let messages = failures.iter().map(|failure| failure.message.as_str()).collect::<Vec<_>>().join("; ");
        let last = failures.pop().unwrap_or_else(|| Refusal::RoutingUnavailable.because(""));
        Err(Error { message: self.scope.redactor().redact(&messages).into_owned(), ..last })
    }

    async fn on_endpoint(&self, backend: &Backend, endpoint: &Endpoint, number: u32) -> Result<Reply> {
        let core = &self.cx.core;
        let started_at = store::now();
        let server = Server::new(endpoint, &self.scope.caller.process.env)?;
        let model = self.cx.unless_cancelled(server.model(self.tier)).await??;
        self.tracked.update(|subtask| subtask.model = Some(model.clone())).await?;
        let cap = routing::tuning(core, &self.scope.project.id).await?.budget_hard_cap_tokens;
        let completing =
            server.complete(&model, &self.prompt, self.effort, u64::try_from(cap).ok().filter(|&it| it > 0));
        let completion = self.cx.unless_cancelled(self.tracked.within(self.limit, completing)).await??;

        let attempt = Attempt {
            work_id: self.work_id.clone(),
            number,
            project_id: self.scope.project.id.clone(),
            ticket: session::enclosing(self.cx).await?.and_then(|session| session.ticket),
            harness: backend.name.clone(),
            tier: Some(self.tier),
            model: Some(model),
            failed: completion.text.trim().is_empty(),
            started_at,
        };
        let usage = Usage { cost_usd: (backend.cost_rank == 0).then_some(0.0), ..completion.usage };
        let reading =
            Reading { conversation: String::new(), witness: Witness::Live, key: number.to_string(), usage, at: None };
        let mut tx = core.store.begin().await?;
        spend::begin(&mut tx, &attempt).await?;
        spend::record(&mut tx, &self.work_id, number, &reading).await?;
        tx.commit().await?;
        Ok(Reply {
            text: completion.text,
            is_cut_short: completion.is_cut_short,
            spent_as: (self.work_id.clone(), number),
        })
    }

    async fn on_harness(&self, backend: &Backend) -> Result<Reply> {
        let core = &self.cx.core;
        let id = session::new_id(core).await?;
        let folder = core.paths.session(&id);
        let scratch = tempfile::tempdir_in(&folder).doing("write in", &folder)?;
        let args = utility::arguments(&backend.name, self.effort, scratch.path());
        if self.effort.is_some() && args.is_empty() {
            self.cx.warn(format!("{} takes no effort setting, so it was ignored", backend.name));
        }
        let launch = Launch {
            task: Some(self.prompt.clone()),
            harness: Some(backend.name.clone()),
            tier: Some(self.tier),
            args,
            timeout_seconds: Some((self.limit + PAUSE_ALLOWANCE).as_secs()),
            idle_seconds: Some(0),
            skip_briefing: !self.with_briefing,
            ..Launch::default()
        };
        let extras = launch::Extras { id: Some(id.clone()), skip_verify: true, read_only: true, ..Default::default() };
        let mut launch = ExtendedLaunch { released: launch, added: Default::default() };
        // The caller is waiting for the answer, and the next backend may have it.
        launch.added.no_wait = true;
        let model = launch::start_extended(self.cx, launch, extras).await?.session.model;
        let waited = async {
            let note_session = |subtask: &mut Subtask| {
                subtask.session = Some(id.clone());
                subtask.model = model;
            };
            self.tracked.update(note_session).await?;
            let answering = self.tracked.within(self.limit, utility::answer(core, &id, scratch.path()));
            self.cx.unless_cancelled(answering).await?
        };
        let answer = waited.await;
        if answer.is_err() {
            utility::end(core, Some(&id)).await;
        }
        let answer = answer?;
        // The harness may have run the user's own model in place of the tier's.
        let model = session::find(core, id.as_str()).await?.model;
        self.tracked.update(|subtask| subtask.model = model).await?;
        Ok(Reply { text: answer, is_cut_short: false, spent_as: (id.to_string(), 1) })
    }

    async fn describe(&self, backend: &Backend, reply: &Reply, attempt: u32, took: Duration) -> Result<Answered> {
        let subtask = self.tracked.now();
        let used = spend::work_totals(&self.cx.core, &reply.spent_as.0).await?;
        Ok(Answered {
            result: reply.text.clone(),
            provider: backend.name.clone(),
            provider_id: backend.name.clone(),
            model: subtask.model,
            tier: self.tier,
            is_free: backend.cost_rank == 0,
            cost_rank: backend.cost_rank,
            fallback_used: attempt > 1,
            wall_time_seconds: took.as_millis() as f64 / 1000.0,
            task_id: subtask.task_id,
            usage_estimate: UsageEstimate {
                input_tokens: used.input_tokens + used.cache_read_tokens + used.cache_write_tokens,
                output_tokens: used.output_tokens,
                cost_usd: used.est_cost_usd,
                measured: used.output_tokens > 0 && !used.tokens_estimated,
            },
            all_diffs: Vec::new(),
            held: None,
        })
    }
}

fn refuse_empty(reply: Reply) -> Result<Reply> {
    if reply.text.trim().is_empty() { Err(Refusal::ProviderFailed.because("its answer is empty")) } else { Ok(reply) }
}
