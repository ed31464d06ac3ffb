//! Paths in a plan: relative to the workspace's top, and never outside it.

use std::{
    collections::HashSet,
    path::{Component, Path},
};

use globset::{Glob, GlobMatcher};

use crate::state::config;

/// Linux's own limit.
/// Limit (plans): Bytes in a path. The plan is refused.
const MAX_PATH_BYTES: usize = 4096;

/// The path from `root`, or why it has none. A folder keeps its closing slash, and `root` itself is `.`.
pub fn within(root: &Path, path: &str) -> Result<String, &'static str> {
    const OUTSIDE: &str = "is outside the workspace";
    if path.trim().is_empty() || path.contains(char::is_control) {
        return Err("is not a path");
    }
    if path.len() > MAX_PATH_BYTES {
        return Err("is longer than a path can be");
    }
    if path.starts_with("~/") {
        return Err(OUTSIDE);
    }
    let mut resolved = root.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
        if resolved.is_symlink() {
            // Writing through a dangling link would create its target, wherever that is.
            resolved = resolved.canonicalize().map_err(|_| "goes through a broken link")?;
        }
    }
    let relative = resolved.strip_prefix(root).map_err(|_| OUTSIDE)?.to_string_lossy();
    if relative.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
        return Err("is one of git's own files");
    }
    Ok(match (&*relative, path.ends_with('/')) {
        ("", _) => ".".to_owned(),
        // Once tidied, `./~/x` would read as a file in the home folder.
        (odd, _) if odd.trim().is_empty() || odd.split('/').next() == Some("~") => return Err("is not a path"),
        (folder, true) => format!("{folder}/"),
        (file, false) => file.to_owned(),
    })
}

/// Brackets alone do not make a glob, because web frameworks put them in file names.
pub fn is_glob(path: &str) -> bool {
    path.contains(['*', '?'])
}

/// Files, folders and globs, to test paths against.
pub struct PathSet<'a> {
    literals: HashSet<&'a str>,
    globs: Vec<GlobMatcher>,
}

impl<'a> PathSet<'a> {
    pub fn new(entries: impl IntoIterator<Item = &'a String>) -> Self {
        let (globs, literals): (HashSet<&str>, HashSet<&str>) =
            entries.into_iter().map(|entry| entry.trim_end_matches('/')).partition(|entry| is_glob(entry));
        Self { literals, globs: globs.into_iter().flat_map(glob_meanings).map(|glob| glob.compile_matcher()).collect() }
    }

    pub fn holds(&self, path: &str) -> bool {
        let is_named = |part: &str| self.literals.contains(part) || self.globs.iter().any(|glob| glob.is_match(part));
        self.literals.contains(".") || with_parent_folders(path.trim_end_matches('/')).any(is_named)
    }
}

/// What a glob may mean: the brackets of `app/[id]/*` are a class, or part of a name.
pub(super) fn glob_meanings(glob: &str) -> Vec<Glob> {
    let as_names = glob.replace('[', "\\[").replace('{', "\\{").replace('}', "\\}");
    // As in .gitignore, a glob with no slash matches in any folder.
    let build = |spelling| config::glob(spelling, !glob.contains('/')).ok();
    HashSet::from([glob, &as_names]).into_iter().filter_map(build).collect()
}

pub fn is_at_or_under(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `a`, `a/b` and `a/b/c` for `a/b/c`.
pub fn with_parent_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at]).chain([path])
}

/// The folder, which is empty at the top, and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The part of a repository that a file belongs to, such as `api` or `packages/web`. It is empty at the top.
pub fn area(path: &str) -> &str {
    const CONTAINERS: [&str; 8] = ["src", "lib", "apps", "packages", "crates", "services", "internal", "pkg"];
    let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
    match folders.next() {
        Some(top) if CONTAINERS.contains(&top) => folders.next().unwrap_or(top),
        top => top.unwrap_or(""),
    }
}

/// Text as lower-case words joined by hyphens, safe in an id or a name.
pub fn slug(text: &str, max_words: usize) -> String {
    let words = crate::base::words::runs(text, |c| c.is_ascii_alphanumeric());
    words.take(max_words).map(|word| word[..word.len().min(16)].to_ascii_lowercase()).collect::<Vec<_>>().join("-")
}
