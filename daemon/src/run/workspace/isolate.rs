//! Chooses where a new session works, and makes and removes its worktree.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{Code, Error, IoContext, Result, SessionId, text::one_line};

use super::{
    Workspace, capture, ports, record::SessionWorktree, repo::Repo, turns, worktree::remove_folder,
    worktree_setup::WorktreeSetup,
};
use crate::{
    base::{
        git,
        service::{Context, Core, lock},
    },
    state::{
        check::{self, Runner},
        config::{Scope, sections::workspace::Isolate},
        session,
    },
};

/// The sessions that are being launched, and so have no row yet, each with where it will work.
pub(super) type Launching = std::sync::Mutex<HashMap<SessionId, PathBuf>>;

/// What a launch asks for.
pub(crate) enum Wish {
    /// `--isolate`.
    Worktree,
    /// What `ISOLATE` says.
    BySetting,
    Checkout,
    /// The worktree of a session that is being resumed.
    SameAs(Box<Workspace>),
}

/// The workspace of a session that is being launched.
pub(crate) struct Planned {
    core: Core,
    pub workspace: Workspace,
    /// The worktree has yet to be made.
    is_new: bool,
    /// It takes the place of a resumed session's, which has been removed.
    is_remade: bool,
}

/// `None` outside git. Nothing is written to the repository yet.
pub(crate) async fn plan(cx: &Context, scope: &Scope, id: &SessionId, wish: Wish) -> Result<Option<Planned>> {
    let core = &cx.core;
    let in_checkout = Workspace::in_checkout(id, &scope.dir, &cx.caller.process.env)?
        .filter(|found| found.checkout.to_str().is_some());
    let Some(mut workspace) = in_checkout else {
        let problem = format!("{} is not in a git repository, and --isolate needs one", scope.dir.display());
        let refusal = Error::new(Code::Usage, problem).next("run `git init` there, and commit the files");
        return if matches!(wish, Wish::Worktree) { Err(refusal) } else { Ok(None) };
    };
    // Of two launches at once, the second has to see the first.
    let _one_at_a_time = core.in_memory.workspace.planning.lock().await;
    let mut is_new = match (&wish, scope.config.isolate) {
        (Wish::SameAs(earlier), _) => !earlier.has_worktree(),
        (Wish::Worktree, _) | (Wish::BySetting, Isolate::On) => true,
        (Wish::BySetting, Isolate::Auto) => !sessions_in(core, &workspace.workdir).await?.is_empty(),
        (Wish::BySetting, Isolate::Off) | (Wish::Checkout, _) => false,
    };
    if is_new {
        let repo = Repo::open(&cx.caller.process.env, &workspace.checkout)?;
        workspace.base_commit = repo.resolve("HEAD^{commit}").await;
        if workspace.base_commit.is_none() && !matches!(wish, Wish::BySetting) {
            // Git may have refused the repository, as it does another user's.
            repo.text(["rev-parse", "--git-dir"]).await?;
            let problem =
                format!("{} has no commit yet, so there is nothing to make a worktree of", repo.root.display());
            return Err(Error::new(Code::Usage, problem).next("commit the files"));
        }
        is_new = workspace.base_commit.is_some();
    }
    let is_remade = is_new && matches!(wish, Wish::SameAs(_));
    if is_remade {
        cx.warn("the session's worktree is gone, and the new one has only what is committed in your checkout");
    }
    match wish {
        Wish::SameAs(earlier) if !is_new => workspace = Workspace { id: id.clone(), ..*earlier },
        // A harness finds a conversation by its folder, so the new worktree goes where the old one was.
        Wish::SameAs(earlier) => give_worktree(core, &mut workspace, earlier.workdir),
        _ if is_new => {
            let dir = core.paths.state().canonicalize()?.join("worktrees").join(folder_name(&workspace));
            give_worktree(core, &mut workspace, dir);
        }
        _ => {}
    }
    if workspace.worktree.is_some()
        && let Some(other) = sessions_in(core, &workspace.workdir).await?.first()
    {
        return Err(Error::new(Code::Conflict, format!("session {other} is working in that session's worktree"))
            .next(format!("`tommy attach {other}` joins it, and `tommy stop {other}` ends it")));
    }
    workspace.save(&core.paths)?;
    lock(&core.in_memory.workspace.launching).insert(id.clone(), workspace.workdir.clone());
    Ok(Some(Planned { core: core.clone(), workspace, is_new, is_remade }))
}

