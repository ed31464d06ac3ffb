//! Follows one keeper's event log, and turns it into the session's record.
//!
//! The offset is saved after an event's effects, so a crash repeats events and every effect has to allow that.

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tommy_proto::{
    Caller, Extended, IoContext, Result,
    ops::{
        check::{CheckResult, CheckState},
        session::{Session, State},
    },
};
use tracing::Instrument;

use super::{
    attempt::Recipe,
    claim::Claim,
    queue::{Place, Wave},
    quota_wait::QuotaWait,
    review::Review,
};
use crate::{
    base::{
        agent::AgentEvent,
        disk,
        platform::{self, ProcessId},
        redact::Redactor,
        service::{Context, Core},
        store,
    },
    decide::routing::{self, Route},
    knowledge::{corpus, journal},
    run::keeper::{
        event_files,
        events::{self, Ending, Event, LiveDetails, Status},
        protocol::{Announce, Follow, Order, SecretValues},
    },
    run::workspace::checks,
    state::{
        config::Scope,
        quota,
        session::{self, Link},
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// What a restarted daemon needs to take a session up again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Supervision {
    pub keeper: ProcessId,
    pub harness: Option<ProcessId>,
    /// How much of the event log has taken effect.
    pub offset: u64,
    pub route: Route,
    /// Of the latest attempt, if the run has a check.
    pub check: Option<CheckResult>,
    pub journal: Option<journal::Source>,
    pub wave: Option<Wave>,
    /// It is queued when its harness is out of quota, instead of starting or failing.
    pub waits_for_quota: bool,
    pub quota_wait: Option<QuotaWait>,
    pub review: Option<Review>,
    /// Whose settings apply. A swarm's subtask works elsewhere.
    pub config_dir: PathBuf,
    pub has_secrets: bool,
    /// It was started as `tommy HARNESS`, and is resumed in the same way.
    pub is_lean: bool,
    /// It is a chore, or was started with `--no-memory`. Other layers read this through `session::is_off_record`.
    pub is_off_record: bool,
    /// Why there was no further attempt.
    #[serde(rename = "barred")]
    pub retry_refusal: Option<String>,
}

pub(super) struct Supervisor {
    pub core: Core,
    pub session: Session,
    pub supervision: Supervision,
    pub caller: Arc<Caller>,
    /// `None` until the keeper has said what to mask.
    pub redactor: Option<Redactor>,
    pub place: Option<Place>,
    pub claim: Claim,
    /// Events have taken effect that the stored record does not show yet.
    pub is_unsaved: bool,
    /// The keeper may have been told to start the harness. On a full disk its event log would not show that.
    pub may_have_begun: bool,
    /// The last of the tasks that follow its turns, each of which waits for the one before.
    pub following: Option<tokio::task::JoinHandle<()>>,
}

impl Supervisor {
    pub(super) fn spawn(mut self) {
        if self.redactor.is_some() {
            self.claim.set_caller(&self.caller);
        }
        self.claim.note_saved(&self.session, self.supervision.offset);
        // It has no parent, since the session outlives the call that launched it.
        let span = tracing::error_span!(parent: None, "session", id = %self.session.id);
        let supervise = async move {
            let mut pause = FIRST_PAUSE;
            loop {
                match disk::may_block(self.follow()).await {
                    Ok(true) => return,
                    _ if self.core.stopping.is_cancelled() => return,
                    Ok(false) => {}
                    Err(error) => {
                        tracing::error!("supervising failed: {error}");
                        if store::is_disk_full(&error) {
                            pause = store::FULL_DISK_PAUSE;
                        }
                    }
                }
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        };
        tokio::spawn(supervise.instrument(span));
    }

    /// Whether the session has ended. If not, the keeper could not be reached.
    async fn follow(&mut self) -> Result<bool> {
        let mut is_started = false;
        if let Ok(mut wire) = self.link().connect().await
            && self.fetch_secrets().await.is_ok()
        {
            wire.begin(&Follow {}).await?;
            loop {
                self.start_review().await?;
                tokio::select! {
                    biased;
                    () = self.await_turn(), if !is_started || self.supervision.quota_wait.is_some() => {
                        is_started = true;
                        if self.leave_queue().await? {
                            self.begin().await?;
                        }
                    }
                    notice = wire.reader.next() => {
                        if self.catch_up().await? {
                            return Ok(true);
                        }
                        if !matches!(notice, Ok(Some(_))) {
                            break;
                        }
                    }
                    ended = self.await_reviewer() => {
                        ended?;
                        self.follow_verdict().await?;
                    }
                }
            }
        }
        if self.supervision.keeper.is_alive() {
            return Ok(false);
        }
        if !self.catch_up().await? {
            self.end_orphans().await;
            self.finish(Ending::new(State::Lost, Some("its keeper died".into()))).await?;
        }
        Ok(true)
    }

    async fn await_turn(&self) {
        Place::await_turn(self.place.as_ref()).await;
        QuotaWait::await_end(self.supervision.quota_wait.as_ref()).await;
    }

    async fn begin(&mut self) -> Result<()> {
        if self.session.state == State::Queued {
            if let Ok(scope) = Scope::of(&self.context()).await {
                corpus::snapshot_start(&scope, &self.session).await;
            }
            let running = Session { state: State::Running, ..self.session.clone() };
            session::save(&self.core, &running, &self.supervision).await?;
            self.session = running;
        }
        self.await_first_snapshot().await;
        self.may_have_begun = true;
        self.link().call(&Order::Start).await.map(drop)
    }

    async fn fetch_secrets(&mut self) -> Result<()> {
        if self.redactor.is_none() {
            self.caller = Arc::new(self.link().origin().await?);
            self.claim.set_caller(&self.caller);
            let values = self.link().call(&SecretValues {}).await?;
            self.redactor = Some(Redactor::for_env(&self.caller.process.env).with(values));
        }
        Ok(())
    }

    async fn end_orphans(&self) {
        let Supervision { keeper, harness, .. } = self.supervision;
        let harness_tree =
            || harness.filter(|harness| harness.is_alive()).map(|harness| platform::descendants(harness.pid));
        let find =
            || platform::started_by_keeper(keeper).into_iter().chain(harness_tree().into_iter().flatten()).collect();
        platform::end_all(Duration::from_secs(2), find).await;
    }

    /// Applies the events that are new. Returns whether the session has ended.
    async fn catch_up(&mut self) -> Result<bool> {
        let dir = self.core.paths.session(&self.session.id);
        loop {
            let batch = events::read_extended(&dir, self.supervision.offset).doing("read the events in", &dir)?;
            let is_ending = batch.iter().any(|(_, event)| matches!(event.released, Event::Ended(_)));
            let _held_calls =
                if is_ending { Some(self.core.in_memory.launch.pending_exits.hold_calls()) } else { None };
            self.claim.held_calls = None;
            if batch.is_empty() && !self.is_unsaved {
                return Ok(false);
            }
            let last_status_end = batch.iter().rfind(|(_, event)| event.added.live.is_some()).map(|(end, _)| *end);
            for (end, Extended { released: event, added }) in batch {
                if added.own_model.is_some() {
                    self.session.model = added.own_model;
                    self.session.tier = None;
                }
                if let Some(reading) = &added.quota {
                    quota::record(&self.core, &self.session.harness, &reading.windows, reading.at.as_millisecond())
                        .await?;
                }
                if let Event::Ended(ending) = event {
                    return self.finish(ending).await.map(|()| true);
                }
                self.is_unsaved = true;
                self.apply(end, event).await?;
                let activity = added.live.as_ref().and_then(|live| live.activity.zip(live.activity_since));
                self.supervision.offset = end;
                // The board should not have to wait while the next event has a transcript read.
                if Some(end) == last_status_end {
                    self.save(added.live).await?;
                }
                if let Some((activity, since)) = activity {
                    self.follow_activity(activity, since);
                }
            }
            if self.is_unsaved {
                self.save(None).await?;
            }
            event_files::delete_before(&dir, self.supervision.offset);
        }
    }

    async fn save(&mut self, live: Option<LiveDetails>) -> Result<()> {
        let Self { core, session, supervision, .. } = &*self;
        match live {
            Some(live) => session::save_with_details(core, session, supervision, |all| live.write_to(all)).await?,
            None => session::save(core, session, supervision).await?,
        }
        self.claim.note_saved(&self.session, self.supervision.offset);
        self.is_unsaved = false;
        Ok(())
    }

    async fn apply(&mut self, key: u64, event: Event) -> Result<()> {
        match event {
            Event::Started { harness, at } => {
                self.supervision.harness = harness;
                self.session.started_at.get_or_insert(at);
                self.session.state = State::Running;
                let task = Recipe::load(&self.core.paths, &self.session.id).ok().and_then(|recipe| recipe.task);
                let source = if self.may_read_transcript() { self.supervision.journal.clone() } else { None };
                journal::open(&self.journal_run(&self.redactor()), source, task.as_deref()).await?;
            }
            Event::Agent { mut what } => {
                if let AgentEvent::Identified { native_id, transcript } = &mut what {
                    self.session.native_id = native_id.clone().or(self.session.native_id.take());
                    if !self.may_read_transcript() {
                        *transcript = None;
                    }
                }
                journal::on_event(&self.journal_run(&self.redactor()), key, &what).await?;
            }
            Event::TurnEnded if self.may_read_transcript() => {
                self.read_quota_after_turn();
                log_failure("reading the transcript", journal::catch_up(&self.journal_run(&self.redactor())).await)?;
            }
            Event::Status(status) => self.apply_status(status).await?,
            Event::Checked { passed } => {
                if let Some(check) = &mut self.supervision.check {
                    check.state = if passed { CheckState::Passed } else { CheckState::Failed };
                }
                log_failure("noting the check", checks::on_own_check(&self.core, &self.session.id, passed).await)?;
                routing::record_check(&self.core, &self.session, &self.supervision.route, passed).await?;
                if passed {
                    self.after_passed_check().await?;
                }
            }
            Event::AttemptFailed { attempt, failure } if attempt == self.session.attempt => {
                self.retry_or_give_up(failure).await?
            }
            Event::TurnEnded | Event::AttemptFailed { .. } | Event::Ended(_) | Event::Unknown => {}
        }
        Ok(())
    }

    async fn apply_status(&mut self, Status { blocked_on, attached, queued_messages }: Status) -> Result<()> {
        let has_detached = self.session.attached && !attached;
        if self.session.state != State::Queued {
            self.session.state = if blocked_on.is_some() { State::Blocked } else { State::Running };
            self.session.reason = blocked_on;
        }
        self.session.attached = attached;
        self.session.queued_messages = queued_messages;
        if has_detached { self.consolidate(&self.session).await } else { Ok(()) }
    }

    pub(super) async fn consolidate(&self, session: &Session) -> Result<()> {
        const FINAL_OUTPUT_LINES: usize = 200;
        if !self.may_read_transcript() {
            tracing::warn!("the journal stops here: the secrets that it must mask died with the keeper");
            return Ok(());
        }
        let output = session::output::tail(&self.core, session, FINAL_OUTPUT_LINES).await.unwrap_or_default();
        let run = journal::Run { core: &self.core, session, redactor: &self.redactor() };
        log_failure("journalling", journal::consolidate(&run, &output).await)
    }

    /// A transcript may echo resolved secrets, so it is read only while their values are known.
    fn may_read_transcript(&self) -> bool {
        self.redactor.is_some() || !self.supervision.has_secrets
    }

    pub(super) fn redactor(&self) -> Redactor {
        self.redactor.clone().unwrap_or_default()
    }

    fn journal_run<'a>(&'a self, redactor: &'a Redactor) -> journal::Run<'a> {
        journal::Run { core: &self.core, session: &self.session, redactor }
    }

    pub(super) fn context(&self) -> Context {
        Context::background(self.core.clone(), Caller::clone(&self.caller))
    }

    /// Adds a line to the session's output. Nothing depends on it, so a keeper that cannot show it does no harm.
    pub(super) async fn announce(&self, line: String) {
        let _ = self.link().call(&Announce { line }).await;
    }

    pub(super) fn link(&self) -> Link {
        Link::new(&self.core, &self.session.id)
    }
}

/// For steps whose failure must not keep the session from ending. On a full disk they are tried again instead.
pub(super) fn log_failure(step: &str, result: Result<()>) -> Result<()> {
    match result {
        Err(error) if !store::is_disk_full(&error) => {
            tracing::error!("{step} failed: {error}");
            Ok(())
        }
        result => result,
    }
}
