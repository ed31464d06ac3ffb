//! `tommy trust`: shows, gives and takes back the approval of a tommy.yaml.

use tommy_proto::{
    Code, Error, Result,
    ops::config::{Change, GetTrust, RevokeTrust, Trust, TrustState},
};

use super::{
    Scope,
    approvals::{self, Approval},
};
use crate::{base::service::Context, state::session::refuse_inside_session};

pub(super) async fn handle_get(cx: Context, _: GetTrust) -> Result<TrustState> {
    let scope = Scope::of(&cx).await?;
    // The state of a file that cannot be read would say that nothing in it needs trust.
    if let Some(error) = &scope.config.yaml_error {
        cx.warn(error.to_string());
    }
    Ok(state(scope))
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
    let folder = Some(scope.yaml_folder().to_owned());
    let approval = Approval { digest: scope.digest.clone(), folder, guards: scope.config.guards.clone() };
    approvals::add(&cx.core, &scope.project.id, approval).await?;
    Ok(TrustState { trusted: true, ..state(scope) })
}

pub(super) async fn handle_revoke(cx: Context, _: RevokeTrust) -> Result<TrustState> {
    let scope = Scope::of(&cx).await?;
    approvals::remove_all(&cx.core, &scope.project.id).await?;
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
