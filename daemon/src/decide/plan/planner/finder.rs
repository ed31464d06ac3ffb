//! Finds the files that one step of a task is about: by path, and then by symbol. It never guesses.

use std::collections::{BTreeSet, HashMap};

use super::{steps::Step, symbols::Occurrences, words::listed};
use crate::decide::plan::{
    file_kind,
    listing::Listing,
    paths::{self, PathSet},
};

pub(super) struct Finder<'a> {
    pub listing: &'a Listing,
    pub symbols: &'a HashMap<String, Occurrences>,
    /// The caller's folder, from the top.
    pub here: &'a str,
}

#[derive(Debug, Default)]
pub(super) struct Found {
    /// Files, and folders with a closing slash.
    pub files: BTreeSet<String>,
    /// Every use of a symbol changes, so no part works without the others.
    pub changes_every_use: bool,
    pub outside: Vec<String>,
    pub notes: Vec<String>,
}

enum Place {
    Files(Vec<String>),
    Folder(String),
    /// Several files have this name.
    Ambiguous(Vec<String>),
    New(String),
    Outside,
    Nowhere,
}

impl Finder<'_> {
    pub(super) fn files_of(&self, step: &Step) -> Found {
        let mut found = Found::default();
        let mut folders = Vec::new();
        for path in &step.paths {
            match self.place(path) {
                Place::Files(files) => found.files.extend(files),
                Place::Folder(folder) => folders.push(folder),
                Place::Ambiguous(files) => choose_among(path, files, step, &mut found),
                Place::New(path) => {
                    if listed("delete remove fix", &step.verb) {
                        found.notes.push(format!("{path} does not exist."));
                    }
                    found.files.insert(path);
                }
                Place::Outside => found.outside.push(path.clone()),
                Place::Nowhere => {}
            }
        }
        self.add_by_symbol(step, &folders, &mut found);
        if found.files.is_empty() && step.applies_everywhere() && !folders.is_empty() {
            let scope = PathSet::new(&folders);
            found.files.extend(self.listing.sources().filter(|path| scope.holds(path)).cloned());
        }
        if found.files.is_empty() {
            found.files.extend(folders.iter().map(|folder| format!("{folder}/")));
        }
        found
    }

    /// The files that these paths stand for beyond doubt.
    pub(super) fn existing(&self, mentions: &[String]) -> Found {
        let mut found = Found::default();
        for mention in mentions.iter().filter(|mention| !paths::is_glob(mention)) {
            // A bare name such as `setup.cfg` or `conftest.py` is more often the reporter's file than the project's.
            let is_meant = |path: &String| mention.contains('/') || file_kind::is_source(path);
            if let Place::Files(files) = self.place(mention) {
                found.files.extend(files.into_iter().filter(is_meant));
            }
        }
        found
    }

    /// The entries for `do_not_touch` that a path or a word such as "migrations" stands for.
    pub(super) fn protected(&self, mention: &str) -> Vec<String> {
        if paths::is_glob(mention) {
            return paths::within(&self.listing.root, mention).into_iter().collect();
        }
        match self.place(mention) {
            Place::Files(files) | Place::Ambiguous(files) => files,
            Place::New(path) => vec![path],
            Place::Folder(folder) => vec![format!("{folder}/")],
            Place::Outside | Place::Nowhere => Vec::new(),
        }
    }

    fn place(&self, mention: &str) -> Place {
        let inside = |path: &str| paths::within(&self.listing.root, path).ok();
        let is_relative = !mention.starts_with(['/', '~']);
        let from_here = if is_relative { inside(&format!("./{}/{mention}", self.here)) } else { None };
        let spellings = [from_here, inside(mention)];
        let Some(path) = spellings.iter().flatten().last().map(|path| path.trim_end_matches('/')) else {
            // A path such as `/api/users` is a web route, and not a file outside the workspace.
            let is_route =
                mention.starts_with('/') && !mention.contains('.') && !std::path::Path::new(mention).exists();
            return if is_route { Place::Nowhere } else { Place::Outside };
        };
        for path in spellings.iter().flatten().map(|path| path.trim_end_matches('/')) {
            if self.listing.has(path) {
                return Place::Files(vec![path.to_owned()]);
            } else if !self.listing.under(path).is_empty() {
                return Place::Folder(path.to_owned());
            }
        }
        if paths::is_glob(path) {
            let glob = [path.to_owned()];
            let glob = PathSet::new(&glob);
            return Place::Files(self.listing.files.iter().filter(|file| glob.holds(file)).cloned().collect());
        }
        let ending = format!("/{path}");
        let inner = format!("/{path}/");
        let own = || self.listing.files.iter().filter(|file| !file_kind::is_vendored(file));
        let is_bare = |file: &str| !file.contains('/') && file_kind::stem(file).eq_ignore_ascii_case(path);
        let same_name: Vec<String> = own().filter(|file| file.ends_with(&ending) || is_bare(file)).cloned().collect();
        match same_name.len() {
            1 => Place::Files(same_name),
            2.. => Place::Ambiguous(same_name),
            0 if file_kind::has_file_extension(path) && !is_library_name(path) && !path.contains(' ') => {
                Place::New(path.to_owned())
            }
            0 => match own().find_map(|file| Some(&file[..file.find(&inner)? + ending.len()])) {
                Some(folder) => Place::Folder(folder.to_owned()),
                None if mention.ends_with('/') => Place::Folder(path.to_owned()),
                None => Place::Nowhere,
            },
        }
    }

    fn add_by_symbol(&self, step: &Step, folders: &[String], found: &mut Found) {
        let scope = PathSet::new(folders);
        let in_scope = |path: &&String| folders.is_empty() || scope.holds(path);
        let names_a_place = !found.files.is_empty() || folders.is_empty() && step.has("from in inside within");
        for symbol in &step.symbols {
            let Some(occurrences) = self.symbols.get(&symbol.name) else { continue };
            let users: Vec<String> = occurrences.used_in.iter().filter(in_scope).cloned().collect();
            let definers: Vec<String> = occurrences.defined_in.iter().filter(in_scope).cloned().collect();
            let removes_the_name = symbol.is_object && listed("rename replace remove delete migrate move", &step.verb);
            if step.applies_everywhere() || removes_the_name && !names_a_place {
                found
                    .files
                    .extend(users.into_iter().filter(|path| symbol.is_distinct && !file_kind::is_changelog(path)));
                found.changes_every_use = true;
            } else if found.files.is_empty()
                && (!removes_the_name || users.len() == 1)
                && let [only] = &(if definers.is_empty() { users } else { definers })[..]
            {
                found.files.insert(only.clone());
            }
        }
    }
}

/// The step's other words may say which of several files with one name is meant.
fn choose_among(name: &str, files: Vec<String>, step: &Step, found: &mut Found) {
    let fits =
        |file: &&String| paths::split(file).0.split('/').any(|folder| step.words.iter().any(|word| word == folder));
    match files.iter().filter(fits).collect::<Vec<_>>()[..] {
        _ if step.applies_everywhere() => found.files.extend(files),
        [only] => _ = found.files.insert(only.clone()),
        _ => found.notes.push(format!("{} files are named {name}.", files.len())),
    }
}

/// Recognises a name such as `Solid.js` by its shape, since a list of products would soon be out of date.
fn is_library_name(path: &str) -> bool {
    !path.contains('/') && path.ends_with(".js") && path.starts_with(char::is_uppercase)
}
