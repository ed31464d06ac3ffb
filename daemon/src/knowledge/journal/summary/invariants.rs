//! What holds for the record of any conversation.

use std::collections::HashMap;

use super::{Draft, SessionFacts, Turn};

const LABELS: [&str; 4] = ["Asked:", "Decided:", "Reversed:", "Outcome:"];

/// A line of three dashes ends a turn.
pub(crate) fn record(bytes: &[u8]) {
    let record = record_of(&String::from_utf8_lossy(bytes).split("\n---\n").collect::<Vec<_>>());
    assert!(record.lines().all(|line| LABELS.iter().any(|label| line.starts_with(label))));
    assert!(record.len() < 16_000);
}

/// The turns alternate, and the user begins.
pub(super) fn record_of(said: &[&str]) -> String {
    let turn = |(index, text): (usize, &&str)| Turn {
        key: index.to_string(),
        speaker: ["user", "assistant"][index % 2].into(),
        text: (*text).into(),
        at: None,
    };
    Draft::new(SessionFacts { turns: said.iter().enumerate().map(turn).collect(), ..SessionFacts::default() })
        .text(&HashMap::new())
}
