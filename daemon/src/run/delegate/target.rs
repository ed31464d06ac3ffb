//! The one file that a delegated call may write: where it really is, who allows that, and the write itself.

use std::{
    fs::{self, Permissions},
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tommy_proto::{
    IoContext, Result,
    ops::delegate::{Grant, WriteMode},
};

use super::refusal::Refusal;
use crate::{
    decide::routing,
    state::config::{self, Scope},
};

/// Limit (delegation): Bytes in a file for `rewrite`. It is `TargetTooLarge`.
const LARGEST_REWRITE: u64 = 32 << 10;
/// Limit (delegation): Bytes in a file for `blocks` or `patch`. It is `TargetTooLarge`.
const LARGEST_EDIT: u64 = 128 << 10;

/// A file as it was when the model was shown it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Target {
    /// The real path, with no symlinks in it.
    pub path: PathBuf,
    pub mode: WriteMode,
    digest: String,
    /// The caller's umask, since the daemon's own would make new files private.
    umask: u32,
}

/// The real path of the file that the caller names.
pub(super) fn locate(scope: &Scope, name: &str) -> Result<PathBuf> {
    let given = config::expand_home(name, scope.core.paths.user_home());
    if given.components().any(|part| part == Component::ParentDir) {
        return Err(Refusal::InvalidTargetPath
            .because(format!("{name} has a `..` in it"))
            .next("name the file directly"));
    }
    if name.ends_with('/') || name.contains(char::is_control) {
        return Err(Refusal::InvalidTargetPath.because(format!("{name:?} is not a file's name")));
    }
    without_links(&scope.dir.join(given))
}

/// Why the path may be written without asking, if it may.
pub(super) async fn grant(scope: &Scope, path: &Path) -> Result<Option<Grant>> {
    let paths = &scope.core.paths;
    let root = &scope.project.root;
    let is_under = |folder: &Path| without_links(folder).is_ok_and(|folder| path.starts_with(folder));
    // A write to git's or Tommy's own files could run code, or widen the next call's grant.
    if path.components().any(|part| part.as_os_str().eq_ignore_ascii_case(".git"))
        || [paths.home(), &paths.memnos_home()].into_iter().any(|own| is_under(own) && !root.starts_with(paths.state()))
    {
        return Ok(None);
    }
    // A desktop app starts its servers in `/` or the home folder, and neither is a workspace.
    let is_workspace = !without_links(paths.user_home())?.starts_with(root);
    let is_extra = |extra: &String| is_under(&config::expand_home(extra, paths.user_home()));
    Ok(if is_workspace && path.starts_with(root) {
        Some(Grant::Workspace)
    } else if scope.config.spend.extra_paths.iter().any(is_extra) {
        Some(Grant::ExtraPath)
    } else if routing::tuning(&scope.core, &scope.project.id).await?.allow_out_of_workspace_writes {
        Some(Grant::TuneDbKey)
    } else {
        None
    })
}

impl Target {
    /// Also gives the file's present text, which is empty for a new file.
    pub(super) fn open(path: PathBuf, mode: WriteMode, umask: Option<u32>) -> Result<(Self, String)> {
        let text = read(&path, mode)?;
        Ok((Self { path, mode, digest: digest(&text), umask: umask.unwrap_or(0o022) }, text))
    }

    /// The file's text, provided that neither it nor the way to it has changed.
    pub(super) fn reopen(&self) -> Result<String> {
        let is_in_place = without_links(&self.path).is_ok_and(|now| now == self.path);
        read(&self.path, self.mode).ok().filter(|text| is_in_place && digest(text) == self.digest).ok_or_else(|| {
            let problem =
                format!("{} has changed since the model was asked, so it was left alone", self.path.display());
            Refusal::TargetChanged.because(problem).next("run the subtask again")
        })
    }

    /// Readers see the old text or the new, never a part.
    pub(super) fn write(&self, text: &str) -> Result<()> {
        let path = &self.path;
        let folder = self.path.parent().unwrap_or(Path::new("/"));
        let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir_all(folder).doing("create", folder)?;
            fs::set_permissions(folder, Permissions::from_mode(0o777 & !self.umask)).doing("create", folder)?;
        }
        let mut file = tempfile::Builder::new().prefix(".tommy").tempfile_in(folder).doing("write in", folder)?;
        let permissions = path.metadata().map_or(Permissions::from_mode(0o666 & !self.umask), |old| old.permissions());
        file.as_file().set_permissions(permissions).doing("write", path)?;
        file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all()).doing("write", path)?;
        let placed = if self.mode == WriteMode::Write { file.persist_noclobber(path) } else { file.persist(path) };
        placed.map(drop).doing("write", path)
    }
}

fn read(path: &Path, mode: WriteMode) -> Result<String> {
    let shown = path.display();
    let found = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound && mode == WriteMode::Write => return Ok(String::new()),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(Refusal::InvalidTargetPath.because(format!("{shown} does not exist")).next("use mode write"));
        }
        Err(error) => return Err(Refusal::InvalidTargetPath.because(format!("{shown}: {error}"))),
        Ok(found) => found,
    };
    let limit = if mode == WriteMode::Rewrite { LARGEST_REWRITE } else { LARGEST_EDIT };
    if !found.is_file() {
        Err(Refusal::InvalidTargetPath.because(format!("{shown} is not a regular file")))
    } else if mode == WriteMode::Write {
        Err(Refusal::ExistingFileWriteMode
            .because(format!("{shown} exists, and mode write only creates"))
            .next("use mode rewrite, blocks or patch"))
    } else if found.permissions().readonly() {
        Err(Refusal::InvalidTargetPath.because(format!("{shown} is read-only")))
    } else if found.len() > limit {
        let next = if found.len() <= LARGEST_EDIT { "use mode blocks or patch" } else { "edit it in the host" };
        Err(Refusal::TargetTooLarge.because(format!("{shown} is over this mode's {} KiB", limit >> 10)).next(next))
    } else {
        let text = String::from_utf8(fs::read(path).doing("read", path)?).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(|| Refusal::InvalidTargetPath.because(format!("{shown} is not UTF-8 text")))
    }
}

/// Resolves the symlinks in a path whose last parts may not exist yet. A link that leads nowhere is an error.
fn without_links(path: &Path) -> Result<PathBuf> {
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(Path::new("/"));
    let mut real = existing.canonicalize().map_err(|error| {
        Refusal::InvalidTargetPath.because(format!("{} cannot be followed: {error}", existing.display()))
    })?;
    real.extend(path.strip_prefix(existing)?);
    Ok(real)
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
