//! What a file's name says about it.

use super::paths::split;

const CODE_EXTENSIONS: &[&str] = &[
    "rs", "py", "go", "js", "mjs", "cjs", "ts", "java", "kt", "scala", "rb", "php", "cs", "swift", "c", "h", "cc",
    "cpp", "hpp", "ex", "exs", "dart", "lua", "zig", "hs", "sh", "sql", "tf", "pyx", "pyi", "cxx", "hh", "m", "mm",
    "pl", "pm", "r", "R", "jl", "ml", "erl", "clj", "fs", "groovy", "kts", "mts", "elm", "nim", "cu", "f90", "sol",
    "ps1", "bash", "vim", "el",
];
const DATA_EXTENSIONS: &[&str] =
    &["txt", "json", "yaml", "yml", "toml", "ini", "cfg", "conf", "xml", "csv", "proto", "graphql"];
const UNSEARCHED_EXTENSIONS: &[&str] =
    &["png", "jpg", "jpeg", "gif", "ico", "svg", "pdf", "woff", "woff2", "zip", "gz", "lock", "sum", "map", "mo", "po"];

pub(super) fn extension(path: &str) -> &str {
    split(path).1.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The name up to its first dot.
pub(super) fn stem(path: &str) -> &str {
    split(path).1.split('.').next().unwrap_or_default()
}

pub(super) fn is_code(path: &str) -> bool {
    is_frontend_file(path) || CODE_EXTENSIONS.contains(&extension(path))
}

/// The project's own code, which is neither a test nor an example.
pub(super) fn is_source(path: &str) -> bool {
    let is_illustration = |folder: &str| {
        matches!(folder, "doc" | "docs" | "example" | "examples" | "bench" | "benches" | "benchmarks" | "testing")
    };
    // Deeper down, `example` may be a Java package and `docs` a page of an app.
    let top = path.split_once('/').map_or("", |(top, _)| top);
    is_code(path) && !is_vendored(path) && !is_test(path) && !is_illustration(top)
}

/// Its folder's name says what it is about, and its own does not.
pub(super) fn is_entry_point(path: &str) -> bool {
    matches!(stem(path), "mod" | "index" | "__init__")
}

pub(super) fn is_frontend_file(path: &str) -> bool {
    matches!(extension(path), "tsx" | "jsx" | "vue" | "svelte" | "astro" | "html" | "css" | "scss")
}

pub(super) fn is_documentation(path: &str) -> bool {
    matches!(extension(path), "md" | "mdx" | "rst" | "adoc")
}

/// It records old names, and keeps them after a rename.
pub(super) fn is_changelog(path: &str) -> bool {
    !is_code(path)
        && ["changelog", "changes", "history", "news"].iter().any(|name| stem(path).eq_ignore_ascii_case(name))
}

/// Whether a word that ends like this is a file's name, even if there is no such file yet.
pub(super) fn has_file_extension(path: &str) -> bool {
    is_code(path) || is_documentation(path) || DATA_EXTENSIONS.contains(&extension(path))
}

pub(super) fn is_test(path: &str) -> bool {
    let (folder, name) = split(path);
    let stem = stem(path);
    folder.split('/').any(|part| matches!(part, "test" | "tests" | "__tests__" | "spec" | "e2e" | "testdata" | "Tests"))
        || name.contains(".test.")
        || name.contains(".spec.")
        || tested_stem(stem) != stem
        || matches!(stem, "tests" | "conftest")
}

/// `auth` for `test_auth`, `auth_test` or `AuthTest`.
pub(super) fn tested_stem(stem: &str) -> &str {
    let without_suffix = || ["_test", "_spec", "Test", "Tests"].iter().find_map(|suffix| stem.strip_suffix(suffix));
    stem.strip_prefix("test_").or_else(without_suffix).unwrap_or(stem)
}

/// Somebody else's code, or a build's output.
pub(super) fn is_vendored(path: &str) -> bool {
    let (folder, name) = split(path);
    folder.split('/').any(|part| matches!(part, "node_modules" | "vendor" | "third_party" | "dist" | ".venv"))
        || name.contains(".min.")
}

pub(super) fn is_searchable(path: &str) -> bool {
    let is_opaque = UNSEARCHED_EXTENSIONS.contains(&extension(path));
    !is_opaque && !is_vendored(path) && !path.ends_with("-lock.json") && !path.ends_with("-lock.yaml")
}
