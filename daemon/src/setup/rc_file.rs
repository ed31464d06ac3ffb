//! Tommy's block of aliases in a shell's start-up file. No I/O happens here.
//!
//! It works on bytes, since a shell does not mind what encoding a comment is in.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use memchr::memmem;
use regex::bytes::Regex;

use super::documents::Problem;

const BEGIN: &str = "# >>> Tommy's aliases: `tommy setup --alias --remove` takes them out\n";
const END: &str = "# <<< Tommy's aliases";

static ALIAS_LINE: LazyLock<regex::Regex> = LazyLock::new(|| {
    let pattern = r#"^(?:alias \S+ >/dev/null .* \|\||functions -q \S+; or) alias ([^=\s]+)=.* ([^\s'"]+)['"]$"#;
    regex::Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// bash and zsh.
    Bourne,
    Fish,
}

/// Each command that is typed, with the harness that Tommy is to start for it.
pub(super) type Aliases = BTreeMap<String, String>;

/// The aliases in Tommy's block.
pub(super) fn aliases_in(content: &[u8]) -> Result<Aliases, Problem> {
    let Some(block) = block(content)? else { return Ok(Aliases::new()) };
    let mut aliases = Aliases::new();
    let is_frame = |line: &str| {
        ["", BEGIN.trim_end(), END, "fi", "end"].contains(&line)
            || ["if command -v ", "if status is-interactive; and command -q "].iter().any(|it| line.starts_with(it))
    };
    for line in String::from_utf8_lossy(&content[block]).lines().map(str::trim).filter(|line| !is_frame(line)) {
        let found = ALIAS_LINE.captures(line).ok_or("a line of your own is between the marks of Tommy's aliases")?;
        aliases.insert(found[1].to_owned(), found[2].to_owned());
    }
    Ok(aliases)
}

/// The file with these aliases as Tommy's block. `None` stands for no file, so one that Tommy created goes again.
pub(super) fn with_aliases(
    content: Option<&[u8]>,
    aliases: &Aliases,
    syntax: Syntax,
    tommy: &str,
) -> Result<Option<Vec<u8>>, Problem> {
    let text = if aliases.is_empty() { None } else { Some(render(aliases, syntax, tommy)?.into_bytes()) };
    let Some(content) = content else { return Ok(text) };
    Ok(match (block(content)?, text) {
        (None, None) => Some(content.to_vec()),
        // This line break is always Tommy's, so it can go again whether or not the file ended in one.
        (None, Some(text)) => Some([content, b"\n", &text].concat()),
        (Some(old), Some(text)) => Some([&content[..old.start], &text, &content[old.end..]].concat()),
        (Some(old), None) if old.len() == content.len() => None,
        (Some(old), None) => Some(rejoin(&content[..old.start], &content[old.end..])),
    })
}

/// Whether the user's own lines make `name` an alias or a function.
pub(super) fn defines(content: &[u8], name: &str) -> bool {
    let name = regex::escape(name);
    let alias = format!(r#"([^#\n]*[;&|\s])?alias( +-\S*)* +['"]?{name}[= ]"#);
    let pattern = format!(r"(?m-u)^({alias}|[ \t]*function +{name}([\s({{;]|$)|[ \t]*{name} *\(\))");
    let ours = block(content).ok().flatten().unwrap_or(0..0);
    let is_in = |regex: Regex| regex.is_match(&content[..ours.start]) || regex.is_match(&content[ours.end..]);
    Regex::new(&pattern).is_ok_and(is_in)
}

/// Empty if there is no block.
pub(super) fn block_text(content: &[u8]) -> String {
    String::from_utf8_lossy(&content[block(content).ok().flatten().unwrap_or(0..0)]).into_owned()
}

fn block(content: &[u8]) -> Result<Option<Range<usize>>, Problem> {
    let Some(start) = memmem::find(content, BEGIN.trim_end().as_bytes()) else { return Ok(None) };
    let length = memmem::find(&content[start..], END.as_bytes()).ok_or(format!("the line `{END}` is missing"))?;
    let end = start + length + END.len();
    Ok(Some(start..memchr::memchr(b'\n', &content[end..]).map_or(content.len(), |rest| end + rest + 1)))
}

/// Drops the line break that came with the block, unless the user's later lines now need it.
fn rejoin(before: &[u8], after: &[u8]) -> Vec<u8> {
    let original = before.strip_suffix(b"\n").unwrap_or(before);
    let would_join_lines = !original.is_empty() && !original.ends_with(b"\n") && !after.is_empty();
    [if would_join_lines { before } else { original }, after].concat()
}

/// The shell checks for an alias or function of the user's, which may come from any file that this one reads. It also
/// checks for Tommy, so that the file still works where Tommy is not installed.
fn render(aliases: &Aliases, syntax: Syntax, tommy: &str) -> Result<String, Problem> {
    let quote = |text: &str| shlex::try_quote(text).map(String::from).map_err(|error| error.to_string());
    let tommy = quote(tommy)?;
    let mut lines = String::new();
    for (name, harness) in aliases {
        let alias = format!("alias {name}={}", quote(&format!("{tommy} {harness}"))?);
        lines += &match syntax {
            Syntax::Bourne => format!("  alias {name} >/dev/null 2>&1 || typeset -f {name} >/dev/null || {alias}\n"),
            Syntax::Fish => format!("  functions -q {name}; or {alias}\n"),
        };
    }
    Ok(match syntax {
        Syntax::Bourne => format!("{BEGIN}if command -v {tommy} >/dev/null; then\n{lines}fi\n{END}\n"),
        Syntax::Fish => format!("{BEGIN}if status is-interactive; and command -q {tommy}\n{lines}end\n{END}\n"),
    })
}