fn give_worktree(core: &Core, workspace: &mut Workspace, dir: PathBuf) {
    let launching = lock(&core.in_memory.workspace.launching).clone();
    let others = Workspace::all(&core.paths).into_iter();
    let in_use = others.filter(|other| other.has_worktree() || launching.contains_key(&other.id));
    let taken: Vec<u16> = in_use.filter_map(|other| other.worktree?.first_port).collect();
    workspace.git_dir = workspace.common_dir.join("worktrees").join(dir.file_name().unwrap_or_default());
    workspace.workdir = dir;
    workspace.worktree = Some(SessionWorktree {
        branch: Some(format!("tommy/{}", workspace.id)),
        is_tommys: true,
        copied: Vec::new(),
        first_port: ports::choose(&taken),
    });
}

/// Such as `shop-3fa1c2d9`. It has only characters that git keeps when it names the worktree's git directory.
fn folder_name(workspace: &Workspace) -> String {
    let checkout = workspace.checkout.file_name().unwrap_or_default().to_string_lossy();
    let words = checkout.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.take(4).chain([workspace.id.as_str()]).collect::<Vec<_>>().join("-")
}

/// The sessions that are working in `workdir`, or are about to.
pub(super) async fn sessions_in(core: &Core, workdir: &Path) -> Result<Vec<SessionId>> {
    let launching = lock(&core.in_memory.workspace.launching).clone();
    let mut ids: Vec<SessionId> = launching.into_iter().filter(|(_, dir)| dir == workdir).map(|(id, _)| id).collect();
    for live in session::unfinished(core).await? {
        if Workspace::load(&core.paths, &live.id)?.is_some_and(|other| other.workdir == workdir) {
            ids.push(live.id);
        }
    }
    Ok(ids)
}

impl Planned {
    /// The folder that stands for `dir`, which is in the user's checkout.
    pub(crate) fn counterpart(&self, dir: &Path) -> PathBuf {
        match dir.strip_prefix(&self.workspace.checkout) {
            Ok(inside) if self.workspace.worktree.is_some() => check::below(&self.workspace.workdir, inside),
            _ => dir.to_owned(),
        }
    }

    /// Makes the worktree, if there is one to make, ready to work in.
    pub(crate) async fn prepare(&mut self, cx: &Context, scope: &Scope) -> Result<()> {
        if self.is_new {
            let dir = self.counterpart(&scope.dir);
            create(cx, scope, &mut self.workspace).await?;
            // The user may be in a folder of which git tracks nothing.
            fs::create_dir_all(&dir).doing("create", &dir)?;
        }
        Ok(())
    }

    /// Call it if the launch has failed. No agent has worked there, so nothing is lost.
    pub(crate) async fn abandon(&self, cx: &Context) -> Result<()> {
        let _no_snapshot = turns::lock_workdir(&self.core, &self.workspace.workdir).await;
        if self.is_new {
            let repo = Repo::open(&cx.caller.process.env, &self.workspace.checkout)?;
            remove_worktree(&self.core, &repo, &self.workspace).await?;
        }
        remove_folder(&self.core.paths.session(&self.workspace.id))
    }

    /// What the agent should know of its worktree.
    pub(crate) fn briefing(&self) -> Option<String> {
        let Workspace { workdir, checkout, worktree, .. } = &self.workspace;
        let first_port = worktree.as_ref()?.first_port;
        let ports = first_port.map(|first| {
            format!(" Run any server on ports {first} to {}; $TOMMY_PORT holds the first.", ports::last(first))
        });
        let remade =
            if self.is_remade { " It has been made anew: earlier work is there only if it landed." } else { "" };
        Some(format!(
            "## Your worktree\n\nYou work in {}, a git worktree of your own. Stay on its branch, and leave the user's \
             checkout at {} alone. The user reviews your work there and lands it, committed or not.{}{remade}",
            workdir.display(),
            checkout.display(),
            ports.unwrap_or_default()
        ))
    }
}

