//! Tells the user of a project with no tommy.yaml, once, which check Tommy could run there.

use tommy_proto::Result;

use super::{detect::detect, summary};
use crate::{
    base::service::Context,
    state::{
        config::{Scope, sections::checks::CheckTurns},
        project, session,
    },
};

/// It is a remark and not a question, so that nothing stands between the user and their harness.
pub(crate) async fn offer_detected(cx: &Context, scope: &Scope) -> Result<()> {
    let config = &scope.config;
    if config.trusted || config.yaml_path.is_some() || config.check_turns == CheckTurns::Off {
        return Ok(());
    }
    let offered = sqlx::query("SELECT 1 FROM offered_checks WHERE project_id = ?").bind(&scope.project.id);
    let was_offered = offered.fetch_optional(cx.core.store.reader()).await?.is_some();
    if was_offered || project::locate(&scope.dir)?.common_dir.is_none() {
        return Ok(());
    }
    let command = summary(&detect(&scope.project.root));
    if command.is_empty() || session::refuse_inside_session(cx, "trust a project").await.is_err() {
        return Ok(());
    }
    let insert = sqlx::query("INSERT OR IGNORE INTO offered_checks VALUES (?)").bind(&scope.project.id);
    if insert.execute(cx.core.store.writer()).await?.rows_affected() > 0 {
        cx.warn(format!("nothing checks the agent's turns here; after `tommy trust`, Tommy does so with: {command}"));
    }
    Ok(())
}
