//! Reads trees from a repository and from Tommy's own object folder, as if they were one.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Stdio},
};

use tempfile::SpooledTempFile;
use tokio::process::Command;
use tommy_proto::{Code, Env, Error, IoContext, Paths, Result};

use crate::{git, project};

/// Larger files wait on disk while they are read.
const LARGEST_IN_MEMORY: usize = 4 << 20;
/// Each of these would run a program, write to the repository or reach the network.
const QUIET: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.fsync=none",
    "gc.auto=0",
    "maintenance.auto=false",
];

#[derive(Clone)]
pub struct Repository {
    pub env: Env,
    /// What all worktrees share, so a snapshot can be read after its worktree has gone.
    pub common_dir: PathBuf,
    /// One week's objects and scratch files.
    pub store: PathBuf,
}

/// A file by which two trees differ.
#[derive(Debug, Clone)]
pub struct Changed {
    pub path: String,
    /// Another path if the file was moved.
    pub old_path: String,
    /// The ids of its content. `None` where it is absent, or is a submodule.
    pub old: Option<String>,
    pub new: Option<String>,
    pub is_submodule: bool,
}

impl Repository {
    pub fn containing(paths: &Paths, env: &Env, dir: &Path, week: i64) -> Result<Self> {
        let common_dir = project::locate(dir)?.common_dir.ok_or_else(|| not_a_repository(dir))?;
        Self::at(paths, env, common_dir, week)
    }

    pub fn at(paths: &Paths, env: &Env, common_dir: PathBuf, week: i64) -> Result<Self> {
        let store = Self::stores(paths).join(week.to_string());
        fs::create_dir_all(store.join("objects")).doing("create", &store)?;
        Ok(Self { env: env.clone(), common_dir, store })
    }

    pub fn stores(paths: &Paths) -> PathBuf {
        paths.state().join("snapshots")
    }

    /// git in `dir`, writing objects only to Tommy's folder and seeing only those.
    pub(super) fn isolated<S: AsRef<OsStr>>(&self, dir: &Path, args: impl IntoIterator<Item = S>) -> Command {
        let mut git = git::command(&self.env, dir, args);
        let lfs = format!("lfs.storage={}", self.store.join("lfs").display());
        // After the caller's own, and in the environment so that filters get them too.
        let given: usize = self.env.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        let settings = QUIET.into_iter().chain([lfs.as_str()]).filter_map(|setting| setting.split_once('='));
        for ((key, value), n) in settings.zip(given..) {
            git.env(format!("GIT_CONFIG_KEY_{n}"), key).env(format!("GIT_CONFIG_VALUE_{n}"), value);
            git.env("GIT_CONFIG_COUNT", (n + 1).to_string());
        }
        git.env("GIT_OBJECT_DIRECTORY", self.store.join("objects")).env_remove("GIT_ALTERNATE_OBJECT_DIRECTORIES");
        git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_NO_LAZY_FETCH", "1");
        git
    }

    /// Lets `git` read the repository's own objects too.
    pub(super) fn lend_objects(&self, git: &mut Command) {
        // Quoted, since the variable is a list with `:` between its paths.
        let objects = self.common_dir.join("objects");
        let escape = |&byte: &u8| matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]);
        let quoted = [b'"'].into_iter().chain(objects.as_os_str().as_bytes().iter().flat_map(escape)).chain([b'"']);
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(quoted.collect()));
    }

    fn reading<const N: usize>(&self, args: [&str; N]) -> Command {
        let mut git = self.isolated(&self.common_dir, args);
        self.lend_objects(git.env("GIT_DIR", &self.common_dir));
        git
    }

    /// The id of the tree of a commit or tree, as seen from the checkout in `dir`.
    pub async fn tree_of(&self, dir: &Path, revision: &str) -> Result<String> {
        let mut git =
            self.isolated(dir, ["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")]);
        self.lend_objects(&mut git);
        git::text(&mut git).await
    }

    pub async fn empty_tree(&self) -> Result<String> {
        git::text(&mut self.reading(["hash-object", "-t", "tree", "/dev/null"])).await
    }

    pub async fn changed(&self, from: &str, to: &str) -> Result<Vec<Changed>> {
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
            let (old, new, is_submodule) = (content(old_mode, old), content(new_mode, new), new_mode == "160000");
            changed.push(Changed { path, old_path, old, new, is_submodule });
        }
        Ok(changed)
    }

    /// Writes the tree's files to a new folder, which is deleted when the result is dropped.
    pub async fn check_out(&self, tree: &str) -> Result<tempfile::TempDir> {
        let (dir, scratch) = (tempfile::tempdir_in(&self.store)?, tempfile::tempdir_in(&self.store)?);
        let mut git =
            self.reading(["read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", tree]);
        git::output(git.env("GIT_WORK_TREE", dir.path()).env("GIT_INDEX_FILE", scratch.path().join("index"))).await?;
        Ok(dir)
    }

    /// It blocks.
    pub fn contents(&self) -> Result<Contents> {
        let mut git = self.reading(["cat-file", "--batch"]).into_std();
        let mut child =
            git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().doing("run", "git")?;
        let answers = BufReader::new(child.stdout.take().ok_or_else(|| io::Error::other("git has no output"))?);
        Ok(Contents { child, answers, scratch: self.store.clone() })
    }
}

pub(super) fn not_a_repository(dir: &Path) -> Error {
    Error::new(Code::NotFound, format!("{} is not in a git repository", dir.display()))
}

/// One git process that hands over any number of files.
pub struct Contents {
    child: Child,
    answers: BufReader<ChildStdout>,
    scratch: PathBuf,
}

impl Contents {
    /// An absent file is empty.
    pub fn get(&mut self, id: Option<&str>) -> Result<SpooledTempFile> {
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
        Ok(content)
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
