//! `tommy generate`: writes the project's settings into the files that other agents read.

use std::{fs, io::ErrorKind, ops::Range, path::Path};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::corpus::{Generate, Generated, Target, TargetAction},
    text::one_line,
};

use super::rules::extract::{fence_of, outside_code};
use crate::{
    base::service::Context,
    state::config::{self, Config, Scope},
};

const BEGIN: &str = "<!-- TOMMY:BEGIN -->";
const END: &str = "<!-- TOMMY:END -->";

struct Adapter {
    name: &'static str,
    file: &'static str,
    /// What shows that the project uses this agent.
    detected_by: &'static str,
    /// What a new file starts with.
    preamble: &'static str,
}

const ADAPTERS: [Adapter; 4] = [
    Adapter { name: "claude", file: "CLAUDE.md", detected_by: "CLAUDE.md", preamble: "" },
    Adapter {
        name: "cursor",
        file: ".cursor/rules/tommy.mdc",
        detected_by: ".cursor",
        preamble: "---\ndescription: This project's Tommy settings\nalwaysApply: true\n---\n",
    },
    Adapter { name: "windsurf", file: ".windsurfrules", detected_by: ".windsurfrules", preamble: "" },
    Adapter { name: "copilot", file: ".github/copilot-instructions.md", detected_by: ".github", preamble: "" },
];

pub(super) async fn handle_generate(cx: Context, op: Generate) -> Result<Generated> {
    let asked_root = op.root.clone().unwrap_or_default();
    let yaml = op.tommy_yaml.as_ref().map(|path| path.as_path());
    let scope = Scope::with_yaml(&cx, asked_root.as_path(), yaml).await?;
    if let Some(error) = scope.config.yaml_error {
        return Err(error);
    }
    scope.show_warnings(&cx);
    let yaml_dir = if op.root.is_none() { scope.config.yaml_path.as_deref().and_then(Path::parent) } else { None };
    let root = yaml_dir.unwrap_or(&scope.dir).canonicalize()?;
    let block = block(&scope.config);
    let write_all = move || {
        let targets = ADAPTERS.iter().map(|adapter| {
            let (action, reason) = if op.create_missing || root.join(adapter.detected_by).exists() {
                let written = write(&root, adapter, &block, op.dry_run);
                written.map_or_else(|error| (TargetAction::Failed, Some(error.message)), |action| (action, None))
            } else {
                (TargetAction::Skipped, Some(format!("there is no {}", adapter.detected_by)))
            };
            Target { name: adapter.name.into(), path: adapter.file.into(), action, reason }
        });
        Generated { targets: targets.collect(), root: root.display().to_string(), dry_run: op.dry_run, block }
    };
    Ok(tokio::task::spawn_blocking(write_all).await?)
}

fn block(config: &Config) -> String {
    let switch = |on: bool| if on { "on" } else { "off" }.to_owned();
    let rows = [
        ("Project", config.project_name.clone().unwrap_or_default()),
        ("Project key", config.project_key.clone().unwrap_or_default()),
        ("Memory namespace", config.shared_namespace().to_owned()),
        ("Design docs, whose rules apply to all work", config.design_docs.join(", ")),
        ("Corpus gate", switch(config.corpus_gate)),
        ("Auto-ingest", switch(config.auto_ingest)),
        ("Merge gate", switch(config.merge_gate)),
        ("Wave limit", if config.wave_limit == 0 { "none".into() } else { config.wave_limit.to_string() }),
        ("Harness", config.harness.clone()),
        ("Default model", config.default_model.clone()),
        ("Smart routing", switch(config.smart_routing)),
    ];
    // `<!--` is escaped, so that a value cannot contain the block's end marker.
    let row =
        |(name, value): &(&str, String)| format!("- {name}: {}\n", one_line(value, 2000).replace("<!--", "&lt;!--"));
    format!(
        "{BEGIN}\n<!-- Do not edit this block. Change tommy.yaml, then run `tommy generate`. -->\n\n\
         ## Tommy settings\n\n{}\n{END}",
        rows.iter().filter(|(_, value)| !value.is_empty()).map(row).collect::<String>()
    )
}

