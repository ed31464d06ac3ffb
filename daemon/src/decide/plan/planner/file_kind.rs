//! What a file's name says about it.

use crate::decide::plan::paths::split;

const CODE_EXTENSIONS: &[&str] = &[
    "rs", "py", "go", "js", "mjs", "cjs", "ts", "java", "kt", "scala", "rb", "php", "cs", "swift", "c", "h", "cc",
    "cpp", "hpp", "ex", "exs", "dart", "lua", "zig", "hs", "sh", "sql", "tf",
];
const DATA_EXTENSIONS: &[&str] =
    &["txt", "json", "yaml", "yml", "toml", "ini", "cfg", "conf", "xml", "csv", "proto", "graphql"];
const UNSEARCHED_EXTENSIONS: &[&str] =
    &["png", "jpg", "jpeg", "gif", "ico", "svg", "pdf", "woff", "woff2", "zip", "gz", "lock", "sum", "map"];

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

pub(super) fn is_frontend_file(path: &str) -> bool {
    matches!(extension(path), "tsx" | "jsx" | "vue" | "svelte" | "astro" | "html" | "css" | "scss")
}

pub(super) fn is_documentation(path: &str) -> bool {
    matches!(extension(path), "md" | "mdx" | "rst" | "adoc")
}

/// Whether a word that ends like this is a file's name, even if there is no such file yet.
pub(super) fn has_file_extension(path: &str) -> bool {
    is_code(path) || is_documentation(path) || DATA_EXTENSIONS.contains(&extension(path))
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
