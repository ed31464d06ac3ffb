//! The lines for what is not a session: swarms, leases, the outbox, and whatever else waits for the user.

use ratatui::{
    style::{Color, Stylize},
    text::{Line, Span},
};
use tommy_proto::{
    SessionId,
    ops::{
        lease::{Lease, LeaseState},
        memnos::Outbox,
        swarm::{SubtaskState, SubtaskStatus, Swarm},
    },
    text,
};

use super::{overview::Waiting, wording::dollars};

pub(super) fn waiting(item: &Waiting, width: usize) -> Line<'static> {
    let what = text::one_line(&item.what, width.saturating_sub(item.next.len() + 2).max(20));
    Line::from_iter([what.yellow(), format!("  {}", item.next).dim()])
}

pub(super) fn swarm(swarm: &Swarm, width: usize) -> Vec<Line<'static>> {
    let cost = swarm.cost_usd.map_or("?".into(), dollars);
    let head = format!("{} {} {cost} {}", swarm.swarm_id, swarm.state.as_str(), swarm.goal);
    let mut lines = vec![Line::from(text::one_line(&head, width))];
    for (ids, number) in swarm.waves.iter().zip(1..) {
        let label = format!("  wave {number}");
        let mut line = Line::from(label.clone().dim());
        for member in swarm.subtasks.iter().filter(|subtask| ids.contains(&subtask.id)).map(subtask) {
            if line.spans.len() > 1 && line.width() + member.width() > width {
                lines.push(std::mem::replace(&mut line, " ".repeat(label.len()).into()));
            }
            line.push_span(member);
        }
        lines.push(line);
    }
    lines
}

fn subtask(subtask: &SubtaskStatus) -> Span<'static> {
    format!("  {} ({})", text::one_line(&subtask.id, 24), subtask.state.as_str()).fg(match subtask.state {
        SubtaskState::Merged | SubtaskState::Done => Color::Green,
        SubtaskState::Merging | SubtaskState::Running => Color::Cyan,
        SubtaskState::Failed => Color::Red,
        SubtaskState::Pending | SubtaskState::Skipped | SubtaskState::Cancelled => Color::Reset,
    })
}

pub(super) fn lease(lease: &Lease) -> Line<'static> {
    let state = match lease.state {
        LeaseState::Held => "held".green(),
        LeaseState::Unconfirmed => "unconfirmed".yellow(),
        LeaseState::Lost => "lost".red(),
    };
    let sessions: Vec<&str> = lease.sessions.iter().map(SessionId::as_str).collect();
    let rest = format!("{} {} {}", lease.holder, sessions.join(","), lease.reason.as_deref().unwrap_or_default());
    let ticket = text::one_line(&lease.ticket, 40);
    Line::from_iter([format!("{ticket} ").into(), state, format!(" {}", text::one_line(&rest, 300)).into()])
}

pub(super) fn outbox(outbox: &Outbox) -> Line<'static> {
    match &outbox.stalled {
        Some(why) => text::one_line(&format!("{} write(s) waiting: {why}", outbox.waiting), 300).yellow().into(),
        None if outbox.waiting > 0 => format!("sending {} write(s)", outbox.waiting).into(),
        None => "nothing is waiting to be sent".into(),
    }
}
