//! Finds out when a check passes without reading the work. The functions that are not async block.
//!
//! A `Suspicion` is no proof. The proof is to break the changed files, and see the check pass all the same.

use std::{
    collections::HashSet,
    env::split_paths,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{Env, IoContext, Result, text::one_line};

use super::{Check, Outcome, Place, edits::Change, files};
use crate::base::{disk, git};

/// This is a syntax error in every language.
const BROKEN: &str = ")]} Tommy broke this copy, to see whether the check reads it ([{\n";
const COMPILED: [&str; 8] = ["so", "dylib", "o", "a", "jar", "class", "wasm", "node"];

pub(crate) struct Suspicion {
    /// What the check may read in their place, and what to do about it.
    pub cause: String,
    /// Changed files that it may not read.
    pub sources: Vec<String>,
}

pub(crate) struct Evidence {
    pub place: Place,
    pub checks: Vec<Check>,
    pub outcomes: Vec<Outcome>,
    pub changes: Vec<Change>,
    /// What was copied or linked into the work from the checkout, from the top.
    pub borrowed: Vec<String>,
}

pub(crate) fn suspect(env: &Env, evidence: &Evidence) -> Option<Suspicion> {
    // Nothing need import a new file yet, so only those that were there before can show anything.
    let edited = evidence.changes.iter().filter(|change| change.is_edited_source());
    let edited: Vec<&str> = edited.map(|change| change.path.as_str()).collect();
    let code = || edited.iter().copied().filter(|path| files::is_code(path));
    let suspicion = |cause: String, sources: Vec<&str>| {
        (!sources.is_empty()).then(|| Suspicion { cause, sources: sources.into_iter().map(str::to_owned).collect() })
    };
    let Place { checkout, work } = &evidence.place;
    let stale_output = evidence.borrowed.iter().find_map(|path| {
        let cause = format!("{path} is taken from your checkout, so build it in tommy.setup or in the check");
        suspicion(cause, built_from(&work.join(path), &edited))
    });
    let python_reads_checkout = || {
        let sources: Vec<&str> = code().filter(|path| path.ends_with(".py")).collect();
        if sources.is_empty() || evidence.outcomes.iter().any(|outcome| outcome.python_hook_ran) {
            return None;
        }
        let install = editable_install(env, checkout)?;
        let cause = format!("{} points Python at your checkout, so let the check keep PYTHONPATH", install.display());
        suspicion(cause, sources)
    };
    let named_checkout = || {
        let check = evidence.checks.iter().find(|check| names_the_checkout(&check.command, &evidence.place))?;
        suspicion(format!("{} names your checkout, so give it relative paths", check.name), code().collect())
    };
    stale_output.or_else(python_reads_checkout).or_else(named_checkout)
}

/// Overwrites the sources with a syntax error. Use it only on a copy, which has to be reset afterwards.
pub(crate) fn break_sources(work: &Path, sources: &[String]) -> Result<()> {
    let files = sources.iter().map(|path| work.join(path));
    files.filter(|file| !file.is_symlink()).try_for_each(|file| fs::write(&file, BROKEN).doing("write", &file))
}

/// For work in the checkout, where no file may be broken for a proof:
/// a line for each ignored build that is older than a source which the work changed.
pub(crate) async fn outdated_builds(env: &Env, checkout: &Path, changes: Vec<Change>) -> Result<Vec<String>> {
    let root = checkout.to_owned();
    let mut notes = Vec::new();
    for (built, source) in tokio::task::spawn_blocking(move || outdated_output(&root, &changes)).await? {
        if git::output(git::command(env, checkout, ["check-ignore", "-q", "--"]).arg(&built)).await.is_ok() {
            let note =
                format!("{} is older than {source}: a check that reads it has not seen the work", built.display());
            notes.push(one_line(&note, 300));
        }
    }
    Ok(notes)
}

/// Whether the paths `kept` in `work` hold something built from a source that has since been changed or removed.
pub(crate) fn has_stale_output(work: &Path, kept: &[String], changes: &[Change]) -> bool {
    let is_kept = |built: &Path| kept.iter().any(|path| built.starts_with(path));
    let is_gone = |change: &&Change| change.new.is_none() || change.path != change.old_path;
    let gone = changes.iter().filter(is_gone).filter(|change| files::is_code(&change.old_path));
    let gone: HashSet<&OsStr> = gone.map(|change| files::stem(Path::new(&change.old_path))).collect();
    let folders = kept.iter().map(|path| work.join(path)).filter(|path| !gone.is_empty() && !path.ends_with("target"));
    let mut built = folders.filter(|path| !files::is_dependencies(path)).flat_map(|path| files::under(&path));
    built.any(|file| gone.contains(files::stem(&file)))
        || !kept.is_empty() && outdated_output(work, changes).iter().any(|(built, _)| is_kept(built))
}

/// Each built file that is older than its source, with that source.
fn outdated_output(checkout: &Path, changes: &[Change]) -> Vec<(PathBuf, String)> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let sources: Vec<&Change> = changes.iter().filter(|it| it.is_edited_source() && files::is_code(&it.path)).collect();
    let projects: HashSet<&Path> =
        sources.iter().flat_map(|source| Path::new(&source.path).ancestors().skip(1)).collect();
    let folders = projects.iter().flat_map(|project| files::BUILD_FOLDERS.map(|name| project.join(name)));
    let mut outdated = Vec::new();
    // What is in `target` is rebuilt whenever it is used.
    for folder in folders.filter(|folder| !folder.ends_with("target") && checkout.join(folder).is_dir()) {
        outdated.extend(files::under(&checkout.join(&folder)).find_map(|built| {
            let source = sources.iter().find(|source| {
                let source = checkout.join(&source.path);
                files::stem(&source) == files::stem(&built) && modified(&built) < modified(&source)
            })?;
            Some((built.strip_prefix(checkout).ok()?.to_owned(), source.path.clone()))
        }));
    }
    outdated.sort();
    outdated
}

