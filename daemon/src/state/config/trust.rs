//! Which versions of a project's tommy.yaml the user has approved.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use tommy_proto::{
    Code, Error, Result,
    ops::config::{Change, GetTrust, RevokeTrust, Trust, TrustState},
};

use super::{Scope, resolve::RepoFile};
use crate::{
    base::{
        service::{Context, Core},
        store,
    },
    state::session::refuse_inside_session,
};

/// The table's rows by project, since every call and hook asks.
#[derive(Default)]
pub(super) struct Answers(Mutex<HashMap<String, Arc<[Approval]>>>);

/// One version of a tommy.yaml that the user has trusted.
pub(super) struct Approval {
    pub digest: String,
    /// From the top of the project. Release 0.2 did not record it.
    folder: Option<PathBuf>,
    pub guards: Vec<String>,
}

impl Approval {
    /// Whether the scope's settings would come from this file, had it not been changed or deleted.
    pub(super) fn was_for(&self, scope: &Scope) -> bool {
        self.folder.as_ref().is_none_or(|folder| {
            scope.dir.starts_with(scope.project.root.join(folder)) && folder.starts_with(scope.yaml_folder())
        })
    }
}

pub(super) async fn handle_get(cx: Context, _: GetTrust) -> Result<TrustState> {
    Ok(state(Scope::of(&cx).await?))
}

pub(super) async fn handle_trust(cx: Context, op: Trust) -> Result<TrustState> {
    refuse_inside_session(&cx, "trust a project").await?;
    let scope = Scope::of(&cx).await?;
    if let Some(error) = scope.config.yaml_error {
        return Err(error);
    }
    if op.digest.is_some_and(|seen| seen != scope.digest) {
        return Err(Error::new(Code::Conflict, "tommy.yaml changed after it was shown to you")
            .next("read it again, then run `tommy trust`"));
    }
    let sql = "INSERT OR REPLACE INTO trusted_configs (project_id, digest, trusted_at, folder, guards)
               VALUES (?, ?, ?, ?, ?)";
    sqlx::query(sql)
        .bind(&scope.project.id)
        .bind(&scope.digest)
        .bind(store::now())
        .bind(scope.yaml_folder().to_string_lossy().into_owned())
        .bind(scope.config.guards.join(","))
        .execute(cx.core.store.writer())
        .await?;
    forget_answers(&cx.core).await;
    Ok(TrustState { trusted: true, ..state(scope) })
}

pub(super) async fn handle_revoke(cx: Context, _: RevokeTrust) -> Result<TrustState> {
    let scope = Scope::of(&cx).await?;
    let forget = sqlx::query("DELETE FROM trusted_configs WHERE project_id = ?").bind(&scope.project.id);
    forget.execute(cx.core.store.writer()).await?;
    forget_answers(&cx.core).await;
    Ok(TrustState { trusted: false, ..state(scope) })
}

fn state(scope: Scope) -> TrustState {
    let removed = scope.config.removed_guards.into_iter();
    let removals = removed.map(|key| Change { key, from: serde_json::Value::Null, to: "(removed)".into() });
    TrustState {
        trusted: scope.config.trusted,
        project_root: scope.project.root.display().to_string(),
        tommy_yaml_path: scope.config.yaml_path.map(|path| path.display().to_string()),
        digest: scope.digest,
        changes: scope.config.notes.needs_trust.into_iter().chain(removals).collect(),
    }
}

/// Of the decoded text, so that a checkout with other line ends stays trusted.
pub(super) fn digest(file: Option<&RepoFile>) -> String {
    file.map(|file| hex::encode(Sha256::digest(file.text.as_deref().unwrap_or_default()))).unwrap_or_default()
}

/// The latest first.
pub(super) async fn approvals(core: &Core, project_id: &str) -> Result<Arc<[Approval]>> {
    let answers = &core.in_memory.config.trust;
    // Held across the query, so that an answer from before a change cannot be kept after it.
    let mut answers = answers.0.lock().await;
    if let Some(answer) = answers.get(project_id) {
        return Ok(Arc::clone(answer));
    }
    let sql = "SELECT digest, folder, guards FROM trusted_configs WHERE project_id = ? ORDER BY trusted_at DESC";
    let rows: Vec<(String, Option<String>, String)> =
        sqlx::query_as(sql).bind(project_id).fetch_all(core.store.reader()).await?;
    let approvals = rows.into_iter().map(|(digest, folder, guards)| Approval {
        digest,
        folder: folder.map(PathBuf::from),
        guards: guards.split_terminator(',').map(str::to_owned).collect(),
    });
    Ok(Arc::clone(answers.entry(project_id.to_owned()).or_insert(approvals.collect())))
}

async fn forget_answers(core: &Core) {
    core.in_memory.config.trust.0.lock().await.clear();
}
