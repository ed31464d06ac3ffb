//! Shows the `check` module what a piece of work changed, so that it can name the edits to tests and checks.

use std::{io::Read, path::Path};

use tommy_proto::{Env, Error, Paths, Result, SessionId, text::one_line};

use super::tree::{self, Capture, Changed, Repository};
use crate::{
    base::{redact::Redactor, service::Core},
    state::check::{
        Check,
        edits::{Change, CheckScripts},
        unread_work,
    },
};

/// No test that a person wrote is longer.
const LONGEST_TEXT: u64 = 2 << 20;

pub(crate) struct Review {
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
}

/// Of the work between two commits of the repository whose checkout is `root`.
pub(crate) async fn of_commits(
    paths: &Paths,
    env: &Env,
    root: &Path,
    checks: &[Check],
    range: [&str; 2],
) -> Result<Review> {
    review(Repository::containing(paths, env, root)?, root, checks, range).await
}

/// The notes on the checkout as it is now, against the commit `base`.
pub(crate) async fn of_checkout(
    paths: &Paths,
    env: &Env,
    root: &Path,
    checks: &[Check],
    base: &str,
) -> Result<Vec<String>> {
    let repository = Repository::containing(paths, env, root)?;
    let now = Capture::begin(&repository, root)?.finish(None).await?;
    in_checkout(repository, root, checks, [base, &now.tree]).await
}

/// The notes on an ended run. There are none outside git, where it has no snapshots.
pub(crate) async fn of_run(core: &Core, env: &Env, id: &SessionId, check: Check) -> Result<Vec<String>> {
    let Some(record) = tree::of_session(core, id).await? else { return Ok(Vec::new()) };
    let start = record.start.clone()?;
    let Some(end) = record.end.clone().transpose()? else { return Ok(Vec::new()) };
    in_checkout(record.repository(core, env)?, record.root.as_path(), &[check], [&start.tree, &end.tree]).await
}

/// The notes without secrets, or one that says why they cannot be had.
pub(crate) fn to_show(notes: Result<Vec<String>>, redactor: &Redactor) -> Vec<String> {
    let unknown = |error: Error| {
        vec![format!("whether the work changes its own tests or checks is unknown: {}", one_line(&error.message, 200))]
    };
    notes.unwrap_or_else(unknown).iter().map(|note| redactor.redact(note).into_owned()).collect()
}

async fn in_checkout(repository: Repository, root: &Path, checks: &[Check], range: [&str; 2]) -> Result<Vec<String>> {
    let env = repository.env.clone();
    let Review { changes, mut notes } = review(repository, root, checks, range).await?;
    notes.extend(unread_work::outdated_builds(&env, root, changes).await?);
    Ok(notes)
}

pub(super) async fn review(
    repository: Repository,
    root: &Path,
    checks: &[Check],
    [from, to]: [&str; 2],
) -> Result<Review> {
    let changed = repository.changed(from, to).await?;
    let root = root.to_owned();
    let checks = checks.to_vec();
    let read = move || -> Result<Review> {
        let watch = CheckScripts::of(&checks, &root);
        let wants_text = |file: &Changed| file.old.is_some() && CheckScripts::wants_text(&file.old_path);
        let mut contents = if changed.iter().any(wants_text) { Some(repository.contents()?) } else { None };
        let mut changes = Vec::new();
        for file in changed {
            let wants_text = wants_text(&file);
            let Changed { path, old_path, old, new, .. } = file;
            let mut text = |id: String| -> Result<String> {
                let mut bytes = Vec::new();
                if wants_text && let Some(contents) = &mut contents {
                    contents.get(Some(&id))?.take(LONGEST_TEXT).read_to_end(&mut bytes)?;
                }
                Ok(String::from_utf8_lossy(&bytes).into_owned())
            };
            let old = old.map(&mut text).transpose()?;
            let new = new.map(&mut text).transpose()?;
            changes.push(Change { is_script: watch.runs(&old_path), path, old_path, old, new });
        }
        Ok(Review { notes: watch.notes(&changes), changes })
    };
    tokio::task::spawn_blocking(read).await?
}
