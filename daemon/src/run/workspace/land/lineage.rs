//! The sessions whose work one worktree holds: the newest, and those that it resumed.

use tommy_proto::{
    Result, SessionId,
    ops::{details::Detailed, land::Landing, session::Session},
};

use crate::{
    base::service::Core,
    run::workspace::{Workspace, repo::Repo},
    state::session,
};

pub(crate) struct Lineage {
    /// Oldest first. It goes back only as far as the last landing.
    pub sessions: Vec<Detailed<Session>>,
    /// The latest from this worktree.
    pub landing: Option<Landing>,
}

impl Lineage {
    pub(crate) async fn of(core: &Core, workspace: &Workspace) -> Result<Self> {
        let mut lineage = Self { sessions: Vec::new(), landing: None };
        let mut next: Option<SessionId> = Some(workspace.id.clone());
        while let Some(id) = next.take() {
            let Some(found) = session::get(core, &id).await? else { break };
            if !Workspace::load(&core.paths, &id)?.is_some_and(|its| its.shares_worktree_with(workspace)) {
                break;
            }
            let found = session::detailed(core, found).await?;
            let landing = found.added.landing.clone().filter(|landing| landing.workdir == workspace.workdir);
            let has_landed = landing.as_ref().is_some_and(|landing| landing.pull_request.is_none());
            lineage.landing = lineage.landing.take().or(landing);
            if !has_landed {
                next.clone_from(&found.resumed_from);
            }
            if !has_landed || lineage.sessions.is_empty() {
                lineage.sessions.insert(0, found);
            }
        }
        Ok(lineage)
    }

    /// Commits whose changes are no longer the session's to bring: where it started, and what it has landed on `tip`.
    /// Git cannot tell, since a landing is squashed and the user may have rewritten the base.
    pub(crate) async fn accounted_for(&self, repo: &Repo, workspace: &Workspace, tip: &str) -> Vec<String> {
        let Some(start) = &workspace.base_commit else { return Vec::new() };
        let mut commits = vec![start.clone()];
        // The second test also fails if git has pruned the work.
        if let Some(landing) = &self.landing
            && repo.has_changes_of(tip, &landing.commit).await
            && repo.contains(&landing.work, start).await
        {
            commits.push(landing.work.clone());
        }
        commits
    }
}
