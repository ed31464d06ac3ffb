//! The steps of one landing. Until the last, only objects and the check worktree are written.

use tommy_proto::{
    Code, Error, Result,
    ops::{
        details::Activity,
        land::{Land, Landed, Landing},
        session::Session,
    },
    text::one_line,
};

use super::{
    Lineage, branch, commit, fix, listed,
    pull_request::{self, Remote},
};
use crate::{
    base::{git, service::Context},
    run::workspace::{
        Workspace,
        checks::{self, CheckWorktree},
        gate::{self, Before, Builds, Gate, WorkStatus},
        outcome, turns,
    },
    state::{
        check::{self, Runner},
        config::Scope,
        session,
    },
    team::lease,
};

/// Limit (checks): Times that a landing merges and checks while its base keeps moving. It is then refused.
const MOST_TRIES: usize = 3;

pub(super) struct Lander<'a> {
    cx: &'a Context,
    op: &'a Land,
    session: &'a Session,
    workspace: &'a Workspace,
    worktree: &'a CheckWorktree,
    reply: &'a mut Landed,
    scope: Scope,
    base: &'a str,
    lineage: Lineage,
    runner: Runner,
    gate: Gate,
    /// What to tell the agent, after a refusal that it could mend.
    pub instructions: Option<String>,
}

impl<'a> Lander<'a> {
    pub(super) async fn new(
        cx: &'a Context,
        op: &'a Land,
        session: &'a Session,
        workspace: &'a Workspace,
        worktree: &'a CheckWorktree,
        reply: &'a mut Landed,
    ) -> Result<Self> {
        let Some(base) = workspace.base_branch.as_deref() else {
            let problem =
                format!("session {} started from a detached HEAD, so it has no branch to land on", session.id);
            let next = format!("commit in {}, and merge that with git", workspace.workdir.display());
            return Err(Error::new(Code::Conflict, problem).next(next));
        };
        reply.branch = Some(base.to_owned());
        let scope = worktree.with_ports(&checks::scope_of(cx, workspace).await?);
        let checks = check::for_landing(&scope)?;
        let runner = Runner::daemon(&scope, cx.cancelled.clone());
        let gate = worktree.gate(&scope, checks, runner.clone(), Builds::Cleared);
        let lineage = Lineage::of(&cx.core, workspace).await?;
        Ok(Self { cx, op, session, workspace, worktree, reply, scope, base, lineage, runner, gate, instructions: None })
    }

    pub(super) async fn land(&mut self) -> Result<()> {
        let repo = &self.worktree.repo;
        let work = self.capture_work().await?;
        if self.op.pr {
            return self.open_pull_request(work).await;
        }
        for _ in 0..MOST_TRIES {
            let tip = repo.branch_tip(self.base).await?;
            let tree = self.merge(&work, &tip, None).await?;
            branch::require_no_overlap(repo, self.base, &self.reply.files).await?;
            let commit = self.check_and_commit(&tree, &tip).await?;
            self.confirm_lease().await?;
            if repo.branch_tip(self.base).await? == tip {
                branch::advance(self.cx, repo, self.workspace, &tip, self.landing(&commit, work)).await?;
                self.reply.commit = Some(commit);
                return Ok(());
            }
        }
        Err(Error::new(Code::Conflict, format!("{} moved during each of {MOST_TRIES} tries", self.base))
            .next("try again"))
    }

    /// The worktree stays, for whatever the review asks for.
    async fn open_pull_request(&mut self, work: String) -> Result<()> {
        let core = &self.cx.core;
        let repo = &self.worktree.repo;
        let remote = Remote::of(&core.paths, repo, self.runner.clone(), self.base).await?;
        let local_tip = repo.branch_tip(self.base).await?;
        let tip = remote.fetch_base().await?.unwrap_or(local_tip.clone());
        // The user's own unpushed commits are no part of the session's work.
        let shared_with_user = repo.text(["merge-base", &local_tip, &work]).await.ok();
        let tree = self.merge(&work, &tip, shared_with_user).await?;
        let commit = self.check_and_commit(&tree, &tip).await?;
        self.confirm_lease().await?;
        self.cx.progress("opening the pull request", 0, None);
        let body = pull_request::body(core, &self.lineage, self.reply.check.as_ref()).await?;
        let url = remote.open(self.workspace, &work, &commit, &body).await?;
        let mut landing = self.landing(&commit, work);
        landing.pull_request = Some(url.clone());
        session::update_details(core, &self.session.id, |details| details.landing = Some(landing)).await?;
        self.reply.commit = Some(commit);
        self.reply.pull_request = Some(url);
        Ok(())
    }

