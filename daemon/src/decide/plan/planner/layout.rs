//! Where a project keeps its tests, its frontend and backend, and its API contract.

use std::collections::HashMap;

use crate::decide::plan::{
    file_kind::{extension, is_frontend_file, is_test, is_vendored, stem, tested_stem},
    listing::Listing,
    paths::{self, split},
};

/// The existing tests of `source`, or else the file that the project's habits would put them in.
pub(super) fn tests_for(listing: &Listing, tests: &[&String], source: &str) -> Vec<String> {
    let folder = split(source).0;
    let name = stem(source);
    let kind = extension(source);
    let family = |kind: &str| kind.trim_end_matches('x').to_owned();
    let shared = |test: &str| test.split('/').zip(source.split('/')).take_while(|(a, b)| a == b).count();
    let same_language = || tests.iter().filter(|test| family(extension(test)) == family(kind));
    if let Some(own) = same_language().filter(|test| tested_stem(stem(test)) == name).max_by_key(|test| shared(test)) {
        return vec![(*own).clone()];
    }
    let nearest = same_language()
        .filter(|test| !matches!(stem(test), "conftest" | "__init__"))
        .rev()
        .max_by_key(|test| shared(test));
    let test_folder = nearest.map(|test| split(test).0).filter(|folder| is_test(&format!("{folder}/x")));
    let beside = |folder: &str, file: String| if folder.is_empty() { file } else { format!("{folder}/{file}") };
    let path = match kind {
        "go" => beside(folder, format!("{name}_test.go")),
        "py" if nearest.is_some() => beside(test_folder.unwrap_or(folder), format!("test_{name}.py")),
        "py" => format!("tests/test_{name}.py"),
        "rs" => {
            let package =
                paths::with_parent_folders(folder).filter(|dir| listing.has(&format!("{dir}/Cargo.toml"))).last();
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
pub(super) fn frontend_and_backend(listing: &Listing) -> (Option<&str>, Option<&str>) {
    let busiest = |weight: &dyn Fn(&str) -> usize| {
        let mut totals: HashMap<&str, usize> = HashMap::new();
        for path in listing.sources().filter(|path| !paths::area(path).is_empty() && weight(path) > 0) {
            *totals.entry(paths::area(path)).or_default() += weight(path);
        }
        totals.into_iter().max_by_key(|&(area, total)| (total, area)).map(|(area, _)| area)
    };
    // A folder name such as "frontend" outweighs any number of files.
    let named = |path: &str, names: &[&str]| 1_000_000 * usize::from(names.contains(&split(paths::area(path)).1));
    let frontend = busiest(&|path| named(path, &["frontend", "web", "ui"]) + usize::from(is_frontend_file(path)));
    let backend = busiest(&|path| {
        let is_frontend = Some(paths::area(path)) == frontend || is_frontend_file(path);
        if is_frontend { 0 } else { named(path, &["backend", "server", "api"]) + 1 }
    });
    (frontend, backend)
}

/// The project's API contract, or a name for one that fits any stack.
pub(super) fn contract(listing: &Listing) -> String {
    let is_contract = |path: &&String| {
        matches!(stem(path), "openapi" | "swagger") && matches!(extension(path), "yaml" | "yml" | "json")
            || split(path).1 == "schema.graphql"
    };
    let own = listing.files.iter().filter(is_contract).filter(|path| !is_vendored(path)).min_by_key(|path| path.len());
    own.cloned().unwrap_or_else(|| "openapi.yaml".to_owned())
}
