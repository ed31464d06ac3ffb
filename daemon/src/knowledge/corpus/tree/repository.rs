//! Reads trees from a repository and from Tommy's own object folder, as if they were one.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{self, BufRead, BufReader, Read, Seek, Write},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Stdio},
};

use tempfile::SpooledTempFile;
use tokio::process::Command;
use tommy_proto::{Code, Env, Error, IoContext, Paths, Result};

use crate::{
    base::{git, store},
    state::{config::Scope, project},
};

/// Larger files wait on disk while they are read.
const LARGEST_IN_MEMORY: usize = 4 << 20;
/// By the specification of Git LFS.
const LARGEST_LFS_POINTER: u64 = 1024;
/// This is the limit for any other file in a snapshot too.
const LARGEST_LFS_FILE: u64 = 1 << 30;
/// Nothing is written to the repository, and a snapshot is not worth waiting for the disk.
const SETTINGS: [&str; 3] = ["core.untrackedCache=false", "core.splitIndex=false", "core.fsync=none"];

#[derive(Clone)]
pub(crate) struct Repository {
    pub env: Env,
    /// What all worktrees share, so a snapshot can be read after its worktree has gone.
    pub common_dir: PathBuf,
    /// One week's objects and scratch files.
    pub store: PathBuf,
    /// The week that `store` is for.
    pub week: i64,
}

/// A file by which two trees differ.
#[derive(Debug, Clone)]
pub(crate) struct Changed {
    pub path: String,
    /// Another path if the file was moved.
    pub old_path: String,
    /// The ids of its content. `None` where it is absent, or is a submodule.
    pub old: Option<String>,
    pub new: Option<String>,
    pub is_submodule: bool,
}

impl Repository {
    pub(crate) fn of(scope: &Scope, dir: &Path) -> Result<Self> {
        Self::containing(&scope.core.paths, &scope.caller.process.env, dir)
    }

    pub(crate) fn containing(paths: &Paths, env: &Env, dir: &Path) -> Result<Self> {
        let common_dir = project::locate(dir)?.common_dir.ok_or_else(|| not_a_repository(dir))?;
        Self::at(paths, env, common_dir, week_now())
    }

    pub(crate) fn at(paths: &Paths, env: &Env, common_dir: PathBuf, week: i64) -> Result<Self> {
        let store = Self::stores(paths).join(week.to_string());
        fs::create_dir_all(store.join("objects")).doing("create", &store)?;
        Ok(Self { env: env.clone(), common_dir, store, week })
    }

    pub(crate) fn stores(paths: &Paths) -> PathBuf {
        paths.state().join("snapshots")
    }

    /// git in `dir`, writing objects only to Tommy's folder and seeing only those.
    pub(super) fn isolated<S: AsRef<OsStr>>(&self, dir: &Path, args: impl IntoIterator<Item = S>) -> Command {
        let lfs = format!("lfs.storage={}", self.store.join("lfs").display());
        let mut git = git::unattended(&self.env, dir, &[&SETTINGS[..], &[&lfs]].concat(), args);
        git.env("GIT_OBJECT_DIRECTORY", self.store.join("objects")).env_remove("GIT_ALTERNATE_OBJECT_DIRECTORIES");
        git.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_NO_LAZY_FETCH", "1");
        git
    }

