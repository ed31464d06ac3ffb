//! What kind of file a path names.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;
use tommy_proto::text::decode;

use super::pattern;

/// Folders that builds usually write to.
pub(super) const BUILD_FOLDERS: [&str; 8] = ["dist", "build", "out", "lib", "bin", "obj", "target", ".next"];
const DEPENDENCY_FOLDERS: [&str; 6] = [".git", "node_modules", "site-packages", ".venv", "venv", "deps"];
const CODE: &str = "c cc cjs clj coffee cpp cs cts cxx dart ex go h hpp hs java js jsx kt lua m mjs ml mts php pl pm py \
                    pyx rb rs scala sh svelte swift ts tsx vue zig";

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:^|/)(?:(?:tests?|spec|__tests__|__snapshots__|testdata|e2e)/",
        r"|(?:test[_-][^/]*|tests?|[^/]*(?:[._-](?:tests?|spec)|[a-z]Tests?))\.[a-z]+$)",
    ))
});

pub(super) fn is_test(path: &str) -> bool {
    TEST.is_match(path) && !path.ends_with(".md")
}

pub(super) fn is_code(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|kind| CODE.split_whitespace().any(|known| kind == known))
}

/// The part of a file's name that it shares with what is built from it.
pub(super) fn stem(path: &Path) -> &OsStr {
    let name = path.file_name().unwrap_or_default();
    name.to_str().and_then(|name| name.split('.').find(|part| !part.is_empty())).map_or(name, OsStr::new)
}

/// Null if the folder has none that can be read. It blocks.
pub(super) fn package_json(folder: &Path) -> Value {
    json(&fs::read(folder.join("package.json")).unwrap_or_default())
}

pub(super) fn json(bytes: &[u8]) -> Value {
    serde_json::from_str(&decode(bytes)).unwrap_or_default()
}

/// Every file at or under `root`, ignored or not, but for installed dependencies. It blocks.
pub(super) fn under(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).filter_entry(|entry| !is_dependencies(entry.path()));
    let entries = walk.build().flatten();
    entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())).map(ignore::DirEntry::into_path)
}

pub(super) fn is_dependencies(path: &Path) -> bool {
    DEPENDENCY_FOLDERS.iter().any(|name| path.ends_with(name))
}
