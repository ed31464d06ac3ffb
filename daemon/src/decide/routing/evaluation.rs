//! Routes tasks whose right tier is known, to judge the project's routing. No route is stored, and nothing is learned.

use tommy_proto::{
    Code, Error, Result,
    ops::routing::{EvaluateRouting, Evaluated, RoutingCase},
};

use super::Router;
use crate::{
    base::{service::Context, store::from_variant_name},
    state::config::Scope,
};

/// Limit (routing): Tasks in one evaluation. More are refused, and of a project's own only the latest count.
const MAX_CASES: usize = 10_000;

pub(super) async fn handle_evaluate(cx: Context, op: EvaluateRouting) -> Result<Vec<Evaluated>> {
    let scope = Scope::of(&cx).await?;
    scope.show_warnings(&cx);
    let cases = match op.cases {
        Some(cases) => cases,
        None => finished_tasks(&scope).await?,
    };
    if cases.len() > MAX_CASES {
        return Err(Error::new(
            Code::TooLarge,
            format!("there are {} cases, and the most is {MAX_CASES}", cases.len()),
        ));
    }
    let router = Router::load(&scope).await?;
    router.warnings.iter().for_each(|warning| cx.warn(warning));
    let evaluate = |case: RoutingCase| {
        let choice = router.choose(&router.assess(&case.prompt).guess, None, false)?;
        Ok(Evaluated::new(case, choice.tier, choice.reasons.join("; ")))
    };
    cases.into_iter().map(evaluate).collect()
}

/// The tasks that a check or a person called a success, each with the tier that did it.
async fn finished_tasks(scope: &Scope) -> Result<Vec<RoutingCase>> {
    let query = sqlx::query_as(
        "SELECT id, kind, task, tier, max(number) FROM routed_tasks JOIN routed_attempts ON task_id = id
         WHERE project_id = ? AND guess IS NOT NULL AND tier IS NOT NULL
         AND ifnull(outcome IN ('accepted', 'revised'), check_passed)
         GROUP BY id ORDER BY created_at DESC LIMIT ?",
    );
    let rows: Vec<(String, String, String, String, i64)> =
        query.bind(&scope.project.id).bind(MAX_CASES as i64).fetch_all(scope.core.store.reader()).await?;
    rows.into_iter()
        .map(|(id, kind, task, tier, _)| Ok(RoutingCase::new(id, kind, task, from_variant_name(&tier)?)))
        .collect()
}
