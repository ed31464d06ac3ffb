//! Draws the board. Everything that a colour says is also said by a word or a sign.

mod footer;
mod list;
mod page;
mod preview;
mod quota;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Borders, Padding, Paragraph},
};
use tommy_proto::ops::board::Row;

use super::{
    board::Board,
    keys::Mode,
    overview::Others,
    sections,
    wording::{self, Status},
};
use crate::tui;

/// From this width the preview stands beside the list, and still has room for an 80-column screen.
const SIDE_BY_SIDE: u16 = 156;
/// The preview's share of the height that a long list leaves to it, in percent.
const PREVIEW_SHARE: u16 = 40;

pub(super) fn board(frame: &mut Frame, board: &Board) {
    let area = frame.area();
    board.drawn.size.set((area.width, area.height));
    board.drawn.whole_question.set(None);
    let body = footer::draw(frame, area, board);
    match &board.mode {
        Mode::Reading { page, scroll } => page::text(frame, body, page, scroll),
        Mode::Answering { id, question, scroll, .. } => page::question(frame, body, board.row(id), question, scroll),
        _ => overview(frame, body, board),
    }
}

fn overview(frame: &mut Frame, area: Rect, board: &Board) {
    let header = header(board, area.width.into());
    let [top, body] = Layout::vertical([Constraint::Length(header.len() as u16), Constraint::Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(header), top);
    let preview = if area.width >= SIDE_BY_SIDE {
        let [list, beside] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(84.max(area.width / 2))])
            .spacing(1)
            .areas(body);
        let border = Block::new().borders(Borders::LEFT).border_style(Style::new().dim());
        let border = border.padding(Padding::left(1));
        frame.render_widget(&border, beside);
        sessions_and_others(frame, list, board);
        border.inner(beside)
    } else {
        let kept = if board.selected.is_some() { body.height * PREVIEW_SHARE / 100 } else { 0 };
        let list = sessions_and_others(frame, Rect { height: body.height - kept, ..body }, board);
        Rect { y: list.bottom(), height: body.height - list.height, ..body }
    };
    board.drawn.preview_width.set(preview.width);
    if let Some(row) = board.selected_row() {
        preview::draw(frame, preview, row, board);
    }
}

/// Returns the part of the area that it has used.
fn sessions_and_others(frame: &mut Frame, area: Rect, board: &Board) -> Rect {
    let mut others = others(&board.others, area.width.into());
    let room = usize::from(area.height) / 3;
    if others.len() > room.max(1) {
        let hidden = others.len() - room.saturating_sub(1);
        others.truncate(room.saturating_sub(1));
        others.push(format!("{hidden} more lines are in `tommy watch --once`").dim().into());
    }
    let mut lines = list::lines(board, area.width.into(), usize::from(area.height).saturating_sub(others.len()));
    lines.extend(others);
    let used = Rect { height: area.height.min(lines.len() as u16), ..area };
    frame.render_widget(Paragraph::new(lines), used);
    used
}

fn others(others: &Others, width: usize) -> Vec<Line<'static>> {
    const LABEL_WIDTH: usize = 8;
    let width = width.saturating_sub(LABEL_WIDTH);
    let outbox = (others.outbox.waiting > 0).then(|| sections::outbox(&others.outbox));
    let groups: [(&str, Vec<Line>); 4] = [
        ("Waiting", others.waiting.iter().map(|item| sections::waiting(item, width)).collect()),
        ("memnos", outbox.into_iter().collect()),
        ("Leases", others.leases.iter().map(sections::lease).collect()),
        ("Swarms", others.swarms.iter().flat_map(|swarm| sections::swarm(swarm, width)).collect()),
    ];
    let mut labelled = Vec::new();
    for (mut label, lines) in groups {
        for mut line in lines {
            line.spans.insert(0, format!("{:LABEL_WIDTH$}", std::mem::take(&mut label)).bold());
            labelled.push(line);
        }
    }
    labelled
}

fn header(board: &Board, width: usize) -> Vec<Line<'static>> {
    let count = |holds: fn(&Row) -> bool| board.rows.iter().filter(|row| holds(row)).count();
    let needing = count(wording::needs_you);
    let working = count(|row| Status::of(row) == Status::Working);
    let idle = count(|row| Status::of(row) == Status::Idle && !wording::needs_you(row));
    let counts = [
        (needing, format!("{needing} {} you", if needing == 1 { "needs" } else { "need" }).yellow().bold()),
        (working, format!("{working} working").cyan()),
        (idle, format!("{idle} idle").green()),
    ];
    let mut line = Line::from(" Tommy ".bold().reversed());
    for (_, words) in counts.into_iter().filter(|(count, _)| *count > 0) {
        line.spans.extend(["  ".into(), words]);
    }
    if !board.filter.is_empty() {
        line.push_span(format!("  filter: {}", tui::cut(&board.filter, 20)).magenta());
    }
    let cost = board.rows.iter().filter_map(|row| row.cost_usd).reduce(|sum, cost| sum + cost);
    let first = with_right_end(line, cost.map(wording::dollars).unwrap_or_default().dim(), width);
    [first].into_iter().chain(quota::lines(&board.others.quota, width)).collect()
}

fn with_right_end(mut line: Line<'static>, end: Span<'static>, width: usize) -> Line<'static> {
    if let Some(gap @ 1..) = width.checked_sub(line.width() + end.width()) {
        line.spans.extend([" ".repeat(gap).into(), end]);
    }
    line
}

/// A line across the width, with a title and a remark in it.
fn rule(title: &str, remark: &str, width: usize) -> Line<'static> {
    let title = tui::cut(title, width.saturating_sub(tui::width(remark) + 6).max(width / 2));
    let remark = tui::cut(remark, width.saturating_sub(tui::width(&title) + 6));
    let mut line = Line::from_iter(["─ ".dim(), title.bold(), " ".into()]);
    let remark = if remark.is_empty() { remark } else { format!(" {remark} ─") };
    line.push_span("─".repeat(width.saturating_sub(line.width() + tui::width(&remark))).dim());
    line.push_span(remark.dim());
    line
}

/// The path with `~` for the home folder.
fn short_path(path: &std::path::Path, board: &Board) -> String {
    match path.strip_prefix(board.client.paths.user_home()) {
        Ok(inside) => format!("~/{}", inside.display()),
        Err(_) => path.display().to_string(),
    }
}