    fn landing(&self, commit: &str, work: String) -> Landing {
        let mut landing = Landing::default();
        landing.commit = commit.to_owned();
        landing.branch = self.base.to_owned();
        landing.work = work;
        landing.workdir.clone_from(&self.workspace.workdir);
        landing
    }

    /// The worktree as a commit, with whatever was written there since the last turn.
    async fn capture_work(&mut self) -> Result<String> {
        let repo = &self.worktree.repo;
        let workdir = &self.workspace.workdir;
        if !workdir.is_dir() {
            return self.work_on_branch().await;
        }
        self.refuse_half_a_turn().await?;
        let captured = self.workspace.capture(repo).await?.unwrap_or_default();
        if !captured.unsavable.is_empty() {
            let problem = format!("a commit cannot hold all of the work: {}", listed(&captured.unsavable));
            return Err(Error::new(Code::Conflict, problem).next(format!("settle that in {}", workdir.display())));
        }
        if !captured.conflicted.is_empty() {
            self.instructions = Some(fix::for_markers(&captured.conflicted));
            self.reply.files = captured.conflicted;
            return Err(Error::new(
                Code::Conflict,
                format!("conflict markers are left in {}", listed(&self.reply.files)),
            ));
        }
        let Some(work) = captured.to_merge else {
            self.instructions = Some(fix::for_other_branch(self.base));
            let problem = format!("the worktree is on a branch or commit that does not follow from {}", self.base);
            return Err(Error::new(Code::Conflict, problem));
        };
        for stray in &captured.strays {
            self.cx.warn(format!("the work in {}, {:.12}, is no part of this landing", stray.what, stray.commit));
        }
        // An agent may resolve a merge with the base, and not commit it.
        match git::text(&mut repo.command(workdir, ["rev-parse", "--verify", "--quiet", "MERGE_HEAD"])).await {
            Ok(merging) => repo.commit(&format!("{work}^{{tree}}"), &[&work, &merging], "An unfinished merge").await,
            Err(_) => Ok(work),
        }
    }

    /// What is left of the work once its worktree has been removed.
    async fn work_on_branch(&self) -> Result<String> {
        let id = &self.session.id;
        let tip = self.workspace.own_branch_tip(&self.worktree.repo).await;
        if let Some(tip) = tip.filter(|tip| Some(tip) != self.workspace.base_commit.as_ref()) {
            self.cx.warn(format!("the worktree is gone, so only its commits can land; see `tommy diff {id}` for more"));
            return Ok(tip);
        } else if self.lineage.landing.is_some() {
            return Err(self.nothing_to_land().await);
        }
        Err(Error::new(Code::NotFound, format!("the worktree of {id} is gone, so there is nothing to land"))
            .next(format!("while its snapshots are kept, `tommy diff {id} | git apply` brings the work here")))
    }

    async fn refuse_half_a_turn(&self) -> Result<()> {
        let core = &self.cx.core;
        let id = &self.session.id;
        let activity = checks::details_of(core, id).await?.activity;
        if self.session.state.is_final() || activity == Some(Activity::Idle) {
            return Ok(());
        }
        if !turns::has_unrecorded_work(self.cx, self.workspace).await? {
            return Ok(());
        }
        Err(Error::new(Code::Conflict, format!("the agent of {id} is in the middle of a turn"))
            .next(format!("wait for the turn to end, or run `tommy stop {id}`")))
    }

    async fn nothing_to_land(&self) -> Error {
        let id = &self.session.id;
        let Some(Landing { commit, branch, pull_request: None, .. }) = &self.lineage.landing else {
            let problem = format!("session {id} has no changes that {} lacks, so there is nothing to land", self.base);
            return Error::new(Code::NotFound, problem);
        };
        if self.worktree.repo.has_changes_of(&format!("refs/heads/{branch}"), commit).await {
            return Error::new(
                Code::NotFound,
                format!("the work of {id} has already landed on {branch}, as {commit:.12}"),
            );
        }
        Error::new(Code::NotFound, format!("the work of {id} landed as {commit:.12}, which {branch} no longer has"))
            .next(format!("`git cherry-pick {commit:.12}` brings it back"))
    }

    /// Gives the merged tree. `shared` is a further commit whose changes are not the session's.
    async fn merge(&mut self, work: &str, tip: &str, shared: Option<String>) -> Result<String> {
        let repo = &self.worktree.repo;
        let mut accounted_for = self.lineage.accounted_for(repo, self.workspace, tip).await;
        accounted_for.extend(shared);
        let merged = repo.merge_since(&accounted_for, tip, work).await?;
        if !merged.conflicts.is_empty() {
            self.instructions = Some(fix::for_conflict(self.base, tip, &merged.conflicts));
            self.reply.files = merged.conflicts;
            let problem = format!("the work conflicts with {} in {}", self.base, listed(&self.reply.files));
            return Err(Error::new(Code::Conflict, problem));
        }
        self.reply.files = repo.changed_files(tip, &merged.tree).await?;
        if self.reply.files.is_empty() { Err(self.nothing_to_land().await) } else { Ok(merged.tree) }
    }

