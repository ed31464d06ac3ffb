//! The files that a session changed, by the snapshots of its start and end.

use tommy_proto::{Env, Result, SessionId};

use super::tree::{self, Record};
use crate::base::service::Core;

/// From the repository's top. `None` if a snapshot is missing, as outside git.
pub(crate) async fn changed_files(core: &Core, env: &Env, id: &SessionId) -> Result<Option<Vec<String>>> {
    let Some(record) = tree::of_session(core, id).await? else { return Ok(None) };
    let Record { start: Ok(start), end: Some(Ok(end)), .. } = &record else { return Ok(None) };
    let changed = record.repository(core, env)?.changed(&start.tree, &end.tree).await?;
    let mut files: Vec<String> = changed.into_iter().map(|file| file.path).collect();
    // A file that is too large for a snapshot is known by its size and time.
    let only_at_start = start.left_out.iter().filter(|file| !end.left_out.contains(file));
    let only_at_end = end.left_out.iter().filter(|file| !start.left_out.contains(file));
    files.extend(only_at_start.chain(only_at_end).map(|file| file.path.clone()));
    files.sort();
    files.dedup();
    Ok(Some(files))
}
