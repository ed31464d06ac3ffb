//! What holds for any diagram, any document and any two versions of a file.

use std::{collections::HashSet, io::Cursor};

use tommy_proto::ops::corpus::Check;

use super::{
    mermaid,
    rules::{Draft, check::Compiled, extract, wording},
    tree::lines::{Comparison, Version},
};
use crate::state::config::decode;

pub(crate) fn mermaid(bytes: &[u8]) {
    let text = decode(bytes).replace('\u{feff}', "");
    let Ok(flow) = mermaid::read(&text) else { return };
    are_single_lines_of(&text, &flow.rules);
    assert!(flow.rules.is_sorted_by_key(|rule| rule.line));
    assert!(!flow.warnings.iter().any(|warning| warning.contains(char::is_control)));
    assert_eq!(mermaid::read(&text.replace('\n', "\r\n")).unwrap().rules, flow.rules);

    if mermaid::has_header(&text) && !text.contains("```") && !text.contains("~~~") {
        let page = mermaid::read(&format!("A->>B: prose\n```mermaid\n{text}\n```\nA->>B: prose")).unwrap();
        assert!(page.rules.iter().map(|rule| &rule.content).eq(flow.rules.iter().map(|rule| &rule.content)));
    }
}

pub(crate) fn document(bytes: &[u8]) {
    let text = decode(bytes);
    let Ok(rules) = extract::rules(&text) else { return };
    are_single_lines_of(&text, &rules);
    let mut seen = HashSet::new();
    for rule in &rules {
        match &rule.check {
            None => assert!(wording::kind(&rule.content).is_some() && seen.insert(&rule.content), "{rule:?}"),
            Some(check) => assert_eq!(Compiled::new(check).is_err(), matches!(check, Check::Invalid { .. })),
        }
    }
    assert_eq!(extract::rules(&text.replace('\n', "\r\n")).unwrap(), rules);
    if !text.contains("~~~~") {
        assert_eq!(extract::rules(&format!("~~~~\n{text}\n~~~~")).unwrap(), []);
    }
}

fn are_single_lines_of(text: &str, rules: &[Draft]) {
    for rule in rules {
        assert!(!rule.content.contains(char::is_control), "{rule:?}");
        assert!((1..=text.lines().count()).contains(&(rule.line.unwrap() as usize)), "{rule:?}");
    }
}

/// A form feed parts the old version from the new. The unchanged lines are exactly those that the two share.
pub(crate) fn changes(bytes: &[u8]) {
    let mut versions = bytes.splitn(2, |byte| *byte == b'\x0c');
    let old = versions.next().unwrap_or_default();
    let new = versions.next().unwrap_or_default();
    let [(kept_of_old, removed), (kept_of_new, added)] = compare(old, new);
    assert_eq!(kept_of_old, kept_of_new);
    assert!(!removed.iter().any(|line| added.contains(line)));

    let mut text = String::new();
    let mut alone = Comparison::new(Cursor::new(new), Cursor::new(new)).unwrap().new;
    alone.visit(|line| text.extend([line.text, "\n"])).unwrap();
    assert_eq!(kept_of_new.len() + added.len(), text.matches('\n').count());
    let from_notepad = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let from_notepad: Vec<u8> = from_notepad.encode_utf16().flat_map(u16::to_be_bytes).collect();
    // The decoder drops a doubled byte order mark from UTF-16, but only a single one from UTF-8.
    assert!(text.starts_with('\u{feff}') || compare(new, &from_notepad).iter().all(|(_, changed)| changed.is_empty()));
}

/// For each version, its unchanged lines, sorted, and its changed ones.
fn compare(old: &[u8], new: &[u8]) -> [(Vec<String>, Vec<String>); 2] {
    let Comparison { old, new } = Comparison::new(Cursor::new(old), Cursor::new(new)).unwrap();
    [old, new].map(|mut version: Version<_>| {
        let mut lines = [Vec::new(), Vec::new()];
        version.visit(|line| lines[usize::from(line.is_changed)].push(line.text.to_owned())).unwrap();
        lines[0].sort();
        lines.into()
    })
}
