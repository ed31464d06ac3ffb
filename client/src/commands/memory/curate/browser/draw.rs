//! Draws the browser: the list, the selected memory with its turns, and a line of keys.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::Line,
    widgets::{Block, Borders, Paragraph},
};
use tommy_proto::ops::curate::Memory;

use super::{Browser, Mode, describe};
use crate::tui::{cut, padded, width, wrap};

const HELP: [(&str, &str); 13] = [
    ("up down j k", "Select a memory. g and G go to the first and the last"),
    ("enter", "Read all of it, and the turns around it"),
    ("/", "Search every memory, turns and commits too. esc clears it"),
    ("i", "List only what Tommy inferred and you have not confirmed"),
    ("a", "List turns and commits too"),
    ("c", "Confirm an inferred memory"),
    ("d", "Forget it. An inferred one goes at once, and others ask first"),
    ("D", "Forget its whole session"),
    ("e", "Edit it in $VISUAL or $EDITOR"),
    ("p", "Pin it to every briefing, or unpin it"),
    ("r", "Read the list again"),
    ("?", "Show these keys"),
    ("q", "Quit"),
];
/// The widest that the kind, source, age and count get. The text has the rest.
const COLUMNS: [(&str, usize); 4] = [("KIND", 24), ("SOURCE", 10), ("AGE", 8), ("BRIEFED", 7)];
/// In a narrower window, only the kind stands before the text.
const WIDE_ENOUGH: u16 = 70;
const MESSAGE_LINES: usize = 4;

pub(super) fn browser(frame: &mut Frame, browser: &Browser) {
    let columns = usize::from(frame.area().width);
    let mut foot = wrap(footer(browser).trim(), columns);
    foot.truncate(MESSAGE_LINES);
    let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(foot.len().max(1) as u16)];
    let [top, body, bottom] = Layout::vertical(heights).areas(frame.area());
    frame.render_widget(cut(&title(browser), columns).bold(), top);
    match browser.mode {
        Mode::Help => {
            let lines = HELP.map(|(keys, effect)| Line::from_iter([padded(keys, 13).bold(), effect.into()]));
            frame.render_widget(Paragraph::new(lines.to_vec()), body);
        }
        Mode::Reading => details(frame, body, browser),
        _ => {
            let [above, below] = Layout::vertical([Constraint::Fill(1), Constraint::Fill(1)]).areas(body);
            details(frame, below, browser);
            list(frame, above, browser);
        }
    }
    match browser.mode {
        Mode::Searching if browser.message.is_empty() => browser.search.draw(frame, bottom, "Search:"),
        _ => frame.render_widget(Paragraph::new(foot.join("\n")), bottom),
    }
}

fn title(browser: &Browser) -> String {
    let search = browser.search.text();
    let inferred = browser.listed.iter().filter(|memory| memory.added.inferred).count();
    let mut parts = vec![format!("Memory: {} listed", browser.rows.len())];
    if !search.trim().is_empty() {
        parts.push(format!("matching \"{}\"", search.trim()));
    } else if browser.has_more {
        parts.push("older ones are found by /".into());
    }
    if browser.only_inferred {
        parts.push("only inferred".into());
    } else if inferred > 0 {
        parts.push(format!("{inferred} to confirm (i)"));
    }
    parts.join(" · ")
}

fn footer(browser: &Browser) -> String {
    let is_inferred = browser.rows.get(browser.selected).is_some_and(|memory| memory.added.inferred);
    match &browser.mode {
        _ if !browser.message.is_empty() => browser.message.clone(),
        Mode::Searching => String::new(),
        Mode::Reading => "up down scroll  esc back".into(),
        Mode::Help => "Any key goes back".into(),
        Mode::ForgettingMemory(_) => "Forget this memory for good? y/n".into(),
        Mode::ForgettingSession(session) => format!("Forget all of session {session} for good? y/n"),
        Mode::Browsing if is_inferred => "c confirm  d drop  e edit  p pin  / search  ? keys  q quit".into(),
        Mode::Browsing => "enter read  e edit  p pin  d forget  / search  ? keys  q quit".into(),
    }
}

fn list(frame: &mut Frame, area: Rect, browser: &Browser) {
    if browser.rows.is_empty() {
        let is_narrowed = browser.only_inferred || !browser.search.text().trim().is_empty();
        let said = if is_narrowed { "Nothing matches." } else { describe::NOTHING_YET };
        return frame.render_widget(Paragraph::new(wrap(said, area.width.into()).join("\n")), area);
    }
    let height = usize::from(area.height).saturating_sub(1).max(1);
    let first = browser.first_row.get().clamp((browser.selected + 1).saturating_sub(height), browser.selected);
    let first = first.min(browser.rows.len().saturating_sub(height));
    browser.first_row.set(first);
    browser.page.set(height);

    let cells = |memory: &Memory| {
        [describe::kind(memory), memory.source.clone(), describe::age(memory), memory.added.briefed.to_string()]
    };
    let all_cells: Vec<[String; 4]> = browser.rows.iter().map(cells).collect();
    let shown_columns = if area.width >= WIDE_ENOUGH { COLUMNS.len() } else { 1 };
    let widths = COLUMNS.iter().enumerate().take(shown_columns).map(|(column, (heading, widest))| {
        all_cells.iter().map(|cells| width(&cells[column])).max().unwrap_or(0).clamp(heading.len(), *widest)
    });
    let widths: Vec<usize> = widths.collect();
    let line = |mark: &str, cells: &[String; 4], text: &str| {
        let before: String = cells.iter().zip(&widths).map(|(cell, &width)| padded(cell, width) + "  ").collect();
        let room = usize::from(area.width).saturating_sub(mark.len() + width(&before));
        Line::from(format!("{mark}{before}{}", padded(text, room)))
    };
    let mut lines = vec![line("  ", &COLUMNS.map(|(heading, _)| heading.into()), "TEXT").dim()];
    for (at, memory) in browser.rows.iter().enumerate().skip(first).take(height) {
        lines.push(match at == browser.selected {
            true => line("> ", &all_cells[at], &memory.text).reversed(),
            false if memory.added.inferred => line("  ", &all_cells[at], &memory.text).yellow(),
            false => line("  ", &all_cells[at], &memory.text),
        });
    }
    frame.render_widget(Paragraph::new(lines), area);
}

fn details(frame: &mut Frame, area: Rect, browser: &Browser) {
    let lines = wrap(&describe::in_full(&browser.context), area.width.into());
    let height = usize::from(area.height).saturating_sub(1).max(1);
    let wanted = if browser.mode == Mode::Reading { browser.first_line.get() } else { 0 };
    let first = wanted.min(lines.len().saturating_sub(height));
    browser.first_line.set(first);
    browser.page.set(height);
    let shown: Vec<Line> = lines.into_iter().skip(first).take(height).map(Line::from).collect();
    frame.render_widget(Paragraph::new(shown).block(Block::new().borders(Borders::TOP)), area);
}
