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
        swarm::{SubtaskState, SubtaskStatus, Swarm},
    },
    text,
};

use super::overview::{Overview, PricedSession, Waiting};

const HEADINGS: [&str; 7] = ["ID", "STATE", "HARNESS", "TIER", "TICKET", "AGE", "COST"];
const WIDEST_CELL: usize = 20;

/// At most `height` lines, in which every section has a place and the selected session is in view.
pub(super) fn lines(
    overview: &Overview,
    width: usize,
    height: usize,
    selected: Option<&SessionId>,
) -> Vec<Line<'static>> {
    let sections = [
        Section::new("Waiting for you", overview.waiting.iter().map(|item| waiting(item, width))),
        sessions(&overview.sessions, width, selected),
        Section::new("Swarms", overview.swarms.iter().flat_map(|each| swarm(each, width))),
        Section::new("Leases", overview.leases.iter().map(lease)),
        Section::new("memnos", [outbox(&overview.outbox)]),
    ];
    let sections: Vec<Section> = sections.into_iter().filter(|section| !section.rows.is_empty()).collect();
    // Each has a title, and all but the first a blank line above that.
    let frames = sections.iter().map(|section| 2 + section.heading.iter().len()).sum::<usize>() - 1;
    let wanted: Vec<usize> = sections.iter().map(|section| section.rows.len()).collect();
    let shares = share_out(height.saturating_sub(frames), &wanted);
    sections.into_iter().zip(shares).flat_map(|(section, share)| section.cut_to(share)).skip(1).take(height).collect()
}

struct Section {
    title: &'static str,
    heading: Option<Line<'static>>,
    rows: Vec<Line<'static>>,
    /// The row that has to stay in view.
    focus: usize,
}

impl Section {
    fn new(title: &'static str, rows: impl IntoIterator<Item = Line<'static>>) -> Self {
        Self { title, heading: None, rows: rows.into_iter().collect(), focus: 0 }
    }

    fn cut_to(self, room: usize) -> impl Iterator<Item = Line<'static>> {
        let hidden = self.rows.len() - room;
        let mut title = Line::from(self.title.bold());
        if hidden > 0 {
            title.push_span(format!("  +{hidden} more").dim());
        }
        let rows = self.rows.into_iter().skip((self.focus + 1).saturating_sub(room)).take(room);
        [Line::default(), title].into_iter().chain(self.heading).chain(rows)
    }
}

/// Deals out lines one at a time to each section that wants more. Each gets at least one.
fn share_out(room: usize, wanted: &[usize]) -> Vec<usize> {
    let rounds = 1..wanted.iter().copied().max().unwrap_or(0);
    let turns = rounds.flat_map(|round| (0..wanted.len()).filter(move |&section| wanted[section] > round));
    let mut shares = vec![1; wanted.len()];
    turns.take(room.saturating_sub(wanted.len())).for_each(|section| shares[section] += 1);
    shares
}

fn waiting(item: &Waiting, width: usize) -> Line<'static> {
    let what = text::one_line(&item.what, width.saturating_sub(item.next.len() + 2).max(20));
    Line::from_iter([what.yellow(), format!("  {}", item.next).dim()])
}

fn sessions(all: &[PricedSession], width: usize, selected: Option<&SessionId>) -> Section {
    if all.is_empty() {
        return Section::new("Sessions", ["none yet; `tommy` or `tommy run TASK` starts one".dim().into()]);
    }
    let table: Vec<[String; 7]> = all.iter().map(session_cells).collect();
    let widths: [usize; 7] = std::array::from_fn(|column| {
        table.iter().map(|cells| cells[column].chars().count()).fold(HEADINGS[column].len(), usize::max)
    });
    let padded = |cells: [String; 7]| cells.into_iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
    let room = width.saturating_sub(widths.iter().map(|width| width + 2).sum()).max(8);
    let row = |(PricedSession { session, .. }, cells): (&PricedSession, [String; 7])| {
        let folder = session.workspace.file_name().unwrap_or_default().to_string_lossy();
        let about = text::one_line(session.task.as_deref().unwrap_or(&folder), room);
        let mut line = Line::from_iter(padded(cells).chain([format!("{about:room$}")]));
        if selected == Some(&session.id) {
            return line.reversed();
        }
        line.spans[1].style = Style::new().fg(match session.state {
            State::Running => Color::Cyan,
            State::Blocked => Color::Yellow,
            State::Done => Color::Green,
            State::Failed | State::Lost => Color::Red,
            State::Queued | State::Stopped => Color::Reset,
        });
        line
    };
    Section {
        heading: Some((padded(HEADINGS.map(String::from)).collect::<String>() + "ABOUT").dim().into()),
        focus: all.iter().position(|each| selected == Some(&each.session.id)).unwrap_or(0),
        ..Section::new("Sessions", all.iter().zip(table).map(row))
    }
}

fn session_cells(PricedSession { session, cost_usd }: &PricedSession) -> [String; 7] {
    [
        session.id.as_str(),
        session.state.as_str(),
        &session.harness,
        session.tier.map_or("-", |tier| tier.as_str()),
        session.ticket.as_deref().unwrap_or("-"),
        &text::age(session.created_at),
        &dollars(*cost_usd),
    ]
    .map(|cell| text::one_line(cell, WIDEST_CELL))
}

fn swarm(swarm: &Swarm, width: usize) -> Vec<Line<'static>> {
    let head = format!("{} {} {} {}", swarm.swarm_id, swarm.state.as_str(), dollars(swarm.cost_usd), swarm.goal);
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

fn lease(lease: &Lease) -> Line<'static> {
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

fn outbox(outbox: &Outbox) -> Line<'static> {
    match &outbox.stalled {
        Some(why) => text::one_line(&format!("{} write(s) waiting: {why}", outbox.waiting), 300).yellow().into(),
        None if outbox.waiting > 0 => format!("sending {} write(s)", outbox.waiting).into(),
        None => "nothing is waiting to be sent".into(),
    }
}

fn dollars(cost: Option<f64>) -> String {
    cost.map_or("?".into(), |cost| format!("${cost:.2}"))
}
