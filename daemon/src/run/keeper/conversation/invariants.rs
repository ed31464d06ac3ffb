//! What holds for any bytes on the control channel.

use super::control_messages;
pub(crate) use crate::run::keeper::terminal::invariants::terminal;
use crate::{base::agent::AgentEvent, run::keeper::process::lines::Lines};

/// Low, so that short inputs reach it.
const LONGEST_LINE: usize = 300;

pub(crate) fn control(bytes: &[u8]) {
    let lines = lines_in_pieces(bytes, usize::MAX);
    assert_eq!(lines_in_pieces(bytes, 1 + bytes.len() % 7), lines);
    assert_eq!(lines.len(), bytes.split_inclusive(|byte| *byte == b'\n').count());
    for line in lines.iter().flatten() {
        let is_object = line.trim_start().starts_with('{') && line.parse::<serde_json::Value>().is_ok();
        let Some((shown, event)) = control_messages::read(line) else {
            assert!(!is_object);
            continue;
        };
        assert!(is_object && shown.starts_with("[ctrl:") && !shown.contains(char::is_control), "{shown:?}");
        match event {
            Some(AgentEvent::Question(question)) => assert!(!question.is_permission),
            Some(AgentEvent::Usage(usage)) => assert!(usage.cost_usd.is_none_or(|cost| cost >= 0.0)),
            _ => {}
        }
    }
}

fn lines_in_pieces(bytes: &[u8], size: usize) -> Vec<Option<String>> {
    let mut lines = Lines::new(LONGEST_LINE);
    let mut found = Vec::new();
    bytes.chunks(size).for_each(|piece| lines.push(piece, |line| found.push(line.map(str::to_owned))));
    lines.finish(|line| found.push(line.map(str::to_owned)));
    found
}
