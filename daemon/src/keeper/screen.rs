//! An emulator beside the real terminal: it redraws the screen on attach, and turns output into lines for the log.

use std::num::NonZeroU16;

use tommy_proto::ops::session::Size;
use vt100::capture::{BasicFormattedCaptureRange, BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};

use super::{modes::Modes, recorder::keep_tail};

/// How much of what scrolled away a reattached terminal gets back.
const HISTORY: usize = 64 << 10;
/// A wrapped line is held back until it ends, so that a secret in it is seen whole.
const LONGEST_HELD_LINE: usize = 16 << 10;
/// Beyond any real window. The emulator allocates every cell.
const LARGEST_SIDE: u16 = 1000;

pub(super) struct Screen(vt100::Parser<Observer>);

#[derive(Default)]
struct Observer {
    /// Rows that have scrolled off and are not recorded yet, with their colours.
    scrolled: String,
    capture: BasicFormattedCaptureState,
    history: String,
    modes: Modes,
    title: Option<String>,
    replies: String,
}

/// What a piece of output led to.
pub(super) struct Processed {
    /// Whole lines that have left the screen.
    pub lines: String,
    /// What a terminal would have answered.
    pub replies: String,
}

impl Screen {
    pub fn new(size: Size) -> Self {
        let (rows, cols) = dimensions(size);
        Self(vt100::Parser::new_with_callbacks(rows, cols, 0, Observer::default()))
    }

    pub fn process(&mut self, bytes: &[u8]) -> Processed {
        self.0.process(bytes);
        let observer = self.0.callbacks_mut();
        let whole = match observer.scrolled.rfind('\n').map_or(0, |newline| newline + 1) {
            whole if observer.scrolled.len() - whole > LONGEST_HELD_LINE => observer.scrolled.len(),
            whole => whole,
        };
        let lines = basic_formatted_to_plain(&observer.scrolled[..whole]).collect();
        if whole > 0 {
            keep_tail(&mut observer.history, &observer.scrolled[..whole], HISTORY);
            observer.scrolled.drain(..whole);
        }
        Processed { lines, replies: std::mem::take(&mut observer.replies) }
    }

    pub fn resize(&mut self, size: Size) {
        let (rows, cols) = dimensions(size);
        self.0.set_size(rows, cols);
    }

    /// The text that `process` has not given out yet.
    pub fn unrecorded_text(&self) -> String {
        let observer = self.0.callbacks();
        let (mut text, mut capture) = (observer.scrolled.clone(), observer.capture.clone());
        let _ =
            self.0.screen().write_contents_formatted_basic(&mut text, BasicFormattedCaptureRange::Full(&mut capture));
        let text: String = basic_formatted_to_plain(&text).collect();
        if text.trim().is_empty() { String::new() } else { format!("{}\n", text.trim_end()) }
    }

    pub fn shown_text(&self) -> String {
        self.0.screen().contents()
    }

    /// Takes a terminal in its normal state to this screen, with recent history in its scrollback.
    pub fn entering(&self) -> String {
        let (screen, observer) = (self.0.screen(), self.0.callbacks());
        let mut codes = String::new();
        if !screen.alternate_screen() {
            // A full history starts mid-line, perhaps inside an escape code.
            let is_cut = observer.history.len() + 4 > HISTORY;
            let history =
                if is_cut { observer.history.split_once('\n').unwrap_or_default().1 } else { &observer.history };
            codes = format!("{history}{}\x1b[m", observer.scrolled).replace('\n', "\r\n");
            codes += &"\r\n".repeat(screen.size().0.get().into());
        }
        codes += &observer.modes.entering(screen.alternate_screen());
        codes.extend(observer.title.iter().map(|title| format!("\x1b]2;{title}\x07")));
        codes + screen.state_formatted().as_str()
    }

    /// Takes a terminal from this screen's modes to its normal state. It is empty if there is nothing to undo.
    pub fn leaving(&self) -> String {
        let screen = self.0.screen();
        let mut codes = self.0.callbacks().modes.leaving(screen.alternate_screen());
        for (is_on, off) in [
            (screen.application_keypad(), "\x1b>"),
            (screen.application_cursor(), "\x1b[?1l"),
            (screen.bracketed_paste(), "\x1b[?2004l"),
            (screen.hide_cursor(), "\x1b[?25h"),
            (screen.cursor_style() != vt100::CursorStyle::default(), "\x1b[0 q"),
            (
                screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None,
                "\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l",
            ),
            (screen.mouse_protocol_encoding() != vt100::MouseProtocolEncoding::Default, "\x1b[?1005l\x1b[?1006l"),
        ] {
            codes += if is_on { off } else { "" };
        }
        codes
    }

    /// `leaving`, for a harness that may be anywhere in drawing. The cursor ends below what it drew.
    pub fn leaving_midway(&self) -> String {
        let screen = self.0.screen();
        // Ends a synchronised update, and frees the scroll region without moving the cursor.
        let mut codes = format!("\x1b[?2026l\x1b[m{}\x1b7\x1b[r\x1b8", self.leaving());
        if !screen.alternate_screen() {
            let rows: Vec<String> = screen.rows(0, screen.size().1.get()).collect();
            let last_used = rows.iter().rposition(|row| !row.trim().is_empty()).unwrap_or(0);
            codes += &"\n".repeat(last_used.saturating_sub(screen.cursor_position().0.into()));
        }
        codes + "\r\n"
    }
}

impl vt100::Callbacks for Observer {
    fn on_scroll(&mut self, row: RowContents<'_>, _on_alternate_screen: bool) {
        let _ = row.write_formatted_basic(&mut self.scrolled, &mut self.capture);
    }

    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = Some(tommy_proto::text::one_line(&String::from_utf8_lossy(title), 256));
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        let (row, col) = screen.cursor_position();
        match (prefix, params, action) {
            (None, [[6]], 'n') => self.replies += &format!("\x1b[{};{}R", row + 1, col + 1),
            (None, [[5]], 'n') => self.replies += "\x1b[0n",
            (None, [] | [[0]], 'c') => self.replies += "\x1b[?62;22c",
            _ => self.modes.observe(prefix, params, action, screen.alternate_screen()),
        }
    }
}

/// A terminal that has never been sized reports zero.
fn dimensions(size: Size) -> (NonZeroU16, NonZeroU16) {
    let side = |length: u16, usual: u16| {
        NonZeroU16::new(if length == 0 { usual } else { length.clamp(2, LARGEST_SIDE) }).unwrap_or(NonZeroU16::MIN)
    };
    (side(size.rows, 24), side(size.cols, 80))
}
