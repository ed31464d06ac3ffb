//! Finds the files that one step of a task is about: by path, then by symbol, then by name.

use std::collections::{BTreeSet, HashMap};

use super::{
    file_kind,
    index::{Index, Occurrences},
    steps::Step,
    words::listed,
};
use crate::decide::plan::paths::{self, PathSet};

/// More matches than this say that a word or symbol is common, and not which file is meant.
const MAX_GUESSES: usize = 5;
const MAX_CANDIDATES: usize = 12;
const EVERYWHERE: &str = "all every each across everywhere throughout callers usages references signature codebase";
const VAGUE_WORDS: &str = "the and for with from into that this all new app code file files project repo src lib main \
    index util utils test tests function feature support bug issue data type types";

pub(super) struct Finder<'a> {
    pub index: &'a Index,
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
    /// The files were chosen by their names alone.
    pub is_guess: bool,
    /// Files that may be relevant, when none is certain.
    pub candidates: Vec<String>,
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
        let scope = PathSet::new(&folders);
        let in_scope = |path: &&String| folders.is_empty() || scope.holds(path);
        self.add_by_symbol(step, &in_scope, &mut found);
        if found.files.is_empty() && step.has(EVERYWHERE) && !folders.is_empty() {
            found.files.extend(self.index.sources().filter(in_scope).cloned());
        }
        if found.files.is_empty() && found.candidates.is_empty() {
            self.add_by_name(step, &in_scope, &mut found);
        }
        if found.files.is_empty() {
            found.files.extend(folders.iter().map(|folder| format!("{folder}/")));
        }
        found.candidates.truncate(MAX_CANDIDATES);
        found
    }

    /// The entries for `do_not_touch` that a path or a word such as "migrations" stands for.
    pub(super) fn protected(&self, mention: &str) -> Vec<String> {
        if paths::is_glob(mention) {
            return paths::within(&self.index.root, mention).into_iter().collect();
        }
        match self.place(mention) {
            Place::Files(files) | Place::Ambiguous(files) => files,
            Place::New(path) => vec![path],
            Place::Folder(folder) => vec![format!("{folder}/")],
            Place::Outside | Place::Nowhere => Vec::new(),
        }
    }

    fn place(&self, mention: &str) -> Place {
        let inside = |path: &str| paths::within(&self.index.root, path).ok();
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
            if self.index.has(path) {
                return Place::Files(vec![path.to_owned()]);
            } else if !self.index.under(path).is_empty() {
                return Place::Folder(path.to_owned());
            }
        }
        if paths::is_glob(path) {
            let glob = [path.to_owned()];
            let glob = PathSet::new(&glob);
            return Place::Files(self.index.files.iter().filter(|file| glob.holds(file)).cloned().collect());
        }
        let ending = format!("/{path}");
        let inner = format!("/{path}/");
        let own = || self.index.files.iter().filter(|file| !file_kind::is_vendored(file));
        let is_bare = |file: &str| !file.contains('/') && file_kind::stem(file).eq_ignore_ascii_case(path);
        let same_name: Vec<String> = own().filter(|file| file.ends_with(&ending) || is_bare(file)).cloned().collect();
        match same_name.len() {
            1 => Place::Files(same_name),
            2.. => Place::Ambiguous(same_name),
            0 if file_kind::has_file_extension(path) && !is_library_name(path) => Place::New(path.to_owned()),
            0 => match own().find_map(|file| Some(&file[..file.find(&inner)? + ending.len()])) {
                Some(folder) => Place::Folder(folder.to_owned()),
                None if mention.ends_with('/') => Place::Folder(path.to_owned()),
                None => Place::Nowhere,
            },
        }
    }

    fn add_by_symbol(&self, step: &Step, in_scope: &dyn Fn(&&String) -> bool, found: &mut Found) {
        let names_files = !found.files.is_empty();
        for symbol in &step.symbols {
            let Some(occurrences) = self.symbols.get(&symbol.name) else { continue };
            let users: Vec<String> = occurrences.used_in.iter().filter(in_scope).cloned().collect();
            let definers: Vec<String> = occurrences.defined_in.iter().filter(in_scope).cloned().collect();
            let removes_the_name = symbol.is_object && listed("rename replace remove delete migrate move", &step.verb);
            if step.has(EVERYWHERE) || removes_the_name && !names_files {
                found.files.extend(users);
                found.changes_every_use = true;
            } else if !names_files {
                let best = if definers.is_empty() { users } else { definers };
                if best.len() <= MAX_GUESSES { found.files.extend(best) } else { found.candidates.extend(best) }
            }
        }
    }

    fn add_by_name(&self, step: &Step, in_scope: &dyn Fn(&&String) -> bool, found: &mut Found) {
        let is_specific = |word: &&String| word.len() >= 3 && !listed(VAGUE_WORDS, word);
        let keywords: Vec<&str> = step.words.iter().filter(is_specific).flat_map(|word| word.split('-')).collect();
        let is_keyword = |part: &str| keywords.iter().any(|keyword| same_word(part, keyword));
        let mut whole = Vec::new();
        for path in self.index.sources().filter(in_scope) {
            let folder = paths::split(paths::split(path).0).1;
            let is_entry_point = matches!(file_kind::stem(path), "mod" | "index" | "__init__");
            let parts = name_parts(if is_entry_point { folder } else { file_kind::stem(path) });
            let matching = parts.iter().filter(|part| is_keyword(part)).count();
            if matching > 0 && matching == parts.len() {
                whole.push(path.clone());
            } else if found.candidates.len() < MAX_CANDIDATES && (matching > 0 || is_keyword(folder)) {
                found.candidates.push(path.clone());
            }
        }
        if (1..=MAX_GUESSES).contains(&whole.len()) && !step.has(EVERYWHERE) {
            found.notes.push(format!("Chosen by name alone: {}.", whole.join(", ")));
            found.files.extend(whole);
            found.is_guess = true;
        } else {
            found.candidates.splice(..0, whole);
        }
    }
}

