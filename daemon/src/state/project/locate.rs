//! Finds a folder's repository by reading git's files, because starting git would double the cost of a launch.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{Env, IoContext, Result};

use crate::base::{disk, git};

#[derive(Debug)]
pub struct Location {
    pub root: PathBuf,
    /// What all worktrees of the repository share.
    pub common_dir: Option<PathBuf>,
    /// This worktree's own git directory, which holds its `HEAD`.
    pub git_dir: Option<PathBuf>,
    pub origin: Option<String>,
}

impl Location {
    /// The names that the project is stored under. If they disagree the first wins,
    /// so a repository keeps its memories when it gains an origin.
    pub(super) fn aliases(&self) -> Vec<String> {
        // The main checkout's folder finds what was stored before `git init`. A linked worktree's is too short-lived.
        let folder = (self.common_dir == self.git_dir).then(|| format!("dir:{}", self.root.display()));
        let repository = self.common_dir.as_ref().map(|dir| format!("git:{}", dir.display()));
        [repository, folder, self.origin.as_ref().map(|url| format!("origin:{url}"))].into_iter().flatten().collect()
    }

    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git_dir.as_ref()?.join("HEAD")).ok()?;
        head.trim().strip_prefix("ref: refs/heads/").map(str::to_owned)
    }

    /// `branch`, in a repository with a reftable too. There the HEAD file has a placeholder, and only git knows the name.
    pub(crate) fn real_branch(&self, env: &Env) -> Option<String> {
        let branch = self.branch()?;
        if branch != ".invalid" {
            return Some(branch);
        }
        let mut ask = git::command(env, &self.root, ["branch", "--show-current"]);
        let answer = disk::in_place(|| ask.as_std_mut().output()).ok()?;
        String::from_utf8_lossy(&answer.stdout).lines().next().map(str::to_owned)
    }
}

/// Outside a repository, the root is the nearest folder with a tommy.yaml, or else `dir` itself.
pub fn locate(dir: &Path) -> Result<Location> {
    let start = dir.to_owned();
    disk::read(dir, move || search_from(&start))
}

fn search_from(dir: &Path) -> Result<Location> {
    let dir = dir.canonicalize().doing("enter", dir)?;
    let Some((root, git_dir)) = dir.ancestors().find_map(|root| Some((root, git_dir(root)?))) else {
        let root = dir.ancestors().find(|root| root.join("tommy.yaml").is_file()).unwrap_or(&dir).to_owned();
        return Ok(Location { root, common_dir: None, git_dir: None, origin: None });
    };
    let common_dir = match fs::read_to_string(git_dir.join("commondir")) {
        Ok(relative) => git_dir.join(relative.trim_end()).canonicalize().doing("find the repository of", root)?,
        Err(_) => git_dir.clone(),
    };
    let config_file = common_dir.join("config");
    let config = disk::read(&config_file.clone(), move || Ok(fs::read(config_file).unwrap_or_default()))?;
    let origin = origin_url(&String::from_utf8_lossy(&config)).map(|url| match url.starts_with('.') {
        // Two unrelated clones may both say `../upstream`.
        true => root.join(url).canonicalize().unwrap_or_else(|_| root.join(url)).display().to_string(),
        false => normalise_origin(url),
    });
    Ok(Location { root: root.to_owned(), common_dir: Some(common_dir), git_dir: Some(git_dir), origin })
}

fn git_dir(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    let dir = match fs::read_to_string(&dot_git) {
        Ok(pointer) => root.join(pointer.strip_prefix("gitdir:")?.trim()),
        Err(_) => dot_git,
    };
    if dir.join("HEAD").exists() { dir.canonicalize().ok() } else { None }
}

fn origin_url(config: &str) -> Option<&str> {
    let section = config.lines().map(str::trim).skip_while(|line| !line.eq_ignore_ascii_case("[remote \"origin\"]"));
    let mut settings =
        section.skip(1).take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    let (_, url) = settings.find(|(name, _)| name.trim().eq_ignore_ascii_case("url"))?;
    Some(url.trim().trim_matches('"')).filter(|url| !url.is_empty())
}

/// Lower-case `host/path`, without scheme, credentials or `.git`: the form that memnos's bindings use.
pub fn normalise_origin(url: &str) -> String {
    let (has_scheme, rest) = url.split_once("://").map_or((false, url), |(_, rest)| (true, rest));
    let authority_end = rest.find('/').unwrap_or(rest.len());
    let rest = rest[..authority_end].rfind('@').map_or(rest, |at| &rest[at + 1..]);
    let rest = if has_scheme { rest.to_owned() } else { rest.replacen(":/", ":", 1).replacen(':', "/", 1) };
    let rest = rest.trim_end_matches('/');
    rest.strip_suffix(".git").unwrap_or(rest).trim_end_matches('/').to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_origin_is_one_and_holds_no_credentials() {
        for url in [
            "git@Example.com:Acme/App.git",
            "ssh://git@example.com/acme/app",
            "https://user:hunter2@example.com/acme/app.git/",
            "example.com:/acme/app",
        ] {
            assert_eq!(normalise_origin(url), "example.com/acme/app", "{url}");
        }
    }
}
