//! The screen as the board's preview shows it. Unlike attaching, it resizes nothing and displaces nobody.

use std::time::Duration;

use tommy_proto::{
    Empty, Result,
    frame::{Frame, Kind},
    ops::board::{Colour, Screen, StyledText, TextStyle},
};

use super::{Console, links::Links};
use crate::{base::wire::Wire, run::keeper::state::until};

/// A screen that never rests is sent this often.
const FRAME_TIME: Duration = Duration::from_millis(80);

impl Console {
    /// Returns the call's reply once the session has ended, or `None` if the caller has gone.
    pub(crate) async fn follow_screen(&self, wire: &mut Wire, call: u64) -> Result<Option<Frame>> {
        let progress = || (self.state.last_activity.get(), self.output.length());
        let mut sent = None;
        while !self.state.has_ended.get() {
            let seen = progress();
            let screen = Screen { rows: self.styled_rows() };
            if screen.rows.is_none() || sent.as_ref() != Some(&screen) {
                let _ = wire.sender.send(Frame::json(Kind::Event, call, &screen)?).await;
                sent = Some(screen);
            }
            tokio::time::sleep(FRAME_TIME).await;
            tokio::select! {
                biased;
                _ = wire.reader.next() => return Ok(None),
                () = until(|| progress() != seen || self.state.has_ended.get()) => {}
            }
        }
        Frame::json(Kind::Reply, call, &Empty {}).map(Some)
    }

    /// A screen with a secret on it is given as masked text, as the log has it.
    fn styled_rows(&self) -> Option<Vec<Vec<StyledText>>> {
        let screen = self.terminal.as_ref()?.1.borrow();
        let text = screen.shown_text();
        let masked = self.output.redactor.redact(&text);
        if masked != text {
            let plain = |line: &str| vec![StyledText { text: line.to_owned(), style: TextStyle::default() }];
            return Some(masked.lines().map(plain).collect());
        }
        let (cells, links) = screen.cells();
        Some((0..cells.size().0.get()).map(|row| styled_row(cells, links, row)).collect())
    }
}

fn styled_row(cells: &vt100::Screen, links: &Links, row: u16) -> Vec<StyledText> {
    let mut runs = Vec::<StyledText>::new();
    let in_row = (0..cells.size().1.get()).filter_map(|column| cells.cell(row, column));
    for cell in in_row.filter(|cell| !cell.is_wide_continuation()) {
        let text = if cell.has_contents() { cell.contents() } else { " " };
        let colour = match links.real_colour(cell.fgcolor()) {
            vt100::Color::Default => None,
            vt100::Color::Idx(index) => Some(Colour::Indexed(index)),
            vt100::Color::Rgb(red, green, blue) => Some(Colour::Rgb(red, green, blue)),
        };
        let style = TextStyle { colour, bold: cell.bold(), dim: cell.dim() };
        match runs.last_mut() {
            Some(run) if run.style == style || text == " " => run.text += text,
            _ => runs.push(StyledText { text: text.to_owned(), style }),
        }
    }
    if let Some(last) = runs.last_mut() {
        last.text.truncate(last.text.trim_end().len());
    }
    runs
}
