//! What follows a failed attempt, and what follows the end of a session.

use std::fs;

use tommy_proto::{
    Result,
    ops::{
        check::{CheckResult, CheckState},
        session::{Mode, Session, State},
    },
};

use super::{
    attempt::{self, Recipe},
    request,
    supervisor::{Supervision, Supervisor},
};
use crate::{
    base::{
        agent::{Failure, FailureKind},
        disk, store,
    },
    decide::{learning, routing},
    harness::{Registry, run_files},
    knowledge::{
        corpus::{self, review},
        journal,
    },
    run::keeper::{
        events::Ending,
        protocol::{Attempt, Order},
    },
    state::{config::Scope, session},
    team::{lease, memnos},
};

impl Supervisor {
    /// Tells the waiting keeper to go again, on whatever routing chooses, or to give up.
    pub(super) async fn try_again(&mut self, failure: Failure) -> Result<()> {
        if !self.supervision.keeper.is_alive() {
            return Ok(());
        }
        self.consolidate(&self.session).await?;
        match self.next_attempt(&failure).await {
            Ok(Some((session, route, attempt))) => {
                let journal = attempt.invocation.journal.clone();
                self.link().call(&Order::Retry(Box::new(attempt))).await?;
                (self.session, self.supervision.route, self.supervision.journal) = (session, route, journal);
            }
            Err(error) if store::is_disk_full(&error) => return Err(error),
            none => {
                self.supervision.barred = none.err().map(|error| error.message);
                self.link().call(&Order::GiveUp).await?;
            }
        }
        Ok(())
    }

    async fn next_attempt(&self, failure: &Failure) -> Result<Option<(Session, routing::Route, Attempt)>> {
        let cx = self.context();
        let (mut scope, registry) = (Scope::of(&cx).await?, Registry::load(&self.core.paths)?);
        let (earlier, mut recipe) = (&self.session, Recipe::load(&self.core.paths, &self.session.id)?);
        request::bar_from_failover(&mut scope.config, &recipe.barred_harnesses);
        let route =
            routing::after_failure(&scope, &registry, earlier, &self.supervision.route, failure, recipe.budget_usd);
        let Some(route) = route.await? else { return Ok(None) };
        let (harness, model) = (route.harness.clone(), route.model.clone());
        let session = Session {
            harness,
            model,
            tier: route.tier,
            attempt: earlier.attempt + 1,
            native_id: None,
            check: earlier.check.clone().map(|last| CheckResult { state: CheckState::Unverified, ..last }),
            ..earlier.clone()
        };
        if session.harness != earlier.harness {
            recipe.args.clear();
        }
        recipe.resume = None;
        let account = journal::digest(&self.core, earlier).await?;
        recipe.layers.push(("earlier-attempt".into(), earlier_attempt(failure, &account)));
        let announcement = Some(format!("attempt {}: {}", session.attempt, route.reason));
        let attempt = attempt::prepare(&cx, &scope, &registry, &session, &recipe, announcement).await?;
        Ok(Some((session, route, attempt)))
    }

    /// Whoever sees the final state can rely on the journal being written and the lease free.
    pub(super) async fn finish(&mut self, ending: Ending) -> Result<()> {
        let Ending { state, exit_code, signal, reason, at } = ending;
        let reasons = [reason, self.supervision.barred.clone().filter(|_| state == State::Failed)];
        let reason = reasons.into_iter().flatten().reduce(|cause, barred| format!("{cause}; {barred}"));
        let ended_at = Some(at);
        let mut ended = Session {
            state,
            exit_code,
            signal,
            reason,
            ended_at,
            attached: false,
            queued_messages: 0,
            ..self.session.clone()
        };
        let (core, id) = (&self.core, &self.session.id);
        lease::release_session(core, id).await?;
        if ended.started_at.is_some() {
            self.consolidate(&ended).await?;
            self.snapshot_end(&ended).await;
            if let Some(why) = self.why_not_done(&ended).await {
                ended.state = State::Failed;
                ended.reason = Some(why);
            }
            self.tolerate("learning from the work", self.learn_from(&ended).await)?;
            if let Some(check) = &mut ended.check {
                check.notes = self.notes_on_check().await;
            }
            ended.native_id = ended.native_id.or(journal::native_id(core, id).await?);
        }
        self.tolerate("telling memnos of the end", memnos::on_end(core, &ended).await)?;
        self.delete_files(&ended).await?;
        session::save(core, &ended, &self.supervision).await?;
        self.place = None;
        if self.link().call(&Order::Release).await.is_err() && !self.supervision.keeper.is_alive() {
            for socket in [core.paths.keeper_socket(id), core.paths.control_socket(id)] {
                let _ = fs::remove_file(socket);
            }
        }
        Ok(())
    }

    /// A harness exits 0 whatever became of its task. Only a task that says so is known to call for changes.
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
        changed.is_empty().then(|| "its purpose was to implement, and it changed nothing".to_owned())
    }

    async fn delete_files(&self, ended: &Session) -> Result<()> {
        let paths = self.core.paths.clone();
        let caller = self.caller.clone();
        let id = ended.id.clone();
        // A headless run's output is its result, which its caller may not have read yet.
        let is_output_private = self.supervision.is_off_record() && ended.mode == Mode::Interactive;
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
        let Some(check) = recipe.and_then(|recipe| recipe.check(&self.session)) else {
            return Vec::new();
        };
        let notes = review::of_run(&self.core, &self.caller.process.env, &self.session.id, check).await;
        review::to_show(notes, &self.redactor.clone().unwrap_or_default())
    }

    async fn snapshot_end(&self, ended: &Session) {
        let (core, caller, session) = (self.core.clone(), self.caller.clone(), ended.clone());
        let snapshot =
            tokio::spawn(disk::may_block(
                async move { corpus::snapshot_end(&core, &caller.process.env, &session).await },
            ));
        // The user's next command waits for an interactive session's end, and should not wait for git too.
        if ended.mode == Mode::Headless {
            let _ = snapshot.await;
        }
    }

    /// A run that was stopped or lost says nothing about how well such work goes.
    async fn learn_from(&self, ended: &Session) -> Result<()> {
        const OUTPUT_LINES: usize = 20;
        if self.supervision.is_off_record() {
            return Ok(());
        }
        let is_judged = ended.mode == Mode::Headless && matches!(ended.state, State::Done | State::Failed);
        let Some(task) = ended.task.clone().filter(|_| is_judged) else { return Ok(()) };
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

impl Supervision {
    pub(super) fn is_off_record(&self) -> bool {
        self.journal.as_ref().is_some_and(|source| source.is_off_record)
    }
}

fn earlier_attempt(failure: &Failure, account: &str) -> String {
    let situation = match failure.kind {
        FailureKind::CheckFailed => "Its work failed the check. Find the cause and fix it; do not weaken the check.",
        _ => "It was cut short. Go on from where it stopped.",
    };
    format!(
        "## An earlier attempt\n\nAnother agent has worked on this task, and the files are as it left them. {situation}\n\n\
         `````\n{}\n`````\n\n{account}",
        failure.reason.trim_end()
    )
}
