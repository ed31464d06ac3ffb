//! The list of sessions.

use jiff::Timestamp;
use ratatui::{
    style::{Color, Style, Stylize},
    text::{Line, Span},
};
use tommy_proto::ops::{board::Row, check::CheckState, session::State};

use crate::{
    commands::watch::{
        board::Board,
        wording::{self, Status},
    },
    tui,
};

/// The mark of the selection, the sign, the state and the age.
const STATE_WIDTH: usize = 16;
const WIDEST_HARNESS: usize = 10;
/// In a narrower list, the harness, branch and cost would leave no room for the title.
const NARROWEST_WITH_FACTS: usize = 60;
const SHORTEST_NOTE: usize = 10;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Group {
    NeedsYou,
    Live,
    Ended,
}

struct Columns {
    whole: usize,
    harness: usize,
    place: usize,
    cost: usize,
    /// With several projects on the board, a branch's name is not enough to place a session.
    names_folders: bool,
}

/// At most `height` lines, among which is the selected session.
pub(super) fn lines(board: &Board, width: usize, height: usize) -> Vec<Line<'static>> {
    let rows = board.shown_rows();
    if rows.is_empty() {
        let advice = match board.filter.is_empty() {
            true => "  None yet. Press n to start one, or run `tommy claude` in another terminal.",
            false => "  None matches the filter. esc clears it.",
        };
        return vec![Line::default(), "Sessions".bold().into(), advice.dim().into()];
    }
    let count = |wanted: Group| rows.iter().filter(|row| group(row) == wanted).count();
    let headings = [Group::NeedsYou, Group::Live, Group::Ended].into_iter().filter(|&each| count(each) > 0).count();
    // A second line shows a session's question or answer. Where room is short, only those that need the user get one.
    let has_note = |row: &Row| !wording::note(row, &board.rows).is_empty();
    let live_notes = rows.iter().filter(|row| group(row) != Group::Ended && has_note(row)).count();
    let has_room = count(Group::NeedsYou) + count(Group::Live) + live_notes + headings <= height;
    let last_with_notes = if has_room { Group::Live } else { Group::NeedsYou };

    let mut all = Vec::new();
    let mut selection = 0..0;
    for (index, row) in rows.iter().enumerate() {
        let start = all.len();
        if index == 0 || group(rows[index - 1]) != group(row) {
            all.push(Part::Heading(group(row)));
        }
        let has_second_line = group(row) <= last_with_notes && has_note(row);
        all.push(Part::Summary { row, is_with_note: !has_second_line });
        if has_second_line {
            all.push(Part::Note(row));
        }
        if board.is_selected(row) {
            selection = start..all.len();
        }
    }
    let room = if all.len() > height { height.saturating_sub(1).max(1) } else { height };
    let first = board.drawn.first_list_line.get().min(selection.start).max(selection.end.saturating_sub(room));
    let first = first.min(all.len().saturating_sub(room));
    board.drawn.first_list_line.set(first);
    let (above, rest) = all.split_at(first);
    let (shown, below) = rest.split_at(room.min(rest.len()));

    let columns = Columns::fitting(&rows, width);
    let mut lines: Vec<Line> = shown.iter().map(|part| part.line(board, &columns)).collect();
    if all.len() > height {
        let hidden = [(above, "above"), (below, "below")].into_iter().filter_map(|(parts, side)| {
            let count = parts.iter().filter(|part| matches!(part, Part::Summary { .. })).count();
            (count > 0).then(|| format!("  {count} more {side}"))
        });
        lines.push(hidden.collect::<String>().dim().into());
    }
    lines
}

fn group(row: &Row) -> Group {
    match row.session.state.is_final() {
        true => Group::Ended,
        false if wording::needs_you(row) => Group::NeedsYou,
        false => Group::Live,
    }
}

enum Part<'a> {
    Heading(Group),
    Summary {
        row: &'a Row,
        /// The start of its note follows its title.
        is_with_note: bool,
    },
    Note(&'a Row),
}

impl Part<'_> {
    fn line(&self, board: &Board, columns: &Columns) -> Line<'static> {
        match self {
            Self::Heading(Group::NeedsYou) => "Needs you".yellow().bold().into(),
            Self::Heading(Group::Live) => "Sessions".bold().into(),
            Self::Heading(Group::Ended) => "Ended".bold().into(),
            Self::Summary { row, is_with_note } => {
                let note = if *is_with_note { wording::note(row, &board.rows) } else { String::new() };
                summary(row, &note, board.is_selected(row), columns)
            }
            Self::Note(row) => {
                let note = tui::cut(&wording::note(row, &board.rows), columns.whole.saturating_sub(STATE_WIDTH));
                let id = format!("  {:1$}", row.session.id, STATE_WIDTH - 3);
                let note = if wording::needs_you(row) { note.into() } else { note.dim() };
                Line::from_iter([selection_mark(board.is_selected(row)), id.dim(), note])
            }
        }
    }
}

