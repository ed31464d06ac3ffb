//! Changes the files of an undo. If the daemon is killed on the way, the next one leaves them all before or all after.
//!
//! The new files are written to a folder inside the checkout first. A plan is then saved, and from there on only
//! renames and removals are left, which can be repeated.

use std::{
    fs::{self, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};
use tommy_proto::{Code, Error, IoContext, OsText, Paths, Result, SessionId};

use crate::{
    base::{disk, git, service::Core},
    run::workspace::{
        History, Turn, checks,
        record::{read_json, write_json},
        snapshot::{Change, Snapshot},
        turns::Tracker,
        worktree::{remove_folder, walk},
    },
    state::session,
};

#[derive(Serialize, Deserialize)]
struct Plan {
    id: SessionId,
    undo: Turn,
    after: Snapshot,
    /// Empty until all the new files are ready.
    steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    path: OsText,
    is_removal: bool,
    /// What was there when the plan was made. Anything else is a later edit, and stays.
    found: Option<Fingerprint>,
}

/// A file's inode, size and time.
type Fingerprint = (u64, u64, i64, i64);

pub(super) async fn apply(tracker: &mut Tracker<'_>, changes: &[Change], undo: Turn, after: Snapshot) -> Result<()> {
    let paths = &tracker.cx.core.paths;
    let mut plan = Plan { id: tracker.workspace.id.clone(), undo, after, steps: Vec::new() };
    plan.save(paths)?;
    let prepared = prepare(tracker, &plan, changes).await.and_then(|steps| {
        plan.steps = steps;
        plan.save(paths)
    });
    if prepared.is_err() {
        plan.steps.clear();
    }
    let finished = plan.carry_out(paths);
    tracker.history = History::load(paths, &plan.id)?;
    prepared.and(finished)
}

/// Finishes the undos that the last daemon had begun. The files are in place before any call is accepted.
pub(crate) fn finish_begun(core: Core) -> impl Future<Output = Result<()>> {
    let mut ids = Vec::new();
    for file in disk::entries(&plans(&core.paths)) {
        let Ok(Some(plan)) = read_json::<Plan>(&file) else { continue };
        let paths = core.paths.clone();
        ids.push(plan.id.clone());
        if let Err(error) = disk::read(&plan.undo.workdir.clone(), move || plan.carry_out(&paths)) {
            tracing::error!("cannot finish an undo: {error}");
        }
    }
    async move {
        let cx = checks::daemons_own_context(&core);
        for id in ids {
            let session = session::find(&core, id.as_str()).await?;
            // A live session's supervisor does this, in the environment that its check needs.
            if session.state.is_final()
                && let Some(mut tracker) = Tracker::open(&cx, &id).await?
            {
                tracker.save_and_report(&session).await?;
            }
        }
        Ok(())
    }
}

async fn prepare(tracker: &mut Tracker<'_>, plan: &Plan, changes: &[Change]) -> Result<Vec<Step>> {
    let root = &plan.undo.workdir;
    let drafts = plan.drafts();
    fs::create_dir_all(&drafts)
        .and_then(|()| fs::write(plan.folder().join(".gitignore"), "*"))
        .doing("write to", root)?;
    tracker.store.repo.write_files_as(&tracker.cx.caller.process);
    let written: Vec<Change> = changes.iter().filter(|change| change.new.exists()).cloned().collect();
    tracker.store.check_out(&written, &drafts).await?;
    let mut steps = Vec::new();
    for Change { path, old, new } in changes {
        let file = root.join(path);
        let found = file.symlink_metadata().ok().filter(|_| old.exists());
        if found.as_ref().is_some_and(|found| changed_at(found) > plan.after.taken_at) {
            let problem = format!("{} changed while the undo was being prepared", path.display());
            return Err(Error::new(Code::Conflict, problem).next("nothing was changed; try again"));
        }
        let folder = file.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(root);
        access(folder, AccessFlags::W_OK).map_err(io::Error::from).doing("write to", folder)?;
        if let Some(found) = found.as_ref().filter(|found| found.is_file() && new.mode.starts_with("100")) {
            let draft = drafts.join(path);
            keep_line_ends(tracker, &file, &old.id, &draft).await?;
            keep_permissions(found, &draft).doing("write", &draft)?;
        }
        steps.push(Step {
            path: path.clone().into(),
            is_removal: !new.exists(),
            found: found.as_ref().map(fingerprint),
        });
    }
    // A file may have to make way for a folder, or a folder for a file.
    steps.sort_by_key(|step| !step.is_removal);
    Ok(steps)
}

/// Git may store a file that has CRLF with LF, and then check it out with LF too.
async fn keep_line_ends(tracker: &Tracker<'_>, file: &Path, stored_as: &str, draft: &Path) -> Result<()> {
    let present = fs::read(file).doing("read", file)?;
    let mut line_ends = memchr::memchr_iter(b'\n', &present).peekable();
    if line_ends.peek().is_none() || !line_ends.all(|at| present[..at].ends_with(b"\r")) {
        return Ok(());
    }
    let stored = git::output(&mut tracker.store.git(["cat-file", "blob", stored_as])).await?;
    let content = fs::read(draft).doing("read", draft)?;
    if !stored.contains(&b'\r') && !content.contains(&b'\r') && !content.contains(&0) {
        let lines: Vec<&[u8]> = content.split(|&byte| byte == b'\n').collect();
        fs::write(draft, lines.join(&b"\r\n"[..])).doing("write", draft)?;
    }
    Ok(())
}

/// Of a file's permissions, git records only whether it is executable.
fn keep_permissions(found: &Metadata, draft: &Path) -> io::Result<()> {
    let is_executable = draft.metadata()?.mode() & 0o100 != 0;
    let mode = match (is_executable, found.mode() & 0o100 != 0) {
        (true, false) => found.mode() | (found.mode() & 0o444) >> 2,
        (false, true) => found.mode() & !0o111,
        _ => found.mode(),
    };
    fs::set_permissions(draft, Permissions::from_mode(mode))
}

impl Plan {
    fn save(&self, paths: &Paths) -> Result<()> {
        write_json(&plans(paths).join(self.id.as_str()), self)
    }

    fn folder(&self) -> PathBuf {
        self.undo.workdir.join(format!(".tommy-undo-{}", self.id))
    }

    fn drafts(&self) -> PathBuf {
        self.folder().join("files")
    }

    /// A step that fails does not stop the others, since the undo can itself be undone.
    fn carry_out(&self, paths: &Paths) -> Result<()> {
        let results: Vec<Result<()>> = self.steps.iter().map(|step| self.take(step)).collect();
        let mut history = History::load(paths, &self.id)?;
        if !self.steps.is_empty() && history.count < self.undo.number {
            history.add(self.undo.clone());
            history.last = Some(self.after.clone());
            history.save(paths, &self.id)?;
        }
        remove_folder(&self.folder())?;
        let file = plans(paths).join(self.id.as_str());
        fs::remove_file(&file).doing("delete", &file)?;
        results.into_iter().collect()
    }

    fn take(&self, step: &Step) -> Result<()> {
        let root = &self.undo.workdir;
        let path = step.path.as_path();
        let file = root.join(path);
        let draft = self.drafts().join(path);
        let is_as_found =
            file.symlink_metadata().ok().filter(|it| !it.is_dir()).as_ref().map(fingerprint) == step.found;
        if step.is_removal {
            if is_as_found && step.found.is_some() {
                fs::remove_file(&file).doing("delete", &file)?;
            }
            let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            let _ = folders.into_iter().try_for_each(|folder| fs::remove_dir(root.join(folder)));
        } else if is_as_found && draft.symlink_metadata().is_ok() {
            self.create_folders(path.parent().unwrap_or(path)).doing("create the folder of", &file)?;
            if step.found.is_none() && file.is_dir() {
                remove_empty_folders(&file);
            }
            fs::rename(&draft, &file).doing("write", &file)?;
        }
        Ok(())
    }

    /// They get the permissions of their drafts, which git made with the user's umask.
    fn create_folders(&self, folder: &Path) -> io::Result<()> {
        let real = self.undo.workdir.join(folder);
        if let Some(parent) = folder.parent().filter(|_| !real.is_dir()) {
            self.create_folders(parent)?;
            fs::create_dir(&real)?;
            fs::set_permissions(&real, self.drafts().join(folder).metadata()?.permissions())?;
        }
        Ok(())
    }
}

/// A folder that has a file in it stays.
fn remove_empty_folders(top: &Path) {
    let entries: Vec<_> = walk(top).build().flatten().collect();
    for entry in entries.iter().rev() {
        let _ = fs::remove_dir(entry.path());
    }
}

fn plans(paths: &Paths) -> PathBuf {
    paths.state().join("undos")
}

fn fingerprint(file: &Metadata) -> Fingerprint {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// In milliseconds, when the file was last written or moved.
pub(super) fn changed_at(file: &Metadata) -> i64 {
    file.ctime() * 1000 + file.ctime_nsec() / 1_000_000
}
