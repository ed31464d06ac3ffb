//! The repository's files, and where symbols occur in them. This is all the I/O that planning does.

use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use memchr::memmem::Finder;
use nix::{
    fcntl::{OFlag, openat},
    sys::stat::Mode,
};
use tommy_proto::{Env, Result};

use super::file_kind;
use crate::{base::git, state::project::Project};

/// A folder that is no repository may be a whole home.
/// Limit (plans): Files and folders that the planner sees outside git. The rest do not guide the plan.
const MAX_WALKED: usize = 100_000;
/// Beyond this a file is generated, or data.
/// Limit (plans): Bytes that the planner searches in each file. The rest do not guide the plan.
const MAX_SEARCHED_BYTES: usize = 1 << 20;
const FILES_PER_BATCH: usize = 256;
const DEFINING_WORDS: &str =
    "fn def class struct enum trait interface type func function const let var static mod module record object fun";

pub(super) struct Index {
    pub root: PathBuf,
    /// Sorted, and without what git ignores.
    pub files: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct Occurrences {
    pub defined_in: Vec<String>,
    /// Includes `defined_in`.
    pub used_in: Vec<String>,
}

impl Index {
    pub(super) async fn of(env: &Env, project: &Project) -> Result<Self> {
        let root = project.root.clone();
        if !project.is_repository {
            return Ok(tokio::task::spawn_blocking(move || Self::new(root.clone(), walk(&root))).await?);
        }
        let mut list = git::command(env, &root, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
        let listed = git::output(&mut list).await?;
        let files = listed.split(|&byte| byte == 0).filter_map(|path| str::from_utf8(path).ok()).map(str::to_owned);
        Ok(Self::new(root, files.collect()))
    }

    fn new(root: PathBuf, mut files: Vec<String>) -> Self {
        files.retain(|path| !path.is_empty() && !path.ends_with('/'));
        files.sort();
        files.dedup();
        Self { root, files }
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.files.binary_search_by(|file| file.as_str().cmp(path)).is_ok()
    }

    pub(super) fn under(&self, folder: &str) -> &[String] {
        let prefix = format!("{}/", folder.trim_end_matches('/'));
        let rest = &self.files[self.files.partition_point(|file| *file < prefix)..];
        &rest[..rest.partition_point(|file| file.starts_with(&prefix))]
    }

    /// The project's own code, without tests.
    pub(super) fn sources(&self) -> impl Iterator<Item = &String> {
        self.files
            .iter()
            .filter(|path| file_kind::is_code(path) && !file_kind::is_vendored(path) && !file_kind::is_test(path))
    }

    /// Reads every text file once, on all cores.
    pub(super) fn search(&self, symbols: &[String]) -> HashMap<String, Occurrences> {
        let mut found: HashMap<String, Occurrences> = HashMap::new();
        if symbols.is_empty() {
            return found;
        }
        let Ok(top) = File::open(&self.root) else { return found };
        let finders: Vec<Finder> = symbols.iter().map(Finder::new).collect();
        let next_batch = AtomicUsize::new(0);
        let scan = || {
            let mut buffer = vec![0; MAX_SEARCHED_BYTES];
            let mut hits = Vec::new();
            while let Some(batch) = self.files.chunks(FILES_PER_BATCH).nth(next_batch.fetch_add(1, Ordering::Relaxed)) {
                for path in batch.iter().filter(|path| file_kind::is_searchable(path)) {
                    let text = read_text(&top, path, &mut buffer).unwrap_or_default();
                    let hit = |(symbol, finder)| Some((path, symbol, is_defined(text, finder)?));
                    hits.extend(symbols.iter().zip(&finders).filter_map(hit));
                }
            }
            hits
        };
        let mut hits: Vec<(&String, &String, bool)> = std::thread::scope(|scope| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from).min(8);
            let scanners: Vec<_> = (0..cores).map(|_| scope.spawn(scan)).collect();
            scanners.into_iter().flat_map(|scanner| scanner.join().expect("a scan does not panic")).collect()
        });
        hits.sort();
        for (path, symbol, defines) in hits {
            let occurrences = found.entry(symbol.clone()).or_default();
            occurrences.used_in.push(path.clone());
            if defines && file_kind::is_code(path) {
                occurrences.defined_in.push(path.clone());
            }
        }
        found
    }
}

/// One `read` gives all of a regular file, and the system calls are nearly all of a search's time.
fn read_text<'a>(top: &File, path: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let flags = OFlag::O_RDONLY | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    let length = File::from(openat(top, path, flags, Mode::empty()).ok()?).read(buffer).ok()?;
    let is_binary = memchr::memchr(0, &buffer[..length.min(1024)]).is_some();
    if is_binary { None } else { Some(&buffer[..length]) }
}

/// `None` if the symbol does not occur as a whole word.
fn is_defined(text: &[u8], symbol: &Finder) -> Option<bool> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let is_whole = |&at: &usize| {
        !text[..at].last().is_some_and(is_word) && !text.get(at + symbol.needle().len()).is_some_and(is_word)
    };
    let defines = |at: usize| {
        let line = text[at.saturating_sub(120)..at].rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let previous = line.trim_ascii_end().rsplit(|byte| !is_word(byte)).next().unwrap_or_default();
        let is_go_method = line.starts_with(b"func (") && line.ends_with(b") ");
        let is_constant = line.is_empty() && text[at + symbol.needle().len()..].starts_with(b" = ");
        is_go_method || is_constant || DEFINING_WORDS.split(' ').any(|word| word.as_bytes() == previous)
    };
    let mut places = symbol.find_iter(text).filter(is_whole).peekable();
    places.peek()?;
    Some(places.any(defines))
}

fn walk(root: &Path) -> Vec<String> {
    let entries =
        ignore::WalkBuilder::new(root).require_git(false).git_global(false).build().take(MAX_WALKED).flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect()
}
