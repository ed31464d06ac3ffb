//! Works on a private copy of a checkout's index, which is how a snapshot leaves the real one alone.

use std::{
    fs::File,
    io::{self, Seek, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use tokio::process::Command;
use tommy_proto::Result;

use super::git;

pub(crate) fn copy(mut index: &File, to: &Path) -> io::Result<()> {
    let mut copy = File::create(to)?;
    index.rewind()?;
    io::copy(&mut index, &mut copy)?;
    // Git rereads files that are as new as the index, since their times prove nothing.
    copy.set_modified(index.metadata()?.modified()?)
}

/// Makes the index have these paths as they are below `root`, or lack them. `git` gives a command that uses that index.
pub(crate) async fn update(git: impl Fn() -> Command, root: &Path, paths: &[PathBuf], scratch: &Path) -> Result<()> {
    let (displaced, plain): (Vec<_>, Vec<_>) = paths.iter().partition(|path| is_displaced(root, path));
    for (removal, paths) in [("--force-remove", displaced), ("--remove", plain)] {
        if paths.is_empty() {
            continue;
        }
        let entries: Vec<&[u8]> = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).collect();
        let mut list = tempfile::tempfile_in(scratch)?;
        list.write_all(&entries.concat())?;
        list.rewind()?;
        git::output(git().args(["update-index", "--add", removal, "--replace", "-z", "--stdin"]).stdin(list)).await?;
    }
    Ok(())
}

/// A folder has taken the file's place, or a link has taken its folder's. Git refuses to look at either.
fn is_displaced(root: &Path, path: &Path) -> bool {
    let kind = |path: &Path| root.join(path).symlink_metadata().ok().map(|found| found.file_type());
    kind(path).is_some_and(|kind| kind.is_dir()) && kind(&path.join(".git")).is_none()
        || path.ancestors().skip(1).any(|folder| kind(folder).is_some_and(|kind| kind.is_symlink()))
}
