//! Has a dearer model read a cheap attempt that passed its check, since a weak check lets wrong work through.
//!
//! The reviewer is a read-only session of its own. Its cost is moved to the run that it reviews.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        routing::{Outcome, Tier},
        session::{ExtendedLaunch, Launch, State},
    },
    text,
};

use super::{Extras, attempt::Recipe, supervisor::Supervisor};
use crate::{
    base::agent::{Failure, FailureKind},
    decide::routing,
    knowledge::corpus,
    run::keeper::protocol::Order,
    state::{config::Scope, session, spend},
};

/// Limit (routing): Bytes of a diff that a reviewer is shown. It is cut, and the reviewer can read the files.
const LONGEST_DIFF: usize = 60_000;
const ANSWER_LINES: usize = 60;
const INSTRUCTIONS: &str = "PURPOSE: review\n\n\
    Another agent was given the task below and made the changes below. The project's check passes, but it may not test \
    what was asked. Decide whether the changes do what the task asks without breaking anything. Read other files only \
    where the diff leaves that open. Style is no reason to reject, and a rejection has the work done again at a higher \
    cost.\n\nIf you reject, name the fault and an input that shows it. End with one line, which is the word VERDICT, a \
    colon, and then ACCEPT or REJECT.";

static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)^[\W_]*verdict[\W_]+(?:accept|(?<reject>reject))").expect("the pattern is valid")
});

/// A run has at most one review, of the first attempt that passes while a higher tier is left.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Review {
    Due(Tier),
    Running(Tier, SessionId),
    Accepted,
    /// The attempt with this number was rejected.
    Rejected(u32),
    NoVerdict(String),
}

impl Supervisor {
    /// The keeper waits after a passed check if the run has a review, and this ends the wait or begins the review.
    pub(super) async fn after_passed_check(&mut self) -> Result<()> {
        match self.supervision.review {
            None => {}
            Some(Review::Due(tier)) if !self.supervision.route.ladder.is_empty() => {
                self.supervision.review = Some(Review::Running(tier, session::new_id(&self.core).await?));
            }
            Some(_) => self.let_end().await,
        }
        Ok(())
    }

    /// A keeper that does not answer has ended already.
    async fn let_end(&self) {
        let _ = self.link().call(&Order::GiveUp).await;
    }

    /// Starts the reviewer, if its id has been saved and it has not been started.
    pub(super) async fn start_review(&mut self) -> Result<()> {
        let Some(Review::Running(tier, id)) = &self.supervision.review else { return Ok(()) };
        if session::get(&self.core, id).await?.is_none()
            && let Err(error) = self.launch_reviewer(*tier, id).await
        {
            self.conclude(Review::NoVerdict(error.message)).await?;
        }
        Ok(())
    }

    async fn launch_reviewer(&self, tier: Tier, id: &SessionId) -> Result<()> {
        let Self { core, session, supervision, .. } = self;
        let cx = self.context();
        let recipe = Recipe::load(&core.paths, &session.id)?;
        let budget = recipe.budget_usd.or(Scope::of(&cx).await?.config.routing.budget_usd);
        let spent = spend::session_cost(core, &session.id).await?.unwrap_or_default();
        if budget.is_some_and(|budget| spent >= budget) {
            return Err(Error::new(Code::Refused, "the budget is used up"));
        }
        corpus::snapshot_end(core, &self.caller.process.env, session).await;
        let diff = match corpus::patch(core, &self.caller.process.env, &session.id).await? {
            Some(patch) if patch.is_empty() => "It changed no file.".to_owned(),
            Some(patch) => format!("`````diff\n{}\n`````", text::clip(&self.redactor().redact(&patch), LONGEST_DIFF)),
            None => "No diff can be made here, so read the files.".to_owned(),
        };
        let task = recipe.task.unwrap_or_default();
        let launch = Launch {
            task: Some(format!("{INSTRUCTIONS}\n\n## The task\n\n{task}\n\n## The changes\n\n{diff}")),
            harness: Some(session.harness.clone()),
            tier: Some(tier).max(session.tier),
            sensitive: supervision.route.sensitive,
            budget_usd: budget.map(|budget| budget - spent),
            ..Launch::default()
        };
        let mut launch = ExtendedLaunch { released: launch, added: Default::default() };
        launch.added.no_memory = true;
        launch.added.no_wait = true;
        let extras = Extras {
            id: Some(id.clone()),
            parent: Some(session.id.clone()),
            dir: Some(session.workspace.clone()),
            skip_verify: true,
            read_only: true,
            ..Extras::default()
        };
        super::start_extended(&cx, launch, extras).await?;
        self.announce(format!("session {id} reviews the work")).await;
        Ok(())
    }

