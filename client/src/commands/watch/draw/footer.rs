//! The bottom of the screen: the last outcome, a line to type in, and the keys that apply.

use ratatui::{
    Frame,
    layout::Rect,
    style::{Color, Stylize},
    text::Line,
    widgets::Paragraph,
};
use tommy_proto::{SessionId, ops::board::Row};

use super::short_path;
use crate::{
    commands::watch::{
        actions::Message,
        board::Board,
        keys::{Mode, NewSession, Page},
        wording,
    },
    tui::{self, Input},
};

const LONGEST_MESSAGE_LINES: usize = 6;

/// A key and what it does.
type Hint = (&'static str, String);

/// Returns the area above it.
pub(super) fn draw(frame: &mut Frame, area: Rect, board: &Board) -> Rect {
    let width = usize::from(area.width);
    let gone = Message::problem("tommyd is not running, so this is out of date; `tommy daemon start` starts it");
    let message = if board.is_connected { board.message.as_ref() } else { Some(&gone) };
    let mut lines = Vec::new();
    if let Some(Message { text, is_problem }) = message {
        let colour = if *is_problem { Color::Red } else { Color::Green };
        let wrapped = tui::wrap(text.trim(), width).into_iter().take(LONGEST_MESSAGE_LINES);
        lines.extend(wrapped.map(|line| Line::from(line.fg(colour).bold())));
    }
    let input = input(board);
    if input.is_some() {
        lines.push(Line::default());
    }
    lines.push(match &board.mode {
        Mode::Confirming { id, action } => {
            format!("{} {}? [y/N]", action.verb(), name(id, board)).yellow().bold().into()
        }
        _ => hint_line(hints(board), width),
    });
    let height = area.height.min(lines.len() as u16);
    let footer = Rect { y: area.bottom() - height, height, ..area };
    frame.render_widget(Paragraph::new(lines), footer);
    if let Some((label, input)) = input {
        input.draw(frame, Rect { y: area.bottom().saturating_sub(2), height: 1, ..area }.intersection(area), &label);
    }
    Rect { height: area.height - height, ..area }
}

fn input(board: &Board) -> Option<(String, &Input)> {
    Some(match &board.mode {
        Mode::Filtering(input) => ("Filter:".into(), input),
        Mode::Answering { input, .. } => ("Answer:".into(), input),
        Mode::Sending { id, input } => (format!("To {}:", name(id, board)), input),
        Mode::Resuming { id, input } => (format!("Next for {}:", name(id, board)), input),
        Mode::Starting(new) => ("New session's first message:".into(), &new.input),
        Mode::Browsing | Mode::Confirming { .. } | Mode::Reading { .. } => return None,
    })
}

fn name(id: &SessionId, board: &Board) -> String {
    board.row(id).map_or(id.to_string(), |row| format!("\"{}\"", tui::cut(&wording::title(row), 26)))
}

fn hints(board: &Board) -> Vec<Hint> {
    let fixed: Vec<(&str, &str)> = match &board.mode {
        Mode::Browsing => {
            let for_session = board.selected_row().map(session_hints).unwrap_or_default();
            [for_session, vec![("n", "new"), ("/", "filter"), ("?", "keys"), ("q", "quit")]].concat()
        }
        Mode::Filtering(_) => vec![("enter", "keep"), ("esc", "clear")],
        Mode::Answering { question, .. } if question.is_permission => {
            vec![("1 enter", "allow"), ("TEXT enter", "deny, and say why"), ("↑↓", "scroll"), ("esc", "back")]
        }
        Mode::Answering { .. } => vec![("enter", "answer with a number or your own words"), ("esc", "back")],
        Mode::Sending { .. } => vec![("enter", "send"), ("esc", "cancel")],
        Mode::Resuming { .. } => vec![("enter", "resume"), ("esc", "cancel")],
        Mode::Starting(new) => return new_session_hints(new, board),
        Mode::Reading { page: Page::Diff(_), .. } => {
            vec![("↑↓ pgup pgdn g G", "scroll"), ("←→", "by turn"), ("any other key", "back")]
        }
        Mode::Reading { .. } | Mode::Confirming { .. } => {
            vec![("↑↓ pgup pgdn g G", "scroll"), ("any other key", "back")]
        }
    };
    fixed.into_iter().map(|(key, meaning)| (key, meaning.to_owned())).collect()
}

fn session_hints(row: &Row) -> Vec<(&'static str, &'static str)> {
    let has_ended = row.session.state.is_final();
    let is_steerable = row.details.managed && !has_ended;
    let question = wording::answerable(row);
    let is_permission = question.is_some_and(|question| question.is_permission);
    let hints = [
        (is_permission, "y", "allow"),
        (is_permission, "2", "deny"),
        (!is_permission && question.is_some_and(|question| !question.options.is_empty()), "1-9", "choose"),
        (question.is_some(), "a", "answer"),
        (is_steerable && row.details.usage_limit.is_some(), "h", "hand over"),
        (has_ended, "r", "resume"),
        (true, "enter", if is_steerable && row.session.can_attach() { "attach" } else { "read" }),
        (is_steerable && question.is_none(), "m", "message"),
        (row.details.managed && question.is_none(), "d", "diff"),
        (row.details.check.is_some() && question.is_none(), "L", "land"),
        (is_steerable, "s", "stop"),
    ];
    hints.into_iter().filter(|(applies, ..)| *applies).map(|(_, key, meaning)| (key, meaning)).collect()
}

fn new_session_hints(new: &NewSession, board: &Board) -> Vec<Hint> {
    vec![
        ("tab", tui::cut(&new.harnesses[0], 16)),
        ("↑↓", tui::cut(&short_path(&new.folders[0], board), 24)),
        ("ctrl-t", if new.isolate { "isolated" } else { "isolate" }.into()),
        ("enter", "start".into()),
        ("esc", "cancel".into()),
    ]
}

/// Where they do not fit, those before the last two are left out, from the end.
fn hint_line(mut hints: Vec<Hint>, width: usize) -> Line<'static> {
    let needed =
        |hints: &[Hint]| hints.iter().map(|(key, meaning)| tui::width(key) + tui::width(meaning) + 3).sum::<usize>();
    while hints.len() > 2 && needed(&hints) > width + 2 {
        hints.remove(hints.len() - 3);
    }
    hints.into_iter().flat_map(|(key, meaning)| [key.bold(), format!(" {meaning}  ").dim()]).collect()
}
