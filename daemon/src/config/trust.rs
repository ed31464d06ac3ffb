//! Which versions of a project's tommy.yaml the user has approved.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use tommy_proto::{
    Code, Error, Result,
    ops::config::{GetTrust, RevokeTrust, Trust, TrustState},
};

use super::{Scope, resolve::RepoFile};
use crate::{
    service::{Context, Core},
    session::refuse_inside_session,
    store,
};

/// What the table has said of a project and digest, since every call and hook asks.
#[derive(Default)]
struct Answers(Mutex<HashMap<(String, String), bool>>);

pub async fn handle_get(cx: Context, _: GetTrust) -> Result<TrustState> {
    Ok(state(Scope::of(&cx).await?))
}

pub async fn handle_trust(cx: Context, op: Trust) -> Result<TrustState> {
    refuse_inside_session(&cx, "trust a project").await?;
    let scope = Scope::of(&cx).await?;
    if let Some(error) = scope.config.yaml_error {
        return Err(error);
    }
    if op.digest.is_some_and(|seen| seen != scope.digest) {
        return Err(Error::new(Code::Conflict, "tommy.yaml changed after it was shown to you")
            .next("read it again, then run `tommy trust`"));
    }
    sqlx::query("INSERT OR IGNORE INTO trusted_configs (project_id, digest, trusted_at) VALUES (?, ?, ?)")
        .bind(&scope.project.id)
        .bind(&scope.digest)
        .bind(store::now())
        .execute(cx.core.store.writer())
        .await?;
    forget_answers(&cx.core).await;
    Ok(TrustState { trusted: true, ..state(scope) })
}

pub async fn handle_revoke(cx: Context, _: RevokeTrust) -> Result<TrustState> {
    let scope = Scope::of(&cx).await?;
    let forget = sqlx::query("DELETE FROM trusted_configs WHERE project_id = ?").bind(&scope.project.id);
    forget.execute(cx.core.store.writer()).await?;
    forget_answers(&cx.core).await;
    Ok(TrustState { trusted: false, ..state(scope) })
}

fn state(scope: Scope) -> TrustState {
    TrustState {
        trusted: scope.config.trusted,
        project_root: scope.project.root.display().to_string(),
        tommy_yaml_path: scope.config.yaml_path.map(|path| path.display().to_string()),
        digest: scope.digest,
        changes: scope.config.notes.needs_trust,
    }
}

/// Of the decoded text, so that a checkout with other line ends stays trusted.
pub fn digest(file: Option<&RepoFile>) -> String {
    file.map(|file| hex::encode(Sha256::digest(file.text.as_deref().unwrap_or_default()))).unwrap_or_default()
}

pub async fn is_trusted(core: &Core, project_id: &str, digest: &str) -> Result<bool> {
    let (answers, key) = (core.state::<Answers>(), (project_id.to_owned(), digest.to_owned()));
    // Held across the query, so that an answer from before a change cannot be kept after it.
    let mut answers = answers.0.lock().await;
    if let Some(&answer) = answers.get(&key) {
        return Ok(answer);
    }
    let sql = "SELECT EXISTS (SELECT 1 FROM trusted_configs WHERE project_id = ? AND digest = ?)";
    let answer = sqlx::query_scalar(sql).bind(project_id).bind(digest).fetch_one(core.store.reader()).await?;
    Ok(*answers.entry(key).or_insert(answer))
}

async fn forget_answers(core: &Core) {
    core.state::<Answers>().0.lock().await.clear();
}