fn write(root: &Path, adapter: &Adapter, block: &str, dry_run: bool) -> Result<TargetAction> {
    let path = root.join(adapter.file);
    // A cloned repository could point any part of the path at the user's own files.
    let existing_part = path.ancestors().find(|part| part.symlink_metadata().is_ok()).unwrap_or(root);
    config::inside(root, existing_part)?;
    let (old, action) = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => (adapter.preamble.into(), TargetAction::Created),
        read => (read.doing("read", &path)?, TargetAction::Updated),
    };
    let new = with_block(&old, block)
        .ok_or_else(|| Error::new(Code::Config, format!("{} is not text that can be edited safely", path.display())))?;
    if new == old {
        return Ok(TargetAction::UpToDate);
    }
    if !dry_run {
        config::replace_file(&path, &new, 0o644)?;
    }
    Ok(action)
}

/// The file with `block` in it and every other byte as it was, or `None` if that cannot be promised.
fn with_block(file: &[u8], block: &str) -> Option<Vec<u8>> {
    // Without a byte order mark, this gives each byte a character of its own, so any encoding is written back exactly.
    let (text, encoding, _) = WINDOWS_1252.decode(file);
    let mark = file.strip_suffix(&encode(&text, encoding)[..])?;
    if text.contains('\0') {
        return None;
    }
    let block = if mark.is_empty() { WINDOWS_1252.decode(block.as_bytes()).0 } else { block.into() };
    Some([mark, &encode(&splice(&text, &block), encoding)].concat())
}

fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        encoding.encode(text).0.into_owned()
    }
}

/// `text` with `block` in place of the old one, or else after it, in the file's own line ends.
fn splice(text: &str, block: &str) -> String {
    let newline = if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" };
    let block = block.replace('\n', newline);
    if let Some(old) = find_block(text) {
        return [&text[..old.start], &block, &text[old.end..]].concat();
    }
    let line_ends = text.chars().rev().filter(|c| *c != '\r').take_while(|c| *c == '\n').count();
    let gap = if text.is_empty() { 0 } else { 2usize.saturating_sub(line_ends) };
    [text, &newline.repeat(gap), &block, newline].concat()
}

/// The first END and the nearest BEGIN before it, so that a stray marker never takes the user's text into the block.
/// Markers in code only describe the block.
fn find_block(text: &str) -> Option<Range<usize>> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut begin = None;
    let mut offset = 0;
    let mut code_ends = 0;
    for (number, line) in lines.iter().enumerate() {
        if number >= code_ends
            && let Some(open) = fence_of(line.trim())
        {
            let closes = |later: &&str| fence_of(later.trim()).is_some_and(|close| close.starts_with(open));
            code_ends = lines[number + 1..].iter().position(closes).map_or(0, |length| number + length + 2);
        }
        if number >= code_ends {
            begin = outside_code(line, BEGIN).map(|at| offset + at).or(begin);
            if let Some((begin, end)) = begin.zip(outside_code(line, END)).filter(|(begin, end)| *begin < offset + end)
            {
                return Some(begin..offset + end + END.len());
            }
        }
        offset += line.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn text_with_no_block_is_kept_whole_by_every_later_run(
            text in "(<!-- TOMMY:END -->\n)?(<!-- TOMMY:BEGIN -->|```|`|é|mine|\r\n|\n){0,20}",
        ) {
            let first = format!("{BEGIN}\none\n{END}");
            let second = format!("{BEGIN}\ntwo\n{END}");
            let once = splice(&text, &first);
            prop_assert!(once.starts_with(&text));
            prop_assert_eq!(splice(&once, &second), once.replace("one", "two"));
        }
    }
}
