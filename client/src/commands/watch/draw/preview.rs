//! The selected session: what it asks, what is wrong with its work, and its live screen.

use ratatui::{
    Frame,
    layout::Rect,
    style::{Color, Modifier, Style, Stylize},
    text::{Line, Span},
    widgets::Paragraph,
};
use tommy_proto::{
    ops::board::{Colour, Row, StyledText},
    text,
};

use super::{page, rule, short_path};
use crate::{
    commands::watch::{board::Board, feeds::Preview, wording},
    tui,
};

/// Less of a screen than this shows only the harness's input box.
const FEWEST_SCREEN_LINES: usize = 6;

pub(super) fn draw(frame: &mut Frame, area: Rect, row: &Row, board: &Board) {
    let width = usize::from(area.width);
    let height = usize::from(area.height);
    let folder = short_path(row.details.workdir.as_ref().unwrap_or(&row.session.workspace), board);
    let mut lines = vec![rule(&wording::title(row), &format!("{} · {folder}", row.session.id), width)];
    if let Some(question) = &row.details.question {
        let options = if wording::answerable(row).is_some() { page::options(question, width) } else { Vec::new() };
        let mut text = page::question_text(question, width);
        let room = height.saturating_sub(lines.len() + options.len());
        if text.len() > room {
            let hidden = text.len() - room.saturating_sub(1);
            text.truncate(room.saturating_sub(1));
            let rest = if wording::answerable(row).is_some() { "a shows all of it" } else { "see its own terminal" };
            text.push(format!("… {hidden} more lines; {rest}").yellow().into());
        } else {
            board.drawn.whole_question.set(Some((row.session.id.clone(), question.id.clone())));
        }
        lines.extend(text.into_iter().chain(options));
    }
    lines.extend(problems(row, board, width).into_iter().take(height / 2));
    let room = height.saturating_sub(lines.len());
    if lines.len() == 1 {
        lines.extend(output(row, board, width, room));
    } else if room > FEWEST_SCREEN_LINES || row.details.question.is_none() {
        lines.push("┄".repeat(width).dim().into());
        lines.extend(output(row, board, width, room.saturating_sub(1)));
    }
    frame.render_widget(Paragraph::new(lines), area);
}

fn problems(row: &Row, board: &Board, width: usize) -> Vec<Line<'static>> {
    let Row { session, details, .. } = row;
    let reason = if details.question.is_some() { None } else { wording::limit(row).or(session.reason.clone()) };
    let conflicts = details.conflicts.iter().map(|conflict| wording::conflict(conflict, &board.rows));
    let failures = wording::check_failure(row).into_iter().chain(conflicts).map(|text| (text, Color::Red));
    let flags = details.check.iter().flat_map(|check| {
        let label = if wording::is_flagged(check) { "flagged" } else { "unverified" };
        check.notes.iter().map(move |note| format!("{label}: {note}"))
    });
    let all = failures.chain(reason.into_iter().chain(flags).map(|text| (text, Color::Yellow)));
    all.flat_map(|(text, colour)| tui::wrap(&text, width).into_iter().map(move |line| line.fg(colour).into())).collect()
}

/// The end of its screen or log. Empty lines are the first to go.
fn output(row: &Row, board: &Board, width: usize, height: usize) -> Vec<Line<'static>> {
    let wrapped = |text: &str| tui::wrap(text, width).into_iter().map(Line::from).collect();
    let mut lines: Vec<Line> = match &board.preview {
        Some(Preview::Screen(rows)) => rows.iter().map(|row| row.iter().map(span).collect()).collect(),
        Some(Preview::Log(text)) => wrapped(text),
        None => wrapped(&row.excerpt),
    };
    let is_empty = |line: &Line| line.spans.iter().all(|span| span.content.trim().is_empty());
    lines.dedup_by(|line, previous| is_empty(line) && is_empty(previous));
    lines.pop_if(|line| is_empty(line));
    if lines.len() > height {
        lines.retain(|line| !is_empty(line));
    }
    lines.split_off(lines.len().saturating_sub(height))
}

fn span(StyledText { text, style }: &StyledText) -> Span<'static> {
    let mut shown = Style::new().fg(match style.colour {
        Some(Colour::Indexed(index)) => Color::Indexed(index),
        Some(Colour::Rgb(red, green, blue)) => Color::Rgb(red, green, blue),
        None => Color::Reset,
    });
    shown.add_modifier.set(Modifier::BOLD, style.bold);
    shown.add_modifier.set(Modifier::DIM, style.dim);
    Span::styled(text::printable(text), shown)
}
