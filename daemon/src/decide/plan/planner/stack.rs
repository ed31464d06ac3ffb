//! What a file's name says about it, and where a project keeps each kind of file.

use std::collections::HashMap;

use super::index::Index;
use crate::decide::plan::paths::{self, split};

pub(super) fn extension(path: &str) -> &str {
    split(path).1.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The name up to its first dot.
pub(super) fn stem(path: &str) -> &str {
    split(path).1.split('.').next().unwrap_or_default()
}

pub(super) fn is_code(path: &str) -> bool {
    is_interface(path)
        || matches!(
            extension(path),
            "rs" | "py"
                | "go"
                | "js"
                | "mjs"
                | "cjs"
                | "ts"
                | "java"
                | "kt"
                | "scala"
                | "rb"
                | "php"
                | "cs"
                | "swift"
                | "c"
                | "h"
                | "cc"
                | "cpp"
                | "hpp"
                | "ex"
                | "exs"
                | "dart"
                | "lua"
                | "zig"
                | "hs"
                | "sh"
                | "sql"
                | "tf"
        )
}

fn is_interface(path: &str) -> bool {
    matches!(extension(path), "tsx" | "jsx" | "vue" | "svelte" | "astro" | "html" | "css" | "scss")
}

pub(super) fn is_documentation(path: &str) -> bool {
    matches!(extension(path), "md" | "mdx" | "rst" | "adoc")
}

/// Whether a word that ends like this is a file's name, even if there is no such file yet.
pub(super) fn has_file_extension(path: &str) -> bool {
    is_code(path)
        || is_documentation(path)
        || matches!(
            extension(path),
            "txt" | "json" | "yaml" | "yml" | "toml" | "ini" | "cfg" | "conf" | "xml" | "csv" | "proto" | "graphql"
        )
}

pub(super) fn is_test(path: &str) -> bool {
    let (folder, name) = split(path);
    let stem = stem(path);
    folder.split('/').any(|part| matches!(part, "test" | "tests" | "__tests__" | "spec" | "e2e"))
        || name.contains(".test.")
        || name.contains(".spec.")
        || tested_stem(stem) != stem
        || matches!(stem, "tests" | "conftest")
}

/// `auth` for `test_auth`, `auth_test` or `AuthTest`.
fn tested_stem(stem: &str) -> &str {
    let without_suffix = || ["_test", "_spec", "Test", "Tests"].iter().find_map(|suffix| stem.strip_suffix(suffix));
    stem.strip_prefix("test_").or_else(without_suffix).unwrap_or(stem)
}

/// Somebody else's code, or a build's output.
pub(super) fn is_foreign(path: &str) -> bool {
    let (folder, name) = split(path);
    folder.split('/').any(|part| matches!(part, "node_modules" | "vendor" | "third_party" | "dist" | ".venv"))
        || name.contains(".min.")
}

pub(super) fn is_searchable(path: &str) -> bool {
    let is_opaque = matches!(
        extension(path),
        "png"
            | "jpg"
            | "jpeg"
            | "gif"
            | "ico"
            | "svg"
            | "pdf"
            | "woff"
            | "woff2"
            | "zip"
            | "gz"
            | "lock"
            | "sum"
            | "map"
    );
    !is_opaque && !is_foreign(path) && !path.ends_with("-lock.json") && !path.ends_with("-lock.yaml")
}

/// The existing tests of `source`, or else the file that the project's habits would put them in.
pub(super) fn tests_for(index: &Index, tests: &[&String], source: &str) -> Vec<String> {
    let (folder, name, kind) = (split(source).0, stem(source), extension(source));
    let family = |kind: &str| kind.trim_end_matches('x').to_owned();
    let shared = |test: &str| test.split('/').zip(source.split('/')).take_while(|(a, b)| a == b).count();
    let kin = || tests.iter().filter(|test| family(extension(test)) == family(kind));
    if let Some(own) = kin().filter(|test| tested_stem(stem(test)) == name).max_by_key(|test| shared(test)) {
        return vec![(*own).clone()];
    }
    let nearest =
        kin().filter(|test| !matches!(stem(test), "conftest" | "__init__")).rev().max_by_key(|test| shared(test));
    let test_folder = nearest.map(|test| split(test).0).filter(|folder| is_test(&format!("{folder}/x")));
    let beside = |folder: &str, file: String| if folder.is_empty() { file } else { format!("{folder}/{file}") };
    let path = match kind {
        "go" => beside(folder, format!("{name}_test.go")),
        "py" if nearest.is_some() => beside(test_folder.unwrap_or(folder), format!("test_{name}.py")),
        "py" => format!("tests/test_{name}.py"),
        "rs" => {
            let package =
                paths::with_parent_folders(folder).filter(|dir| index.has(&format!("{dir}/Cargo.toml"))).last();
            beside(package.unwrap_or(""), format!("tests/{name}.rs"))
        }
        "js" | "jsx" | "mjs" | "ts" | "tsx" => {
            let marker = if nearest.is_some_and(|test| test.contains(".spec.")) { "spec" } else { "test" };
            beside(test_folder.unwrap_or(folder), format!("{name}.{marker}.{kind}"))
        }
        // The agent knows this language's habits better than a guess would.
        _ => return Vec::new(),
    };
    vec![path]
}

/// The areas that hold most of the interface and most of the other code.
pub(super) fn frontend_and_backend(index: &Index) -> (Option<&str>, Option<&str>) {
    let busiest = |weight: &dyn Fn(&str) -> usize| {
        let mut totals: HashMap<&str, usize> = HashMap::new();
        for path in index.sources().filter(|path| !paths::area(path).is_empty() && weight(path) > 0) {
            *totals.entry(paths::area(path)).or_default() += weight(path);
        }
        totals.into_iter().max_by_key(|&(area, total)| (total, area)).map(|(area, _)| area)
    };
    // A telling name outweighs any number of files.
    let named = |path: &str, names: &[&str]| 1_000_000 * usize::from(names.contains(&split(paths::area(path)).1));
    let frontend = busiest(&|path| named(path, &["frontend", "web", "ui"]) + usize::from(is_interface(path)));
    let backend = busiest(&|path| match Some(paths::area(path)) == frontend || is_interface(path) {
        true => 0,
        false => named(path, &["backend", "server", "api"]) + 1,
    });
    (frontend, backend)
}

/// The project's API contract, or a name for one that fits any stack.
pub(super) fn contract(index: &Index) -> String {
    let is_contract = |path: &&String| {
        matches!(stem(path), "openapi" | "swagger") && matches!(extension(path), "yaml" | "yml" | "json")
            || split(path).1 == "schema.graphql"
    };
    let own = index.files.iter().filter(is_contract).filter(|path| !is_foreign(path)).min_by_key(|path| path.len());
    own.cloned().unwrap_or_else(|| "openapi.yaml".to_owned())
}