/// The step's other words may say which of several files with one name is meant.
fn choose_among(name: &str, files: Vec<String>, step: &Step, found: &mut Found) {
    let fits =
        |file: &&String| paths::split(file).0.split('/').any(|folder| step.words.iter().any(|word| word == folder));
    match files.iter().filter(fits).collect::<Vec<_>>()[..] {
        _ if step.has(EVERYWHERE) => found.files.extend(files),
        [only] => _ = found.files.insert(only.clone()),
        _ => {
            found.notes.push(format!("{} files are named {name}.", files.len()));
            found.candidates.extend(files);
        }
    }
}

/// Recognises a name such as `Solid.js` by its shape, since a list of products would soon be out of date.
fn is_library_name(path: &str) -> bool {
    !path.contains('/') && path.ends_with(".js") && path.starts_with(char::is_uppercase)
}

/// The words of `user_store` or `UserStore`.
fn name_parts(name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for mut piece in name.split(['_', '-']).filter(|piece| !piece.is_empty()) {
        while let Some(boundary) =
            piece.as_bytes().windows(2).position(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        {
            parts.push(&piece[..=boundary]);
            piece = &piece[boundary + 1..];
        }
        parts.push(piece);
    }
    parts
}

/// `cache` matches "caching", `users` matches "user", and `auth` matches "authentication".
fn same_word(in_name: &str, in_task: &str) -> bool {
    let root = in_name.trim_end_matches('s').trim_end_matches('e');
    let Some((start, ending)) = in_task.split_at_checked(root.len()) else { return false };
    root.len() >= 2
        && start.eq_ignore_ascii_case(root)
        && (ending.is_empty() || listed("e s es ss ed ing ion ation uration entication orization", ending))
}
