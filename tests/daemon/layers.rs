//! The daemon's folders are layers, and each may use only those before it.

use std::{collections::BTreeSet, fs, path::Path};

use crate::support::files_under;

const LAYERS: [&str; 9] = ["base", "state", "team", "knowledge", "harness", "decide", "run", "setup", "server"];
/// The list of what each part keeps in memory. Every layer reaches its own entry through `Core`.
const SHARED: &str = "in_memory";
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/daemon/src");

/// The names at the crate's root that `source` uses, if it is a module `depth` levels below the root.
fn roots_used(source: &str, depth: usize) -> BTreeSet<String> {
    let mut roots = BTreeSet::new();
    for prefix in ["crate::".to_owned(), "super::".repeat(depth)] {
        for rest in source.split(&prefix).skip(1) {
            roots.extend(first_names(rest));
        }
    }
    roots
}

/// `a::b` gives `a`, and `{a::{b, c}, d}` gives `a` and `d`.
fn first_names(path: &str) -> Vec<String> {
    let name = |text: &str| text.trim_start().chars().take_while(|it| it.is_alphanumeric() || *it == '_').collect();
    if !path.starts_with('{') {
        return vec![name(path)];
    }
    let mut names: Vec<String> = Vec::new();
    let mut depth = 0;
    for (at, character) in path.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (character, depth) {
            (_, 0) => break,
            ('{' | ',', 1) => names.push(name(&path[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn a_layer_uses_only_the_layers_before_it() {
    let mut wrong = Vec::new();
    for (place, layer) in LAYERS.iter().enumerate() {
        for file in files_under(&Path::new(SOURCE).join(layer)) {
            if file.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let inside = file.strip_prefix(SOURCE).unwrap();
            let depth = inside.components().count() - usize::from(inside.ends_with("mod.rs"));
            // Unit tests sit one module deeper, where `super` means the file itself.
            let source = fs::read_to_string(&file).unwrap().replace("    use super::", "");
            for root in roots_used(&source, depth) {
                if root != SHARED && !LAYERS[..=place].contains(&root.as_str()) {
                    wrong.push(format!("{} uses crate::{root}", inside.display()));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_folder_is_a_layer() {
    let entries = fs::read_dir(SOURCE).unwrap().map(|entry| entry.unwrap());
    let folders: BTreeSet<_> = entries.filter(|it| it.path().is_dir()).map(|it| it.file_name()).collect();
    assert_eq!(folders, LAYERS.map(Into::into).into());
}

#[test]
fn a_use_is_found_however_it_is_written() {
    let source = "use crate::{base::{git, store::Store}, run};\nfn f() { crate::team::x(); super::super::server::y() }";
    assert_eq!(roots_used(source, 2), ["base", "run", "server", "team"].map(String::from).into());
}
