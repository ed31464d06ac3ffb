//! Globs from settings, rules and plans.

use globset::{Glob, GlobBuilder};

/// Limit (settings): Bytes in a glob. It is refused.
const LONGEST: usize = 4096;
/// Limit (settings): Groups of `{…}` in a glob. It is refused.
const MOST_GROUPS: usize = 64;

/// A glob that is sure to compile. globset panics if the regular expression for one is too large or too deep.
pub(crate) fn glob(pattern: &str, star_crosses_folders: bool) -> Result<Glob, String> {
    if pattern.len() > LONGEST || pattern.matches('{').count() > MOST_GROUPS {
        return Err(format!("it has over {LONGEST} bytes, or over {MOST_GROUPS} groups in braces"));
    }
    GlobBuilder::new(pattern).literal_separator(!star_crosses_folders).build().map_err(|error| error.kind().to_string())
}
