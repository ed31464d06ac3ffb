//! What follows the end of a session: its lease is freed, its journal written and its final state saved.

use std::fs;

use tommy_proto::{
    Result,
    ops::{
        check::CheckResult,
        session::{Mode, Session, State, Summarise, Summary},
    },
};
use tracing::Instrument;

use super::{
    attempt::Recipe,
    supervisor::{Supervisor, log_failure},
};
use crate::{
    base::{disk, service::Context},
    decide::{learning, routing},
    harness::run_files,
    knowledge::{
        corpus::{self, review},
        journal,
    },
    run::delegate,
    run::keeper::{events::Ending, protocol::Order},
    run::workspace::{checks, turns},
    state::{session, spend},
    team::{lease, memnos},
};

impl Supervisor {
    /// Whoever sees the final state can rely on the journal being written and the lease free.
    pub(super) async fn finish(&mut self, ending: Ending) -> Result<()> {
        let mut ended = ending.applied_to(&self.session);
        self.abandon_review().await?;
        if ended.state == State::Done && self.stands_rejected() {
            ended.state = State::Failed;
            ended.reason = Some(routing::REJECTED.into());
        }
        if ended.state == State::Failed
            && let Some(refusal) = &self.supervision.retry_refusal
        {
            ended.reason = Some(ended.reason.map_or(refusal.clone(), |cause| format!("{cause}; {refusal}")));
        }
        let core = &self.core;
        let id = &self.session.id;
        lease::release_session(core, id).await?;
        if let Some(following) = self.following.take() {
            let _ = following.await;
        }
        // A keeper that died on a full disk may have started the harness, and been unable to record that.
        if ended.started_at.is_some() || self.may_have_begun && ended.state == State::Lost {
            log_failure("the last snapshot", turns::on_end(&self.context(), &ended).await)?;
        }
        if ended.started_at.is_some() {
            self.consolidate(&ended).await?;
            self.snapshot_end(&ended).await;
            if let Some(why) = self.why_not_done(&ended).await {
                ended.state = State::Failed;
                ended.reason = Some(why);
                // The record that was just written says that it is done.
                self.consolidate(&ended).await?;
            }
            log_failure("learning from the work", self.learn_from(&ended).await)?;
            if let Some(check) = self.supervision.check.clone() {
                let mut notes = self.notes_on_check().await;
                notes.extend(self.note_on_review());
                self.supervision.check = Some(CheckResult { notes, ..check });
            }
            ended.native_id = ended.native_id.or(journal::native_id(core, id).await?);
        }
        log_failure("telling memnos of the end", memnos::on_end(core, &ended).await)?;
        self.delete_files(&ended).await?;
        session::save(core, &ended, &self.supervision).await?;
        crate::run::notify::on_end(core, &ended, self.supervision.check.as_ref(), &self.caller);
        log_failure("following up the last turn", checks::on_end(&self.context(), id).await)?;
        delegate::distill::after_session(core, &self.caller, &ended);
        tracing::debug!(state = ended.state.as_str(), "ended");
        self.place = None;
        if self.link().call(&Order::Release).await.is_err() && !self.supervision.keeper.is_alive() {
            for socket in [core.paths.keeper_socket(id), core.paths.control_socket(id)] {
                let _ = fs::remove_file(socket);
            }
        }
        Ok(())
    }

    /// A harness exits 0 even if it did not do its task. That shows in its own report, or in a task with
    /// `PURPOSE: implement` that changed no file.
    async fn why_not_done(&self, ended: &Session) -> Option<String> {
        if ended.mode != Mode::Headless || ended.state != State::Done || ended.read_only {
            return None;
        }
        let output = session::output::tail(&self.core, ended, session::outcome::REPORT_LINES).await.unwrap_or_default();
        let admission = session::outcome::admission(&output);
        let is_writer = ended.task.as_deref()?.lines().any(|line| line.trim() == "PURPOSE: implement");
        if admission.is_some() || !is_writer {
            return admission;
        }
        let changed = corpus::changed_files(&self.core, &self.caller.process.env, &ended.id).await.ok()??;
        if changed.is_empty() { Some("its purpose was to implement, and it changed nothing".into()) } else { None }
    }

    async fn delete_files(&self, ended: &Session) -> Result<()> {
        let paths = self.core.paths.clone();
        let caller = self.caller.clone();
        let id = ended.id.clone();
        // A headless run's output is its result, which its caller may not have read yet.
        let is_output_private = self.supervision.is_off_record && ended.mode == Mode::Interactive;
        let delete = move || {
            run_files::delete(&paths, &id, &caller.process.env);
            if is_output_private {
                session::output::delete(&paths.session(&id));
            }
        };
        Ok(tokio::task::spawn_blocking(delete).await?)
    }

    /// What the run did to its own tests and checks.
    async fn notes_on_check(&self) -> Vec<String> {
        let recipe = Recipe::load(&self.core.paths, &self.session.id).ok();
        let Some(check) = recipe.and_then(|it| it.check(&self.session)) else { return Vec::new() };
        let notes = review::of_run(&self.core, &self.caller.process.env, &self.session.id, check).await;
        review::to_show(notes, &self.redactor())
    }

    async fn snapshot_end(&self, ended: &Session) {
        let core = self.core.clone();
        let caller = self.caller.clone();
        let session = ended.clone();
        let snapshot = async move {
            corpus::snapshot_end(&core, &caller.process.env, &session).await;
            if let Err(error) = journal::note_changes(&core, &caller.process.env, &session).await {
                tracing::warn!("noting what the session changed failed: {error}");
            }
        };
        let snapshot = tokio::spawn(disk::may_block(snapshot.in_current_span()));
        // The user's next command waits for an interactive session's end, and should not wait for git too.
        if ended.mode == Mode::Headless {
            let _ = snapshot.await;
        }
    }

    /// A run that was stopped or lost says nothing about how well such work goes.
    async fn learn_from(&self, ended: &Session) -> Result<()> {
        const OUTPUT_LINES: usize = 20;
        let is_judged = ended.mode == Mode::Headless && matches!(ended.state, State::Done | State::Failed);
        if !is_judged || self.supervision.is_off_record {
            return Ok(());
        }
        let Some(task) = ended.task.clone() else { return Ok(()) };
        let failovers = self.supervision.route.limited.len() as u32;
        let work = learning::Work {
            project_id: ended.project_id.clone(),
            key: ended.id.to_string(),
            task,
            tier: ended.tier,
            succeeded: ended.state == State::Done,
            escalated: ended.attempt > 1 + failovers,
            fell_back: failovers > 0,
            output: session::output::tail(&self.core, ended, OUTPUT_LINES).await?,
            ..Default::default()
        };
        learning::record_work(&self.core, work).await
    }
}

/// What a finished session changed and cost.
pub(super) async fn handle_summarise(cx: Context, op: Summarise) -> Result<Summary> {
    let id = session::find(&cx.core, &op.id).await?.id;
    let mut files = corpus::changed_files(&cx.core, &cx.caller.process.env, &id).await?;
    if files.is_none() {
        // The journal knows only of editing tools, so an empty list does not show that nothing changed.
        let edited = journal::edited_files(cx.core.store.reader(), id.as_str()).await?;
        files = if edited.is_empty() { None } else { Some(edited) };
    }
    Ok(Summary { files, spend: spend::work_totals(&cx.core, id.as_str()).await? })
}
