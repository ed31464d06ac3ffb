//! A handoff record as text in memnos: a mark, then JSON that memnos's redaction cannot break.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tommy_proto::{Code, Error, Result};

use crate::team::memnos::HANDOFF_MARK;

/// memnos's limit for one memory, in characters.
/// Limit (teams): Characters in a handoff with a later note, as stored. It is refused.
const LONGEST: usize = 20_000;
/// Every later record repeats the offer, and needs room for its note.
/// Limit (teams): Characters in a handoff's offer, as stored. It is refused.
const LONGEST_OFFER: usize = 16_000;
/// memnos redacts 28 letters and digits in a row as a secret. An escape breaks such a run, but adds five to the next.
const LONGEST_RUN: usize = 27;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub handoff_id: String,
    pub task_id: String,
    pub state: String,
    pub to_harness: String,
    pub context_summary: String,
    pub expected_deliverable: String,
    pub priority: String,
    pub hop: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context_bundle: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_by: Option<Author>,
    /// Where it was offered.
    #[serde(rename = "offered_in", skip_serializing_if = "Option::is_none")]
    pub project: Option<Project>,
    /// Other programs' fields, which every transition carries forward.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

/// tommy-orchestrator copies this into its own transitions, so it says which hop it is true of.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Author {
    pub name: String,
    pub hop: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Project {
    /// Means something only on the offerer's machine.
    pub id: String,
    pub origin: Option<String>,
}

pub(super) fn encode(record: &Record) -> Result<String> {
    let text = format!("{HANDOFF_MARK} {}", escape_for_memnos(&serde_json::to_string(record)?));
    fits(&text, LONGEST, "shorten the note")?;
    Ok(text)
}

/// None for anything that is not a record.
pub(super) fn decode(text: &str) -> Option<Record> {
    let json = text.strip_prefix(HANDOFF_MARK)?;
    let record = serde_json::from_str(json).or_else(|_| serde_json::from_str(&repair_redacted(json))).ok();
    record.filter(|record: &Record| !record.handoff_id.is_empty() && !record.state.is_empty())
}

pub(super) fn check_offer(record: &Record) -> Result<()> {
    let text = escape_for_memnos(&serde_json::to_string(record)?);
    fits(&text, LONGEST_OFFER, "shorten the summary, and put the details in a file or in notes")
}

/// Adds a line to an offer's context if there is room for it.
pub(super) fn bundle(record: &mut Record, line: &str) {
    let before = record.context_bundle.len();
    record.context_bundle.extend([if before == 0 { "" } else { "\n" }, line]);
    if check_offer(record).is_err() {
        record.context_bundle.truncate(before);
    }
}

fn fits(text: &str, limit: usize, remedy: &str) -> Result<()> {
    let size = text.chars().count();
    let too_large = || format!("the handoff takes {size} characters as stored, and the limit is {limit}");
    if size <= limit { Ok(()) } else { Err(Error::new(Code::TooLarge, too_large()).next(remedy)) }
}

/// The same JSON, spelled so that memnos finds nothing in it whose redaction would take a quote or half an escape.
/// Secrets are gone by now; what this saves is paths, commit hashes and the record's own structure.
fn escape_for_memnos(json: &str) -> String {
    let mut output = String::new();
    let mut in_string = false;
    let mut run = 0;
    let mut chars = json.chars();
    while let Some(c) = chars.next() {
        let is_run = c.is_ascii_alphanumeric() || "_-+/=".contains(c);
        // `token=…` and `token: …` are credentials to memnos, and `-----BEGIN` may open a match that spans strings.
        let is_risky = matches!(c, ':' | '=') || (c == '-' && output.ends_with('-')) || (is_run && run == LONGEST_RUN);
        let spelled_out = match c {
            '\\' => match chars.next().unwrap_or_default() {
                // With the letters after them, these could read as `rk_live_…` or `bearer …`.
                'r' => Some('\r'),
                'b' => Some('\u{8}'),
                'u' => {
                    u32::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16).ok().and_then(char::from_u32)
                }
                escaped => {
                    output.extend([c, escaped]);
                    run = usize::from(escaped.is_ascii_alphabetic());
                    continue;
                }
            },
            _ if in_string && is_risky => Some(c),
            _ => None,
        };
        if let Some(c) = spelled_out {
            let _ = write!(output, "\\u{:04x}", u32::from(c));
            run = "uXXXX".len();
        } else {
            output.push(c);
            in_string ^= c == '"';
            run = if is_run { run + 1 } else { 0 };
        }
    }
    output
}

/// Undoes the two ways in which redaction breaks tommy-orchestrator's records: a swallowed letter of an escape, and a
/// swallowed closing quote.
fn repair_redacted(json: &str) -> String {
    const CREDENTIAL: &str = "[REDACTED:credential]";
    let mut parts = json.trim_end().split("[REDACTED");
    let mut repaired = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if (repaired.len() - repaired.trim_end_matches('\\').len()) % 2 == 1 {
            repaired.push('n');
        }
        repaired.extend(["[REDACTED", part]);
    }
    let repaired = repaired.replace(&format!("{CREDENTIAL}, \""), &format!("{CREDENTIAL}\", \""));
    repaired.strip_suffix(&format!("{CREDENTIAL}}}")).map_or(repaired.clone(), |rest| format!("{rest}{CREDENTIAL}\"}}"))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_record_reads_back_and_offers_memnos_nothing_to_redact(
            summary in r#"([a-z0-9/_-]{0,70}|token=|password: |-----|[\n\r\x08\x00\x1b"\\é]|.){0,12}"#,
        ) {
            let record = Record { handoff_id: "1".into(), state: "offered".into(), context_summary: summary, ..Record::default() };
            let text = encode(&record).unwrap();
            prop_assert_eq!(decode(&text), Some(record));
            let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+/=".contains(c));
            prop_assert!(runs.all(|run| run.len() <= LONGEST_RUN), "{}", text);
            prop_assert!(!text.contains('=') && !text.contains("password:") && !text.contains("--"), "{}", text);
        }

        #[test]
        fn no_text_makes_decoding_panic(rest in r#"(\[REDACTED(:credential\])?|[\\"{}, ]|.){0,20}"#) {
            prop_assert_eq!(decode(&format!("{HANDOFF_MARK} {rest}")), None);
        }
    }

    #[test]
    fn records_that_redaction_broke_are_mended() {
        let broken = r#"{"handoff_id": "a1", "state": "offered", "context_summary": "see\[REDACTED:high_entropy] pwd=[REDACTED:credential], "hop": 1, "note": "token=[REDACTED:credential]}"#;
        let record = decode(&format!("{HANDOFF_MARK} {broken}")).unwrap();
        assert_eq!(record.context_summary, "see\n[REDACTED:high_entropy] pwd=[REDACTED:credential]");
        assert_eq!(record.note.as_deref(), Some("token=[REDACTED:credential]"));
    }
}
