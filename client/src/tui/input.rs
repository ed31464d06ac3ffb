//! A line that the user types in.

use ratatui::{
    Frame,
    crossterm::event::{Event, KeyCode, KeyModifiers},
    layout::Rect,
    style::Stylize,
    text::Line,
};
use tommy_proto::text;

use super::{cut, width};

/// It edits as a shell's line does. A pasted line break is kept, and drawn as `⏎`.
#[derive(Clone, Default)]
pub(crate) struct Input {
    before_cursor: String,
    after_cursor: String,
}

impl Input {
    pub(crate) fn with(text: &str) -> Self {
        Self { before_cursor: text.to_owned(), after_cursor: String::new() }
    }

    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.before_cursor, self.after_cursor)
    }

    /// Applies a key or a paste. Enter, Esc, Tab and the like are ignored, and are the caller's to act on.
    pub(crate) fn edit(&mut self, event: &Event) {
        let Self { before_cursor: before, after_cursor: after } = self;
        let key = match event {
            Event::Key(key) => key,
            Event::Paste(pasted) => {
                return before.push_str(&text::printable(&pasted.replace("\r\n", "\n").replace('\r', "\n")));
            }
            _ => return,
        };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char(typed), false) if !text::is_terminal_control(typed) => before.push(typed),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(before.pop()),
            (KeyCode::Delete, _) if !after.is_empty() => drop(after.remove(0)),
            (KeyCode::Left, _) => before.pop().into_iter().for_each(|last| after.insert(0, last)),
            (KeyCode::Right, _) if !after.is_empty() => before.push(after.remove(0)),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => after.insert_str(0, &std::mem::take(before)),
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => before.push_str(&std::mem::take(after)),
            (KeyCode::Char('u'), true) => before.clear(),
            (KeyCode::Char('k'), true) => after.clear(),
            (KeyCode::Char('w'), true) => {
                before.truncate(before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len());
            }
            _ => {}
        }
    }

    /// Draws the label and the text in one row, scrolled so that the cursor is in view.
    pub(crate) fn draw(&self, frame: &mut Frame, area: Rect, label: &str) {
        let label = cut(label, usize::from(area.width) / 2) + " ";
        let room = usize::from(area.width).saturating_sub(width(&label) + 1);
        let shown = |c: char| match c {
            '\n' => '⏎',
            '\t' => ' ',
            other => other,
        };
        let start = self.before_cursor.char_indices().rev().take(room).last().map_or(0, |(at, _)| at);
        let mut before: String = self.before_cursor[start..].chars().map(shown).collect();
        while width(&before) > room {
            before.remove(0);
        }
        let after: String = self.after_cursor.chars().take(room).map(shown).collect();
        frame.set_cursor_position((area.x + (width(&label) + width(&before)) as u16, area.y));
        frame.render_widget(Line::from_iter([label.bold(), before.into(), after.into()]), area);
    }
}