impl Columns {
    fn fitting(rows: &[&Row], whole: usize) -> Self {
        let names_folders = rows.iter().any(|row| row.session.project_id != rows[0].session.project_id);
        let widest = |cell: &dyn Fn(&Row) -> String| rows.iter().map(|row| tui::width(&cell(row))).max().unwrap_or(0);
        Self {
            whole,
            harness: widest(&|row| row.session.harness.clone()).min(WIDEST_HARNESS),
            place: widest(&|row| place(row, names_folders)).min(whole / 5),
            cost: widest(&cost),
            names_folders,
        }
    }
}

fn summary(row: &Row, note: &str, is_selected: bool, columns: &Columns) -> Line<'static> {
    let status = Status::of(row);
    let (sign, colour) = sign(status);
    let since = row.session.ended_at.or(row.details.activity_since).unwrap_or(row.session.created_at);
    let mut facts = String::new();
    if columns.whole >= NARROWEST_WITH_FACTS {
        let harness = tui::padded(&row.session.harness, columns.harness);
        let place = tui::padded(&place(row, columns.names_folders), columns.place);
        facts = format!("  {harness}  {place} {:>width$}", cost(row), width = columns.cost);
    }
    let room = columns.whole.saturating_sub(STATE_WIDTH + tui::width(&facts));
    let mut badges = badges(row);
    while badges.iter().map(Span::width).sum::<usize>() > room * 2 / 3 {
        badges.pop();
    }
    let room = room - badges.iter().map(Span::width).sum::<usize>();
    let title = tui::cut(&wording::title(row), room);
    let after_title = match room.saturating_sub(tui::width(&title)) {
        left @ SHORTEST_NOTE.. => format!("  {}", tui::padded(note, left - 2)),
        left => " ".repeat(left),
    };
    let mut line = Line::from_iter([
        selection_mark(is_selected),
        format!("{sign} {:7} ", status.word()).fg(colour),
        format!("{:>3}  ", age(since)).dim(),
        Span::styled(title, if is_selected { Style::new().bold().underlined() } else { Style::new() }),
        after_title.dim(),
    ]);
    line.spans.extend(badges);
    line.push_span(facts.dim());
    line
}

fn selection_mark(is_selected: bool) -> Span<'static> {
    if is_selected { "▌".magenta() } else { " ".into() }
}

fn sign(status: Status) -> (char, Color) {
    match status {
        Status::Asking => ('?', Color::Yellow),
        Status::AtLimit | Status::Other(State::Blocked) => ('!', Color::Red),
        Status::Working | Status::Other(State::Running) => ('●', Color::Cyan),
        Status::Idle => ('○', Color::Green),
        Status::Other(State::Failed | State::Lost) => ('✗', Color::Red),
        Status::Other(State::Queued | State::Done | State::Stopped) => ('·', Color::Reset),
    }
}

/// The most important comes first, since the last are left out of a narrow row.
fn badges(Row { session, details, .. }: &Row) -> Vec<Span<'static>> {
    let check = details.check.as_ref().map(|check| match check.state {
        CheckState::Passed => " ✓ passed".green(),
        CheckState::Failed => " ✗ failed".red().bold(),
        CheckState::Running => " checking".cyan(),
        CheckState::FailedBefore => " failed before too".yellow(),
        _ => " unverified".dim(),
    });
    let has_landed =
        details.landing.as_ref().is_some_and(|landing| landing.reverted_by.is_none() && !landing.is_outdated);
    let badges = [
        (!details.conflicts.is_empty()).then(|| " conflict".red().bold()),
        details.check.as_ref().filter(|check| wording::is_flagged(check)).map(|_| " flagged".yellow()),
        has_landed.then(|| " landed".green()),
        check,
        (!details.managed).then(|| " outside".dim()),
        (session.queued_messages > 0).then(|| format!(" {} queued", session.queued_messages).dim()),
        session.ticket.as_ref().map(|ticket| format!(" {}", tui::cut(ticket, 20)).dim()),
    ];
    badges.into_iter().flatten().collect()
}

fn place(row: &Row, names_folder: bool) -> String {
    match &row.details.branch {
        Some(branch) if names_folder => format!("{}:{branch}", wording::folder(row)),
        Some(branch) => branch.clone(),
        None => wording::folder(row),
    }
}

fn cost(row: &Row) -> String {
    row.cost_usd.map(wording::dollars).unwrap_or_default()
}

fn age(since: Timestamp) -> String {
    match (Timestamp::now().as_second() - since.as_second()) / 60 {
        ..1 => "now".into(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}
