//! Decides whether another attempt follows a failed one, and prepares it.

use tommy_proto::{
    Result,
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
    decide::routing,
    harness::Registry,
    knowledge::journal,
    run::keeper::protocol::{Attempt, Order},
    state::config::Scope,
};

impl Supervisor {
    /// Tells the waiting keeper to go again, on whatever routing chooses, or to give up.
    pub(super) async fn retry_or_give_up(&mut self, failure: Failure) -> Result<()> {
        if !self.supervision.keeper.is_alive() {
            return Ok(());
        }
        self.consolidate(&self.session).await?;
        match self.next_attempt(&failure).await {
            Ok(Some((session, route, attempt))) => {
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

    async fn next_attempt(&self, failure: &Failure) -> Result<Option<(Session, routing::Route, Attempt)>> {
        let cx = self.context();
        let mut scope = Scope::of(&cx).await?;
        let registry = Registry::load(&self.core.paths)?;
        let earlier = &self.session;
        let mut recipe = Recipe::load(&self.core.paths, &earlier.id)?;
        request::exclude_from_failover(&mut scope.config, &recipe.barred_harnesses);
        let route =
            routing::after_failure(&scope, &registry, earlier, &self.supervision.route, failure, recipe.budget_usd);
        let Some(route) = route.await? else { return Ok(None) };
        let session = Session {
            harness: route.harness.clone(),
            model: route.model.clone(),
            tier: route.tier,
            attempt: earlier.attempt + 1,
            native_id: None,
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
