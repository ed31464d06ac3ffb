//! The repository's files, and their text.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use nix::fcntl::OFlag;
use tommy_proto::{Env, Result, text};

use super::file_kind;
use crate::{base::git, state::project::Project};

/// A folder that is no repository may be a whole home.
/// Limit (plans): Files and folders that the planner sees outside git. The rest do not guide the plan.
const MAX_WALKED: usize = 100_000;
/// Beyond this a file is generated, or data.
/// Limit (plans): Bytes that the planner searches in each file. The rest do not guide the plan.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;

pub(super) struct Listing {
    pub root: PathBuf,
    /// Sorted, and without what git ignores.
    pub files: Vec<String>,
}

impl Listing {
    pub(super) async fn of(env: &Env, project: &Project) -> Result<Self> {
        let root = project.root.clone();
        if !project.is_repository {
            return Ok(tokio::task::spawn_blocking(move || Self::new(root.clone(), walk(&root))).await?);
        }
        let args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let listed = git::output(&mut git::unattended(env, &root, &[], args)).await?;
        let files = git::fields(&listed).filter_map(|path| str::from_utf8(path).ok()).map(str::to_owned);
        Ok(Self::new(root, files.collect()))
    }

    fn new(root: PathBuf, mut files: Vec<String>) -> Self {
        files.retain(|path| !path.is_empty() && !path.ends_with('/'));
        files.sort();
        files.dedup();
        Self { root, files }
    }

    pub(super) fn position(&self, path: &str) -> Option<usize> {
        self.files.binary_search_by(|file| file.as_str().cmp(path)).ok()
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.position(path).is_some()
    }

    pub(super) fn under(&self, folder: &str) -> &[String] {
        let prefix = format!("{}/", folder.trim_end_matches('/'));
        let rest = &self.files[self.files.partition_point(|file| *file < prefix)..];
        &rest[..rest.partition_point(|file| file.starts_with(&prefix))]
    }

    /// The project's own code, without tests.
    pub(super) fn sources(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter(|path| file_kind::is_source(path))
    }

    /// The start of a file. It is empty if the file is binary, a link or unreadable.
    pub(super) fn text(&self, path: &str) -> String {
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let opened = File::options().read(true).custom_flags(flags.bits()).open(self.root.join(path));
        let mut bytes = Vec::with_capacity(1 << 15);
        if opened.and_then(|file| file.take(MAX_SEARCHED_BYTES).read_to_end(&mut bytes)).is_err() {
            return String::new();
        }
        let text = text::decode(&bytes);
        if text.contains('\0') { String::new() } else { text.into_owned() }
    }
}

fn walk(root: &Path) -> Vec<String> {
    let entries =
        ignore::WalkBuilder::new(root).require_git(false).git_global(false).build().take(MAX_WALKED).flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect()
}
