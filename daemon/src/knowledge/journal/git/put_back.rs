//! Notices work that is gone with no commit to say so: restored, reset, stashed, or changed back by hand.

use std::{fs, io, path::Path};

use sha2::{Digest, Sha256};
use tommy_proto::{Env, Result, ops::session::Session};

use crate::{
    base::service::Core,
    knowledge::{
        corpus,
        journal::{
            observed::{self, FileChange, Observed},
            records,
        },
    },
    state::{config::Scope, session},
};

/// As many as a briefing chooses from.
const WATCHED_SESSIONS: i64 = 30;
/// Limit (journal): Changed files of a session that are watched for being put back. Later ones are not watched.
const WATCHED_FILES: usize = 40;

/// Notes what the files that a session changed held before it. Call it once the snapshot of its end is taken.
pub(crate) async fn note_changes(core: &Core, env: &Env, session: &Session) -> Result<()> {
    if session::is_off_record(core, &session.id).await? || session.read_only {
        return Ok(());
    }
    let Some((repository, root, mut changed)) = corpus::changes(core, env, &session.id).await? else { return Ok(()) };
    // Others may have changed the checkout meanwhile, so what the agent is known to have edited counts first.
    let edited = records::edited_files(core.store.reader(), session.id.as_str()).await?;
    let is_edited = |path: &str| edited.iter().any(|file| session.workspace.join(file) == root.join(path));
    if changed.iter().any(|file| is_edited(&file.path)) {
        changed.retain(|file| is_edited(&file.path));
    }
    changed.retain(|file| !file.is_submodule);
    changed.truncate(WATCHED_FILES);
    if changed.is_empty() {
        return Ok(());
    }
    let read = move || {
        let mut contents = repository.contents()?;
        let describe = |file: corpus::Changed| {
            // To git's log, a moved file is a new one.
            let old = file.old.filter(|_| file.old_path == file.path);
            let before =
                old.as_deref().map(|id| Ok::<_, tommy_proto::Error>(measure(contents.get(Some(id))?)?)).transpose()?;
            Ok(FileChange { path: file.path, old, new: file.new, before })
        };
        changed.into_iter().map(describe).collect::<Result<Vec<_>>>()
    };
    let changes = tokio::task::spawn_blocking(read).await??;
    let note = |observed: &mut Observed| {
        observed.changes = changes;
        observed.root = Some(root.into());
    };
    records::change_observed(core, &session.project_id, session.id.as_str(), note).await?;
    super::look_again(core, &session.project_id);
    Ok(())
}

pub(super) async fn check(scope: &Scope) -> Result<()> {
    for (session, observed) in records::latest_observed(&scope.core, &scope.project.id, WATCHED_SESSIONS).await? {
        // Another checkout may be on a disk that no longer answers.
        let is_here = observed.root.as_ref().is_some_and(|root| root.as_path() == scope.project.root);
        if !is_here {
            continue;
        }
        let is_put_back = observed.changes.iter().all(|change| is_as_before(&scope.project.root, change));
        if is_put_back != observed.is_put_back {
            observed::change(&scope.core, &scope.project.id, &session, |observed| observed.is_put_back = is_put_back)
                .await?;
        }
    }
    Ok(())
}

fn is_as_before(root: &Path, change: &FileChange) -> bool {
    let path = root.join(&change.path);
    match (&change.before, path.symlink_metadata()) {
        (None, found) => found.is_err(),
        // A change of mode alone leaves the content as it was.
        (Some(before), Ok(file)) if file.is_file() && file.len() == before.0 && change.old != change.new => {
            fs::File::open(&path).and_then(measure).is_ok_and(|now| now == *before)
        }
        (Some(_), _) => false,
    }
}

/// The size and digest of a content.
fn measure(mut content: impl io::Read) -> io::Result<(u64, String)> {
    let mut digest = Sha256::new();
    let mut buffer = [0; 1 << 14];
    let mut size = 0;
    loop {
        let read = content.read(&mut buffer)?;
        if read == 0 {
            return Ok((size, hex::encode(&digest.finalize()[..8])));
        }
        digest.update(&buffer[..read]);
        size += read as u64;
    }
}
