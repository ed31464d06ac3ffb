//! The manual: its links, and the page of limits that is made from the source.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::assert_page_is_current;
use crate::support::files_under;

const LIMITS_OPENING: &str = "# Limits

This page is generated from the constants in the source. Limits that you can change are in
[Configuration](configuration.md).

The libraries add a few. JSON may nest 128 levels, or 512 in an editor's settings. YAML may have 64 levels, 250,000
values, 64 MiB, 50,000 aliases and 10,000 merges. A rule's pattern may compile to 10 MiB.
";

fn files(folder: &str, extension: &str) -> impl Iterator<Item = PathBuf> {
    let all = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    all.into_iter().filter(move |path| path.extension().is_some_and(|it| it == extension))
}

/// A constant is listed if the line above it reads `/// Limit (AREA): What is counted. What happens past it.`
#[test]
fn the_page_of_limits_has_the_value_of_every_marked_constant() {
    let mut areas = BTreeMap::<String, Vec<String>>::new();
    for file in ["client/src", "daemon/src", "proto/src"].iter().flat_map(|folder| files(folder, "rs")) {
        for marked in fs::read_to_string(&file).unwrap().split("/// Limit (").skip(1) {
            let (area, row) =
                limit(marked).unwrap_or_else(|| panic!("{file:?} has an unreadable limit: {marked:.200}"));
            areas.entry(area[..1].to_uppercase() + &area[1..]).or_default().push(row);
        }
    }
    let mut page = LIMITS_OPENING.to_owned();
    for (area, mut rows) in areas {
        rows.sort();
        page += &format!("\n## {area}\n\n| What | Limit | Past it |\n|---|---|---|\n{}", rows.concat());
    }
    assert_page_is_current("limits.md", &page);
}

/// The area, and the row of its table.
fn limit(marked: &str) -> Option<(&str, String)> {
    let (comment, code) = marked.split_once('\n')?;
    let (area, sentences) = comment.split_once("): ")?;
    let (what, past_it) = sentences.split_once(". ")?;
    let (_, expression) = code.lines().next()?.strip_suffix(';')?.split_once(" = ")?;
    Some((area, format!("| {what} | {} | {past_it} |\n", shown(expression)?)))
}

/// Reads a number, a product or shift of two, or a `Duration` of those.
fn shown(expression: &str) -> Option<String> {
    let (constructor, arithmetic) = expression.trim_end_matches(')').rsplit_once('(').unwrap_or(("", expression));
    let number = |text: &str| text.replace('_', "").parse::<u64>().ok();
    let value = match arithmetic.split(' ').collect::<Vec<_>>()[..] {
        [only] => number(only)?,
        [left, "*", right] => number(left)? * number(right)?,
        [left, "<<", right] => number(left)? << number(right)?,
        _ => return None,
    };
    let units: &[(u64, &str)] = match constructor {
        "" => &[(1 << 30, " GiB"), (1 << 20, " MiB"), (1 << 10, " KiB"), (1, "")],
        "Duration::from_secs" => &[(86_400, " days"), (3600, " h"), (60, " min"), (1, " s")],
        "Duration::from_millis" => &[(1, " ms")],
        _ => return None,
    };
    let (size, unit) = units.iter().find(|(size, _)| value.is_multiple_of(*size))?;
    Some(format!("{}{unit}", value / size))
}

#[test]
fn no_link_in_the_manual_is_broken() {
    let readme = Path::new(env!("CARGO_MANIFEST_DIR")).join("README.md");
    let mut broken = Vec::new();
    for page in files("docs", "md").chain([readme]) {
        let text = prose(&page);
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).iter().any(|it| it == anchor) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = prose(page).to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    headings.map(|it| it.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")).collect()
}