impl Drop for Planned {
    fn drop(&mut self) {
        lock(&self.core.in_memory.workspace.launching).remove(&self.workspace.id);
    }
}

async fn create(cx: &Context, scope: &Scope, workspace: &mut Workspace) -> Result<()> {
    let mut repo = Repo::open(&cx.caller.process.env, &workspace.checkout)?;
    repo.check_version().await?;
    repo.write_files_as(&cx.caller.process);
    let worktree = workspace.as_worktree();
    let runner = Runner::daemon(&scope.with_variables(workspace.variables()), cx.cancelled.clone());
    let (Some(own), Some(base_commit)) = (&mut workspace.worktree, &workspace.base_commit) else { return Ok(()) };
    let branch = own.branch.as_deref().unwrap_or_default();
    worktree.create(&repo, base_commit).await?;
    repo.move_branch(branch, "", base_commit).await?;
    // A capture reads the reflog to learn which branches the agent has been on.
    let switch =
        ["symbolic-ref", "-m", &format!("checkout: moving to {branch}"), "HEAD", &format!("refs/heads/{branch}")];
    git::output(&mut worktree.git(&repo, switch)).await?;

    let mut setup = WorktreeSetup::of(scope);
    // The session's hooks and tools look for the project's guards in the worktree, and the file may be uncommitted.
    let yaml = scope.config.yaml_path.as_ref().and_then(|path| path.strip_prefix(&repo.root).ok());
    setup.copy.extend(yaml.filter(|path| !worktree.dir.join(path).exists()).map(|path| path.display().to_string()));
    if setup.setup.is_some() {
        cx.progress("running tommy.setup in the new worktree", 0, None);
    }
    if let Some(failed) = setup.apply(&repo, &runner, &worktree).await? {
        let last_lines: Vec<&str> = failed.output.trim_end().lines().rev().take(5).collect();
        let said = one_line(&last_lines.into_iter().rev().collect::<Vec<_>>().join(" "), 600);
        let how = if failed.timed_out { "timed out".to_owned() } else { format!("exited with {}", failed.exit_code) };
        return Err(Error::new(Code::Config, format!("tommy.setup {how} in the new worktree: {said}"))
            .next("mend the command in tommy.yaml, or name the files that it lacks in tommy.copy"));
    }
    own.copied = setup.sources(&repo).await?;
    capture::record_agent_start(&repo, &worktree).await?;
    if !repo.text(["status", "--porcelain", "--untracked-files=no"]).await?.is_empty() {
        cx.warn("the worktree starts from the last commit, without your uncommitted changes");
    }
    workspace.save(&cx.core.paths)
}

/// Removes the worktree, whatever is in it, and the branch if Tommy made that. The snapshots stay.
pub(super) async fn remove_worktree(core: &Core, repo: &Repo, workspace: &Workspace) -> Result<()> {
    let Some(own) = &workspace.worktree else { return Ok(()) };
    // Were the daemon killed halfway through, the missing files would be taken for the agent's deletions.
    let mut leaving = workspace.as_worktree();
    leaving.dir.set_file_name(format!(".removing-{}", leaving.dir.file_name().unwrap_or_default().display()));
    if workspace.workdir.exists() {
        remove_folder(&leaving.dir)?;
        fs::rename(&workspace.workdir, &leaving.dir).doing("remove", &workspace.workdir)?;
    }
    leaving.remove().await?;
    if let Some(branch) = own.branch.as_ref().filter(|_| own.is_tommys)
        && !repo.is_checked_out(branch).await?
    {
        repo.delete_ref(&format!("refs/heads/{branch}")).await?;
    }
    core.announce_change();
    Ok(())
}
