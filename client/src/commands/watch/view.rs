//! An overview as lines of text. Everything from a user or a model passes through `one_line`.

use ratatui::{
    style::{Color, Style, Stylize},
    text::{Line, Span},
};
use tommy_proto::{
    SessionId,
    ops::{
        lease::{Lease, LeaseState},
        memnos::Outbox,
        session::State,
        swarm::{SubtaskState, Swarm},
    },
    text,
};

use super::overview::{Overview, PricedSession};

pub struct Row {
    pub line: Line<'static>,
    /// What the keys act on when this row is selected.
    pub session: Option<SessionId>,
}

impl<L: Into<Line<'static>>> From<L> for Row {
    fn from(line: L) -> Self {
        Self { line: line.into(), session: None }
    }
}

pub fn rows(overview: &Overview, width: usize) -> Vec<Row> {
    let waiting = overview.waiting.iter().map(|item| {
        let what = text::one_line(&item.what, width.saturating_sub(item.next.len() + 4).max(20));
        Row { line: Line::from_iter([what.yellow(), format!("  {}", item.next).dim()]), session: item.session.clone() }
    });
    let columns = session_columns(["ID", "STATE", "HARNESS", "TIER", "TICKET", "AGE", "COST"]).concat() + "ABOUT";
    let sessions = overview.sessions.iter().map(|priced| session(priced, width));
    let sections: [(&str, Vec<Row>); 5] = [
        ("Waiting for you", waiting.collect()),
        ("Sessions", [Row::from(columns.dim())].into_iter().chain(sessions).collect()),
        ("Swarms", overview.swarms.iter().flat_map(|each| swarm(each, width)).collect()),
        ("Leases", overview.leases.iter().map(lease).collect()),
        ("memnos", vec![outbox(&overview.outbox)]),
    ];
    let shown = sections.into_iter().filter(|(_, rows)| !rows.is_empty());
    shown.flat_map(|(title, rows)| ["".into(), title.bold().into()].into_iter().chain(rows)).skip(1).collect()
}

fn session_columns(cells: [&str; 7]) -> [String; 7] {
    const WIDTHS: [usize; 7] = [8, 7, 8, 6, 9, 6, 6];
    std::array::from_fn(|column| {
        let (cell, width) = (text::one_line(cells[column], 64), WIDTHS[column]);
        format!("{cell:width$.width$} ")
    })
}

fn session(PricedSession { session, cost_usd }: &PricedSession, width: usize) -> Row {
    let cells = session_columns([
        session.id.as_str(),
        session.state.as_str(),
        &session.harness,
        session.tier.map_or("-", |tier| tier.as_str()),
        session.ticket.as_deref().unwrap_or("-"),
        &text::age(session.created_at),
        &dollars(*cost_usd),
    ]);
    let room = width.saturating_sub(cells.concat().len()).max(8);
    let folder = session.workspace.file_name().unwrap_or_default().to_string_lossy();
    let about = text::one_line(session.task.as_deref().unwrap_or(&folder), room);
    let mut line = Line::from_iter(cells.into_iter().chain([about]));
    line.spans[1].style = Style::new().fg(match session.state {
        State::Running => Color::Cyan,
        State::Blocked => Color::Yellow,
        State::Done => Color::Green,
        State::Failed | State::Lost => Color::Red,
        State::Queued | State::Stopped => Color::Reset,
    });
    Row { line, session: Some(session.id.clone()) }
}

fn swarm(swarm: &Swarm, width: usize) -> Vec<Row> {
    let head = format!("{} {} {} {}", swarm.swarm_id, swarm.state.as_str(), dollars(swarm.cost_usd), swarm.goal);
    let waves = swarm.waves.iter().zip(1..).map(|(ids, number)| {
        let members = swarm.subtasks.iter().filter(|subtask| ids.contains(&subtask.id)).map(|subtask| {
            let colour = match subtask.state {
                SubtaskState::Merged | SubtaskState::Done => Color::Green,
                SubtaskState::Merging | SubtaskState::Running => Color::Cyan,
                SubtaskState::Failed => Color::Red,
                SubtaskState::Pending | SubtaskState::Skipped | SubtaskState::Cancelled => Color::Reset,
            };
            format!("  {} ({})", text::one_line(&subtask.id, 24), subtask.state.as_str()).fg(colour)
        });
        Row::from(Line::from_iter([Span::from(format!("  wave {number}")).dim()].into_iter().chain(members)))
    });
    [text::one_line(&head, width).into()].into_iter().chain(waves).collect()
}

fn lease(lease: &Lease) -> Row {
    let state = match lease.state {
        LeaseState::Held => "held".green(),
        LeaseState::Unconfirmed => "unconfirmed".yellow(),
        LeaseState::Lost => "lost".red(),
    };
    let sessions: Vec<&str> = lease.sessions.iter().map(SessionId::as_str).collect();
    let rest = format!("{} {} {}", lease.holder, sessions.join(","), lease.reason.as_deref().unwrap_or_default());
    let ticket = text::one_line(&lease.ticket, 40);
    Line::from_iter([format!("{ticket} ").into(), state, format!(" {}", text::one_line(&rest, 300)).into()]).into()
}

fn outbox(outbox: &Outbox) -> Row {
    match &outbox.stalled {
        Some(why) => text::one_line(&format!("{} write(s) waiting: {why}", outbox.waiting), 300).yellow().into(),
        None if outbox.waiting > 0 => format!("sending {} write(s)", outbox.waiting).into(),
        None => "nothing is waiting to be sent".into(),
    }
}

fn dollars(cost: Option<f64>) -> String {
    cost.map_or("?".into(), |cost| format!("${cost:.2}"))
}