    /// Lets `git` read the repository's own objects too.
    pub(super) fn add_repository_objects(&self, git: &mut Command) {
        // Quoted, since the variable is a list with `:` between its paths.
        let objects = self.common_dir.join("objects");
        let escape = |&byte: &u8| matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]);
        let quoted = [b'"'].into_iter().chain(objects.as_os_str().as_bytes().iter().flat_map(escape)).chain([b'"']);
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(quoted.collect()));
    }

    fn reading<const N: usize>(&self, args: [&str; N]) -> Command {
        let mut git = self.isolated(&self.common_dir, args);
        self.add_repository_objects(git.env("GIT_DIR", &self.common_dir));
        git
    }

    /// The id of the tree of a commit or tree, as seen from the checkout in `dir`.
    pub(crate) async fn tree_of(&self, dir: &Path, revision: &str) -> Result<String> {
        let mut git =
            self.isolated(dir, ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")]);
        self.add_repository_objects(&mut git);
        git::text(&mut git).await
    }

    pub(crate) async fn empty_tree(&self) -> Result<String> {
        git::text(&mut self.reading(["hash-object", "-t", "tree", "/dev/null"])).await
    }

    pub(super) async fn patch(&self, from: &str, to: &str) -> Result<String> {
        git::text(&mut self.reading(["diff-tree", "-p", "-M", from, to])).await
    }

    pub(crate) async fn changed(&self, from: &str, to: &str) -> Result<Vec<Changed>> {
        let args = ["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "-M", "--ignore-submodules=none", from, to];
        let listing = git::output(&mut self.reading(args)).await?;
        let mut fields = listing.split(|byte| *byte == 0).map(String::from_utf8_lossy);
        let mut changed = Vec::new();
        while let Some(header) = fields.next().filter(|header| !header.is_empty()) {
            let [old_mode, new_mode, old, new, status] = header[1..].split(' ').collect::<Vec<_>>()[..] else {
                return Err(Error::new(Code::Internal, format!("git diff-tree printed {header:?}")));
            };
            let content = |mode: &str, id: &str| (!matches!(mode, "000000" | "160000")).then(|| id.to_owned());
            let old_path = fields.next().unwrap_or_default().into_owned();
            let path =
                if status.starts_with('R') { fields.next().unwrap_or_default().into() } else { old_path.clone() };
            let old = content(old_mode, old);
            let new = content(new_mode, new);
            let is_submodule = new_mode == "160000";
            changed.push(Changed { path, old_path, old, new, is_submodule });
        }
        Ok(changed)
    }

    /// Writes the tree's files to a new folder, which is deleted when the result is dropped.
    pub(crate) async fn check_out(&self, tree: &str) -> Result<tempfile::TempDir> {
        let dir = tempfile::tempdir_in(&self.store)?;
        let scratch = tempfile::tempdir_in(&self.store)?;
        let mut git =
            self.reading(["read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", tree]);
        git::output(git.env("GIT_WORK_TREE", dir.path()).env("GIT_INDEX_FILE", scratch.path().join("index"))).await?;
        Ok(dir)
    }

    /// Starts a git process that reads files by id. Its calls block, so use it inside `spawn_blocking`.
    pub(crate) fn contents(&self) -> Result<Contents> {
        let mut git = self.reading(["cat-file", "--batch"]).into_std();
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().doing("run", "git")?;
        let answers = BufReader::new(child.stdout.take().ok_or_else(|| io::Error::other("git has no output"))?);
        Ok(Contents {
            child,
            answers,
            scratch: self.store.clone(),
            lfs: [&self.store, &self.common_dir].map(|dir| dir.join("lfs/objects")),
        })
    }
}

pub(super) fn week_now() -> i64 {
    store::now() / (7 * 86_400_000)
}

pub(super) fn not_a_repository(dir: &Path) -> Error {
    Error::new(Code::NotFound, format!("{} is not in a git repository", dir.display()))
}

/// One git process that hands over any number of files.
pub(crate) struct Contents {
    child: Child,
    answers: BufReader<ChildStdout>,
    scratch: PathBuf,
    /// Where Git LFS has the files of snapshots, and those of the repository.
    lfs: [PathBuf; 2],
}

impl Contents {
    /// An absent file is empty.
    pub(crate) fn get(&mut self, id: Option<&str>) -> Result<SpooledTempFile> {
        let mut content = tempfile::spooled_tempfile_in(LARGEST_IN_MEMORY, &self.scratch);
        let (Some(id), Some(requests)) = (id, &mut self.child.stdin) else { return Ok(content) };
        requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let gone = || Error::new(Code::NotFound, format!("git no longer has the object {id}"));
        let size: u64 = header.split_whitespace().nth(2).and_then(|size| size.parse().ok()).ok_or_else(gone)?;
        if io::copy(&mut self.answers.by_ref().take(size), &mut content)? < size {
            return Err(gone());
        }
        self.answers.read_exact(&mut [0])?;
        content.rewind()?;
        Ok(content)
    }

    /// `get`, but the file itself where git has only a Git LFS pointer. `None` if that file is too large or not on
    /// this machine, or if git-crypt has encrypted it.
    pub(crate) fn get_unfiltered(&mut self, id: Option<&str>) -> Result<Option<SpooledTempFile>> {
        let mut stored = self.get(id)?;
        let mut head = Vec::new();
        Read::by_ref(&mut stored).take(LARGEST_LFS_POINTER).read_to_end(&mut head)?;
        if head.starts_with(b"\0GITCRYPT\0") {
            return Ok(None);
        }
        let Some(hash) = lfs_hash(&head) else { return Ok(Some(stored)) };
        let open = |objects: &PathBuf| fs::File::open(objects.join(&hash[..2]).join(&hash[2..4]).join(hash)).ok();
        let is_small = |file: &fs::File| file.metadata().is_ok_and(|found| found.len() <= LARGEST_LFS_FILE);
        let Some(mut file) = self.lfs.iter().find_map(open).filter(is_small) else { return Ok(None) };
        let mut content = tempfile::spooled_tempfile_in(LARGEST_IN_MEMORY, &self.scratch);
        io::copy(&mut file, &mut content)?;
        Ok(Some(content))
    }
}

/// The hash that a Git LFS pointer gives, if this is one.
fn lfs_hash(content: &[u8]) -> Option<&str> {
    let fields = str::from_utf8(content).ok()?.strip_prefix("version https://git-lfs.github.com/spec/v1")?;
    let hash = fields.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    (hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(hash)
}

impl Drop for Contents {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
