//! Cuts a record into pieces that memnos takes, and tags each so that recall can tell what it is.
//!
//! memnos returns only a memory's text, so the tag is its last line: `[tommy note decision <id> 1/2 <project>]`.
//! Every word in it is shorter than the 28 characters at which memnos starts to redact.

use super::digest;

/// Well below memnos's 20,000 characters, which also keeps the request within its size when every byte is escaped.
/// Limit (teams): Bytes in a note or turn for memnos. It is sent in numbered pieces.
const PIECE_BYTES: usize = 8000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Tag {
    pub is_journal: bool,
    pub kind: String,
    pub id: String,
    pub project: String,
}

/// The tagged pieces, in order.
pub(super) fn pieces(text: &str, tag: &Tag) -> Vec<String> {
    // PostgreSQL cannot store a NUL, and memnos answers one with a 500.
    let text = text.replace('\0', "\u{fffd}");
    let Tag { kind, id, project, .. } = tag;
    let origin = if tag.is_journal { "journal" } else { "note" };
    let parts = split(&text);
    let count = parts.len();
    let tagged = |(part, number)| format!("{part}\n[tommy {origin} {kind} {id} {number}/{count} {project}]");
    parts.into_iter().zip(1..).map(tagged).collect()
}

/// The text without its tag, and the tag if it has one.
pub(super) fn untag(content: &str) -> (&str, Option<Tag>) {
    let (text, last_line) = content.rsplit_once('\n').unwrap_or(("", content));
    let words = last_line.strip_prefix("[tommy ").and_then(|rest| rest.strip_suffix(']')).unwrap_or_default();
    match words.split(' ').collect::<Vec<_>>()[..] {
        [origin @ ("note" | "journal"), kind, id, _, project] if is_word(id) && is_word(kind) => {
            let is_journal = origin == "journal";
            (text, Some(Tag { is_journal, kind: kind.into(), id: id.into(), project: project.into() }))
        }
        _ => (content, None),
    }
}

/// `name` itself if it can stand in a tag, and otherwise its digest.
pub(super) fn word(name: &str) -> String {
    if is_word(name) { name.to_owned() } else { digest(&[name]) }
}

pub(super) fn is_word(name: &str) -> bool {
    (1..28).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Cuts after a paragraph, line or word where one ends in the second half of a piece.
fn split(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > PIECE_BYTES {
        let window = &text[..text.floor_char_boundary(PIECE_BYTES)];
        let after = |gap: &str| window.rfind(gap).filter(|&at| at > PIECE_BYTES / 2).map(|at| at + gap.len());
        let (part, rest) = text.split_at(["\n\n", "\n", " "].into_iter().find_map(after).unwrap_or(window.len()));
        parts.push(part);
        text = rest;
    }
    parts.push(text);
    parts
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pieces_fit_and_add_up_to_the_text(unit in "[^\\x00]{1,40}[ \n]?", repeats in 1..900usize, id in ".{0,40}") {
            let text = unit.repeat(repeats);
            let tag = Tag { is_journal: true, kind: "turn".into(), id: word(&id), project: digest(&["app"]) };
            let mut whole = String::new();
            for piece in pieces(&text, &tag) {
                prop_assert!(piece.len() < PIECE_BYTES + 120);
                let (part, found) = untag(&piece);
                prop_assert_eq!(found.as_ref(), Some(&tag));
                whole.push_str(part);
            }
            prop_assert_eq!(whole, text);
        }

        #[test]
        fn text_that_only_looks_tagged_is_left_alone(text in "[a-z\n]{0,9}\\[tommy note( [a-z]{0,3}){0,3}\\]") {
            prop_assert_eq!(untag(&text), (text.as_str(), None));
        }
    }
}