    fn reviewer(&self) -> Option<&SessionId> {
        match &self.supervision.review {
            Some(Review::Running(_, id)) => Some(id),
            _ => None,
        }
    }

    /// Never returns if no review is running.
    pub(super) async fn await_reviewer(&self) -> Result<()> {
        let Some(id) = self.reviewer() else { return std::future::pending().await };
        session::wait(&self.core, id).await.map(drop)
    }

    /// Ends the run, or has the work done again, as the reviewer says.
    pub(super) async fn follow_verdict(&mut self) -> Result<()> {
        let Some(id) = self.reviewer() else { return Ok(()) };
        let ended = session::find(&self.core, id.as_str()).await?;
        spend::charge_review(&self.core, id, &self.session.id).await?;
        let answer = session::output::tail(&self.core, &ended, ANSWER_LINES).await.unwrap_or_default();
        let verdict = if ended.state == State::Done { VERDICT.captures_iter(&answer).last() } else { None };
        let review = match verdict {
            Some(verdict) if verdict.name("reject").is_some() => Review::Rejected(self.session.attempt),
            Some(_) => Review::Accepted,
            None => Review::NoVerdict(ended.reason.unwrap_or_else(|| format!("session {id} gave no verdict"))),
        };
        if matches!(review, Review::Rejected(_)) {
            self.announce("the review rejected the work".to_owned()).await;
            let task = &self.supervision.route.task_id;
            routing::record_outcome(&self.core, task, Outcome::Rejected, Some(&answer)).await?;
            let reason =
                format!("{}. A reviewer can be wrong, so first see whether this is true:\n{answer}", routing::REJECTED);
            self.retry_or_give_up(Failure::new(FailureKind::CheckFailed, reason)).await?;
        }
        self.conclude(review).await
    }

    async fn conclude(&mut self, review: Review) -> Result<()> {
        if matches!(review, Review::Accepted) {
            self.announce("the review accepted the work".to_owned()).await;
        }
        if !matches!(review, Review::Rejected(_)) {
            self.let_end().await;
        }
        self.supervision.review = Some(review);
        session::save(&self.core, &self.session, &self.supervision).await
    }

    /// Stops a reviewer whose run has ended first.
    pub(super) async fn abandon_review(&mut self) -> Result<()> {
        let Some(id) = self.reviewer() else { return Ok(()) };
        if session::get(&self.core, id).await?.is_some() {
            session::stop(&self.core, id).await?;
            spend::charge_review(&self.core, id, &self.session.id).await?;
        }
        self.supervision.review = Some(Review::NoVerdict("the run ended first".into()));
        Ok(())
    }

    /// Whether the last attempt was rejected, and nothing could follow it.
    pub(super) fn stands_rejected(&self) -> bool {
        matches!(self.supervision.review, Some(Review::Rejected(attempt)) if attempt == self.session.attempt)
    }

    pub(super) fn note_on_review(&self) -> Option<String> {
        let Some(Review::NoVerdict(why)) = &self.supervision.review else { return None };
        Some(format!("the work is not reviewed: {}", text::one_line(why, 200)))
    }
}
