//! Decides whether another attempt follows a failed one, and prepares it.

use tommy_proto::{
    Code, Result,
    ops::{check::CheckState, session::Session},
};

use super::{
    attempt::{self, Recipe},
    request,
    supervisor::Supervisor,
};
use crate::{
    base::{
        agent::{Failure, FailureKind},
        store,
    },
    decide::routing::{self, Route},
    harness::Registry,
    knowledge::journal,
    run::keeper::protocol::{Attempt, Order},
    state::config::Scope,
};

const GO_ON: &str = "A usage limit cut you short, and has now reset. Go on from where you stopped. The task is still:";

struct RetryContext {
    scope: Scope,
    registry: Registry,
    recipe: Recipe,
}

struct Retry {
    session: Session,
    route: Route,
    attempt: Attempt,
}

impl Supervisor {
    /// Tells the waiting keeper to go again, on whatever routing chooses, or to give up. It may wait for quota first.
    pub(super) async fn retry_or_give_up(&mut self, failure: Failure) -> Result<()> {
        if !self.supervision.keeper.is_alive() {
            return Ok(());
        }
        self.consolidate(&self.session).await?;
        let prepared = match self.retry_context().await {
            Ok(context) => {
                let RetryContext { scope, registry, recipe } = &context;
                let route = &self.supervision.route;
                let next =
                    routing::after_failure(scope, registry, &self.session, route, &failure, recipe.budget_usd).await;
                if failure.kind == FailureKind::UsageLimit
                    && self.supervision.waits_for_quota
                    && has_nowhere_to_go(&next)
                {
                    let pause = routing::pause_after_limit(scope, registry, route, &failure).await?;
                    if self.wait_for_quota(pause, &failure).await? {
                        return Ok(());
                    }
                }
                self.prepare_retry(context, next, &failure).await
            }
            Err(error) => Err(error),
        };
        self.order(prepared).await
    }

    /// Tells the waiting keeper to go again, on a harness that has quota again.
    pub(super) async fn retry_after_pause(&mut self, failure: &Failure, harness: &str) -> Result<()> {
        let prepared = async {
            let context = self.retry_context().await?;
            let RetryContext { scope, registry, recipe } = &context;
            let route = &self.supervision.route;
            let next =
                routing::after_pause(scope, registry, &self.session, route, (failure, harness), recipe.budget_usd);
            let next = next.await.map(Some);
            self.prepare_retry(context, next, failure).await
        };
        let prepared = prepared.await;
        self.order(prepared).await
    }

    async fn order(&mut self, prepared: Result<Option<Retry>>) -> Result<()> {
        match prepared {
            Ok(Some(Retry { session, route, attempt })) => {
                let journal = attempt.invocation.journal.clone();
                self.link().call(&Order::Retry(Box::new(attempt))).await?;
                self.session = session;
                if let Some(check) = &mut self.supervision.check {
                    check.state = CheckState::Unverified;
                }
                self.supervision.route = route;
                self.supervision.journal = journal;
            }
            Err(error) if store::is_disk_full(&error) => return Err(error),
            none => {
                self.supervision.retry_refusal = none.err().map(|error| error.message);
                self.link().call(&Order::GiveUp).await?;
            }
        }
        Ok(())
    }

    async fn retry_context(&self) -> Result<RetryContext> {
        let mut scope = Scope::of(&self.context()).await?;
        let recipe = Recipe::load(&self.core.paths, &self.session.id)?;
        request::exclude_from_failover(&mut scope.config, &recipe.barred_harnesses);
        Ok(RetryContext { scope, registry: Registry::load(&self.core.paths)?, recipe })
    }

    async fn prepare_retry(
        &self,
        RetryContext { scope, registry, mut recipe }: RetryContext,
        route: Result<Option<Route>>,
        failure: &Failure,
    ) -> Result<Option<Retry>> {
        let Some(route) = route? else { return Ok(None) };
        let earlier = &self.session;
        let session = Session {
            harness: route.harness.clone(),
            model: route.model.clone(),
            tier: route.tier,
            attempt: earlier.attempt + 1,
            native_id: None,
            ..earlier.clone()
        };
        // The user's arguments are for the harness that the run began on.
        if route.limited.first().is_some_and(|first| *first != session.harness) {
            recipe.args.clear();
        }
        // Those arguments may choose a conversation of their own.
        let can_go_on = failure.kind == FailureKind::UsageLimit
            && session.harness == earlier.harness
            && recipe.args.is_empty()
            && registry.pick(&session.harness, &scope.caller.process.env)?.can_resume(session.mode);
        recipe.resume = if can_go_on { earlier.native_id.clone() } else { None };
        if recipe.resume.is_some() {
            recipe.task = recipe.task.map(|task| format!("{GO_ON}\n\n{task}"));
        } else {
            let account = journal::digest(&self.core, earlier).await?;
            recipe.layers.push(("earlier-attempt".into(), earlier_attempt(failure, &account)));
        }
        recipe.spent_usd = route.spent_usd;
        let announcement = Some(format!("attempt {}: {}", session.attempt, route.reason));
        let attempt = attempt::prepare(&self.context(), &scope, &registry, &session, &recipe, announcement).await?;
        Ok(Some(Retry { session, route, attempt }))
    }
}

/// No other harness can take the run, as opposed to its budget being spent.
fn has_nowhere_to_go(next: &Result<Option<Route>>) -> bool {
    next.as_ref().map_or_else(|error| error.code == Code::Unavailable, Option::is_none)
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