/// Those of `edited` that the file or folder `borrowed` may have been built from.
fn built_from<'a>(borrowed: &Path, edited: &[&'a str]) -> Vec<&'a str> {
    if files::is_dependencies(borrowed) {
        return Vec::new();
    }
    let held: Vec<PathBuf> = files::under(&borrowed.canonicalize().unwrap_or_default()).collect();
    let stems: HashSet<&OsStr> = held.iter().map(|file| files::stem(file)).collect();
    let is_compiled = |file: &PathBuf| file.extension().is_some_and(|kind| COMPILED.iter().any(|known| kind == *known));
    let is_in_build_folder =
        borrowed.ancestors().take(2).any(|it| files::BUILD_FOLDERS.iter().any(|name| it.ends_with(name)));
    let is_output = is_in_build_folder || held.iter().any(is_compiled);
    let holds_code = held.iter().any(|file| files::is_code(&file.to_string_lossy()));
    let is_source = |path: &&str| match (files::is_code(path), stems.contains(files::stem(Path::new(path)))) {
        (true, has_namesake) => is_output || has_namesake && holds_code,
        (false, has_namesake) => is_output && has_namesake,
    };
    edited.iter().copied().filter(is_source).collect()
}

/// The file by which a Python that the check may start imports from the checkout.
fn editable_install(env: &Env, checkout: &Path) -> Option<PathBuf> {
    let on_path = env.get_os("PATH").into_iter().flat_map(split_paths).filter_map(|bin| Some(bin.parent()?.to_owned()));
    let of_user = env.get_os("HOME").map(|home| Path::new(home).join(".local"));
    let prefixes = disk::entries(checkout).chain(on_path).chain(of_user);
    let versions = prefixes.flat_map(|prefix| disk::entries(&prefix.join("lib")));
    let mut installed = versions.flat_map(|version| disk::entries(&version.join("site-packages")));
    installed.find(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_pointer = name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("editable");
        is_pointer && fs::read_to_string(file).is_ok_and(|text| text.contains(&*checkout.to_string_lossy()))
    })
}

/// A path to something that only the checkout has, such as a virtual environment, does not count.
fn names_the_checkout(command: &str, place: &Place) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let mut paths = words.iter().flat_map(|word| word.split(['=', ':', ';'])).map(Path::new);
    paths.any(|path| place.counterpart(path).is_some())
}