    async fn check_and_commit(&mut self, tree: &str, tip: &str) -> Result<String> {
        let repo = &self.worktree.repo;
        let message = match &self.op.message {
            Some(given) => commit::with_trailer(given, &self.session.id),
            None => commit::message(&self.scope, repo, self.workspace, &self.lineage, tip).await,
        };
        let merged = repo.commit(tree, &[tip], &message).await?;
        if self.gate.has_checks() {
            self.cx.progress(format!("checking the work, merged with {}", self.base), 0, None);
        } else {
            self.cx.warn(why_unchecked(&self.scope));
        }
        self.check(&merged, tip).await?;
        if let Some(failed) = self.gate.load(repo, &merged).await? {
            self.reply.evidence = Some(gate::output_tail(&failed));
            return Err(Error::new(Code::Unavailable, "tommy.setup fails on the merged tree"));
        }
        let commit = match commit::as_user(self.worktree, &self.runner, &merged, tip, &message).await? {
            Ok(commit) => commit,
            Err(failed) => {
                let output = gate::output_tail(&failed);
                let last_line = one_line(output.trim_end().lines().last().unwrap_or("it printed nothing"), 200);
                self.instructions = Some(fix::for_hook(&output));
                self.reply.evidence = Some(output);
                return Err(Error::new(
                    Code::Refused,
                    format!("git commit failed, in a hook or in signing: {last_line}"),
                ));
            }
        };
        if !repo.changed_files(&merged, &commit).await?.is_empty() {
            // A hook, such as a formatter, has changed what would land.
            self.check(&commit, tip).await?;
            self.reply.files = repo.changed_files(tip, &commit).await?;
        }
        if let Some(check) = &self.reply.check {
            outcome::checked(&self.cx.core, &self.session.id, check.state).await?;
        }
        Ok(commit)
    }

    async fn check(&mut self, commit: &str, tip: &str) -> Result<()> {
        let repo = &self.worktree.repo;
        let redactor = self.scope.redactor();
        if let Some(report) = self.gate.judge_commit(commit, Before { repo, tip, start: tip }).await? {
            self.reply.check = Some(self.gate.result(&report, commit, tip));
            if let Some(reason) = gate::failure_reason(&report) {
                let evidence = redactor.redact(&gate::evidence(&report)).into_owned();
                self.reply.evidence = Some(evidence.clone());
                if gate::work_status(&report) != WorkStatus::Broken {
                    let next = format!(
                        "mend the check, and land again; the work stays in {}",
                        self.workspace.workdir.display()
                    );
                    return Err(Error::new(Code::Refused, reason).next(next));
                }
                self.instructions = Some(fix::for_check(self.base, tip, &evidence));
                let failure = one_line(&gate::blockers(&report).join("; "), 200);
                let problem = format!("the check fails on the work merged with {} ({failure})", self.base);
                return Err(Error::new(Code::Refused, problem));
            }
        }
        if self.scope.config.merge_gate
            && let Some(violations) = gate::broken_rules(&self.scope, repo, tip, commit).await?
        {
            self.instructions = Some(fix::for_rules(&violations));
            self.reply.evidence = Some(violations);
            return Err(Error::new(Code::Refused, "the work breaks the project's rules"));
        }
        Ok(())
    }

    async fn confirm_lease(&self) -> Result<()> {
        let core = &self.cx.core;
        let Session { id, ticket: Some(ticket), mode, .. } = self.session else { return Ok(()) };
        if session::get_unfinished(core, id).await?.is_some() {
            self.cx.unless_cancelled(lease::await_confirmed(&self.scope, id, ticket)).await??;
            // A lease that went with its session would pass for a confirmed one.
            if session::get_unfinished(core, id).await?.is_some() {
                return Ok(());
            }
        }
        // An ended session has given its ticket back, and someone else may be working on it by now.
        let local = self.op.local_lease;
        let claim = lease::Claim { session: id, parent: None, ticket: Some(ticket), task: None, local, mode: *mode };
        let claimed = lease::claim(self.cx, &self.scope, claim).await;
        lease::release_session(core, id).await?;
        claimed.map(drop)
    }
}

fn why_unchecked(scope: &Scope) -> &'static str {
    if !scope.config.trusted && check::has_detected(scope) {
        "nothing checks the work: the project's own checks run only after `tommy trust`"
    } else {
        "nothing checks the work: add tommy.verify to tommy.yaml"
    }
}
