//! `tommy watch --once`: one reading, as text.

use ratatui::text::Line;

use super::{overview::Overview, sections};
use crate::commands::session::ps;

pub(super) fn text(Overview { waiting, sessions, others }: &Overview, width: usize) -> String {
    let joined = |lines: Vec<Line>| lines.iter().map(Line::to_string).collect::<Vec<_>>().join("\n");
    let sections = [
        ("Waiting for you", joined(waiting.iter().map(|item| sections::waiting(item, width)).collect())),
        ("Sessions", ps::table(sessions)),
        ("Quota", joined(others.quota.iter().map(|quota| quota.to_string().into()).collect())),
        ("Swarms", joined(others.swarms.iter().flat_map(|swarm| sections::swarm(swarm, width)).collect())),
        ("Leases", joined(others.leases.iter().map(sections::lease).collect())),
        ("memnos", sections::outbox(&others.outbox).to_string()),
    ];
    let filled = sections.into_iter().filter(|(_, body)| !body.is_empty());
    filled.map(|(title, body)| format!("{title}\n{body}\n\n")).collect()
}
