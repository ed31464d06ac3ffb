//! What fills the screen and scrolls: a question, a log, a diff, or the list of keys.

use ratatui::{Frame, layout::Rect, style::Stylize, text::Line, widgets::Paragraph};
use tommy_proto::ops::{board::Row, details::Question};

use super::rule;
use crate::{
    commands::watch::{
        keys::{HELP, Page, Scroll},
        wording,
    },
    tui,
};

pub(super) fn text(frame: &mut Frame, area: Rect, page: &Page, scroll: &Scroll) {
    match page {
        Page::Help => scrolled(frame, area, "Keys", scroll, &HELP, |(keys, meaning)| {
            Line::from_iter([format!(" {keys:13}").bold(), (*meaning).into()])
        }),
        Page::Diff(diff) => scrolled(frame, area, &diff.title, scroll, &diff.lines, |line| diff_line(line)),
        Page::Text { title, lines } => scrolled(frame, area, title, scroll, lines, |line| line.clone().into()),
    }
}

/// All of a question: the end of a command matters as much as its start.
pub(super) fn question(frame: &mut Frame, area: Rect, row: Option<&Row>, question: &Question, scroll: &Scroll) {
    let width = area.width.into();
    let is_open = row.and_then(|row| row.details.question.as_ref()).is_some_and(|open| open.id == question.id);
    let mut lines = question_text(question, width);
    lines.push(Line::default());
    lines.extend(options(question, width));
    let title = match row {
        Some(row) if is_open => wording::title(row),
        _ => "This question is no longer open".into(),
    };
    scrolled(frame, area, &title, scroll, &lines, Line::clone);
}

pub(super) fn question_text(question: &Question, width: usize) -> Vec<Line<'static>> {
    let lines = tui::wrap(&question.text, width);
    let coloured = |line: &String| if question.is_permission { diff_line(line) } else { line.clone().into() };
    lines.iter().map(coloured).collect()
}

/// They share a line if they fit in one.
pub(super) fn options(question: &Question, width: usize) -> Vec<Line<'static>> {
    let numbered = question.options.iter().zip(1..).map(|(option, number)| {
        let option = format!(" {}  ", tui::cut(option, width.saturating_sub(6)));
        Line::from_iter([format!(" {number} ").yellow().bold().reversed(), option.bold()])
    });
    let lines: Vec<Line> = numbered.collect();
    if lines.is_empty() || lines.iter().map(Line::width).sum::<usize>() > width {
        return lines;
    }
    vec![lines.into_iter().flat_map(|line| line.spans).collect()]
}

fn diff_line(line: &str) -> Line<'static> {
    let text = line.to_owned();
    Line::from(match line.as_bytes() {
        [b'd', b'i', b'f', b'f', b' ', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => text.bold(),
        [b'+', ..] => text.green(),
        [b'-', ..] => text.red(),
        [b'@', b'@', ..] => text.cyan(),
        _ => text.into(),
    })
}

fn scrolled<T>(
    frame: &mut Frame,
    area: Rect,
    title: &str,
    scroll: &Scroll,
    all: &[T],
    line: impl Fn(&T) -> Line<'static>,
) {
    let room = usize::from(area.height).saturating_sub(1);
    let first = scroll.get().min(all.len().saturating_sub(room));
    scroll.set(first);
    let shown = &all[first..all.len().min(first + room)];
    let position = match shown.len() < all.len() {
        true => format!("lines {} to {} of {}", first + 1, first + shown.len(), all.len()),
        false => String::new(),
    };
    let lines = [rule(title, &position, area.width.into())].into_iter().chain(shown.iter().map(line));
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), area);
}
