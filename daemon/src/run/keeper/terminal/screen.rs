//! An emulator beside the real terminal: it redraws the screen on attach, and turns output into lines for the log.

use std::num::NonZeroU16;

use tommy_proto::{ops::session::Size, text};
use vt100::capture::{BasicFormattedCaptureRange, BasicFormattedCaptureState, RowContents, basic_formatted_to_plain};

use super::{links::Links, modes::Modes, simple_lines};
use crate::run::keeper::record::output::keep_tail;

/// How much of what scrolled away a reattached terminal gets back.
/// Limit (sessions): Bytes of scrollback that `tommy attach` restores. The rest is in `tommy logs`.
const HISTORY: usize = 64 << 10;
/// A wrapped line is held back until it ends, so that a secret in it is seen whole.
const LONGEST_HELD_LINE: usize = 16 << 10;
/// Beyond any real window. The emulator allocates every cell.
/// Limit (sessions): Rows or columns of a terminal. The log and a reattached screen wrap there.
const LARGEST_SIDE: u16 = 1000;
/// Fewer lines than this are drawn as quickly as they are skipped.
const FEWEST_SKIPPED: usize = 8;

pub(super) struct Screen {
    parser: vt100::Parser<Observer>,
    /// The start of a character that the last piece cut. The emulator can lose the next one if it is given that.
    cut_character: Vec<u8>,
}

#[derive(Default)]
struct Observer {
    /// Rows that have scrolled off and are not recorded yet, with their colours.
    scrolled: String,
    capture: BasicFormattedCaptureState,
    rows_scrolled: u64,
    history: String,
    modes: Modes,
    links: Links,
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
    pub(super) fn new(size: Size) -> Self {
        let (rows, cols) = dimensions(size);
        let parser = vt100::Parser::new_with_callbacks(rows, cols, 0, Observer::default());
        Self { parser, cut_character: Vec::new() }
    }

    pub(super) fn process(&mut self, bytes: &[u8]) -> Processed {
        let mut joined = [&self.cut_character, bytes].concat();
        self.cut_character = joined.split_off(text::end_of_whole_characters(&joined));
        let mut bytes = &joined[..];
        while let Some(stop) = self.parser.callbacks().links.next_stop(bytes) {
            self.draw(&bytes[..stop]);
            let (screen, observer) = self.parser.screen_and_callbacks_mut();
            if let Some(code) = observer.links.recolour(screen.fgcolor()) {
                self.parser.process(code.as_bytes());
            }
            bytes = &bytes[stop..];
        }
        self.draw(bytes);
        let observer = self.parser.callbacks_mut();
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

    fn draw(&mut self, mut bytes: &[u8]) {
        let rows = usize::from(self.parser.screen().size().0.get());
        while let Some(bounds) = simple_lines::first_run(bytes, rows + FEWEST_SKIPPED) {
            self.parser.process(&bytes[..bounds[0]]);
            self.pass_simple_lines(bytes, &bounds, rows);
            bytes = &bytes[bounds[bounds.len() - 1]..];
        }
        self.parser.process(bytes);
    }

    /// Emulation costs far more than all else that is done to output. So lines that would scroll off at once go
    /// straight to where they would end up, and only the last screenful is drawn.
    fn pass_simple_lines(&mut self, bytes: &[u8], bounds: &[usize], rows: usize) {
        let last_screenful = bounds.len() - 1 - rows;
        let end = bounds[bounds.len() - 1];
        // Lines are drawn until two in a row scroll. That shows that there is no scroll region or open escape code, and
        // that the second one was drawn on an empty row.
        let mut next = 0;
        let mut scrolls_in_a_row = 0;
        while scrolls_in_a_row < 2 && next < last_screenful {
            let before = self.parser.callbacks().rows_scrolled;
            self.parser.process(&bytes[bounds[next]..bounds[next + 1]]);
            let is_at_bottom = usize::from(self.parser.screen().cursor_position().0) + 1 == rows;
            let has_scrolled = is_at_bottom && self.parser.callbacks().rows_scrolled > before;
            scrolls_in_a_row = if has_scrolled { scrolls_in_a_row + 1 } else { 0 };
            next += 1;
        }
        if next < last_screenful {
            let skipped = &bytes[bounds[next]..bounds[last_screenful]];
            self.parser.process(("\n".repeat(rows - 1) + "\x1b[H").as_bytes());
            let (screen, observer) = self.parser.screen_and_callbacks_mut();
            observer.scrolled.extend(["\n", &screen.attributes_formatted()]);
            for line in bounds[next..=last_screenful].windows(2) {
                let text = str::from_utf8(&bytes[line[0]..line[1] - 2]).unwrap_or_default();
                observer.scrolled.extend([text, "\n"]);
            }
            observer.scrolled += "\x1b[m";
            observer.capture = BasicFormattedCaptureState::new();
            self.parser.process(&simple_lines::lasting_colours(skipped));
        }
        self.parser.process(&bytes[bounds[last_screenful]..end]);
    }

    pub(super) fn resize(&mut self, size: Size) {
        let (rows, cols) = dimensions(size);
        self.parser.set_size(rows, cols);
    }

    /// The text that `process` has not given out yet.
    pub(super) fn unrecorded_text(&self) -> String {
        let observer = self.parser.callbacks();
        let mut text = observer.scrolled.clone();
        let mut capture = observer.capture.clone();
        let range = BasicFormattedCaptureRange::Full(&mut capture);
        let _ = self.parser.screen().write_contents_formatted_basic(&mut text, range);
        let text: String = basic_formatted_to_plain(&text).collect();
        if text.trim().is_empty() { String::new() } else { format!("{}\n", text.trim_end()) }
    }

    pub(super) fn window_title(&self) -> String {
        self.parser.callbacks().title.clone().unwrap_or_default()
    }

    pub(super) fn takes_pastes(&self) -> bool {
        self.parser.screen().bracketed_paste()
    }

    pub(super) fn shown_text(&self) -> String {
        self.parser.screen().contents()
    }

    pub(super) fn cells(&self) -> (&vt100::Screen, &Links) {
        (self.parser.screen(), &self.parser.callbacks().links)
    }

    /// Takes a terminal in its normal state to this screen, with recent history in its scrollback.
    pub(super) fn restore_codes(&self) -> String {
        let screen = self.parser.screen();
        let observer = self.parser.callbacks();
        let mut codes = String::new();
        if !screen.alternate_screen() {
            // A full history starts mid-line, perhaps inside an escape code.
            let is_cut = observer.history.len() + 4 > HISTORY;
            let history =
                if is_cut { observer.history.split_once('\n').unwrap_or_default().1 } else { &observer.history };
            codes = format!("{history}{}\x1b[m", observer.scrolled).replace('\n', "\r\n");
            codes += &"\r\n".repeat(screen.size().0.get().into());
        }
        codes += &observer.modes.restore_codes(screen.alternate_screen());
        codes.extend(observer.title.iter().map(|title| format!("\x1b]2;{title}\x07")));
        observer.links.restore(&(codes + screen.state_formatted().as_str()))
    }

    /// Takes a terminal from this screen's modes to its normal state. It is empty if there is nothing to undo.
    pub(super) fn reset_codes(&self) -> String {
        let screen = self.parser.screen();
        let mut codes = self.parser.callbacks().modes.reset_codes(screen.alternate_screen());
        codes += self.parser.callbacks().links.reset_codes();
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

    /// Takes a terminal that has missed some output to this screen.
    pub(super) fn redraw_codes(&self) -> String {
        self.reset_codes() + self.restore_codes().as_str()
    }

    /// `reset_codes`, for a harness that may be anywhere in drawing. The cursor ends below what it drew.
    pub(super) fn detach_codes(&self) -> String {
        let screen = self.parser.screen();
        // Ends a synchronised update, and frees the scroll region without moving the cursor.
        let mut codes = format!("\x1b[?2026l\x1b[m{}\x1b7\x1b[r\x1b8", self.reset_codes());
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
        self.rows_scrolled += 1;
        let _ = row.write_formatted_basic(&mut self.scrolled, &mut self.capture);
    }

    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = Some(text::one_line(&String::from_utf8_lossy(title), 256));
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        match params {
            [b"8", link @ ..] => self.links.observe(link),
            [b"9", b"4", progress @ ..] => self.modes.observe_progress(progress),
            _ => {}
        }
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

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const SIZE: Size = Size { rows: 4, cols: 12, pixels: (0, 0) };
    const COLOURS: &str = "\x1b\\[(|0|1|31|44|7|22|38;5;208)m";
    const OTHER_CODES: &str =
        "\x1b\\[(H|2;2H|A|K|2J|1;3r|2;4r|r|\\?1049h|\\?1049l|\\?6h|\\?6l)|\x1b\\]2;|\x07|\r|\n|\x1b[78]";
    const LINK: &str = "\x1b\\]8;;(|x:a|x:m)(\x07|\x1b\\\\)";

    fn output() -> impl Strategy<Value = String> {
        let line = prop::collection::vec(prop_oneof![3 => "[a-zé ]{0,9}", 1 => COLOURS], 0..5);
        let line = line.prop_map(|parts| parts.concat() + "\r\n");
        prop::collection::vec(prop_oneof![25 => line, 1 => OTHER_CODES], 0..90).prop_map(|parts| parts.concat())
    }

    /// The log, and every row that a terminal has after attaching, with their colours.
    fn seen_in_pieces(output: &str, piece: usize) -> (String, String) {
        let mut screen = Screen::new(SIZE);
        let log: String = output.as_bytes().chunks(piece).map(|bytes| screen.process(bytes).lines).collect();
        let mut terminal = vt100::Parser::new(dimensions(SIZE).0, dimensions(SIZE).1, 1000);
        terminal.process(screen.restore_codes().as_bytes());
        let mut rows = terminal.screen().state_formatted();
        let mut capture = BasicFormattedCaptureState::new();
        terminal
            .screen()
            .write_contents_formatted_basic(&mut rows, BasicFormattedCaptureRange::Full(&mut capture))
            .unwrap();
        ((log + screen.unrecorded_text().as_str()).trim_end().to_owned(), rows)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn skipping_lines_leaves_the_log_the_screen_and_the_history_as_drawing_them_would(output in output(), piece in 200..3000_usize) {
            prop_assert_eq!(seen_in_pieces(&output, piece), seen_in_pieces(&output, 1));
        }

        #[test]
        fn links_change_no_text_or_colour(
            parts in prop::collection::vec(("([a-z ]{0,9}(\r\n)?){0,3}", COLOURS, "[a-z]{0,3}", LINK), 0..20),
            piece in 1..200_usize,
        ) {
            let plain: String = parts.iter().map(|(text, colour, more, _)| format!("{text}{colour}{more}")).collect();
            let linked: String = parts.iter().map(|(text, colour, more, link)| format!("{text}{colour}{more}{link}")).collect();
            prop_assert_eq!(seen_in_pieces(&linked, piece), seen_in_pieces(&plain, piece));
        }
    }

    #[test]
    fn no_character_is_lost_where_output_is_cut_inside_another() {
        for piece in 1..9 {
            assert_eq!(seen_in_pieces("évé請x🙂y", piece).0, "évé請x🙂y");
        }
    }

    #[test]
    fn a_flood_of_coloured_lines_is_logged_whole_and_mostly_not_drawn() {
        let mut screen = Screen::new(SIZE);
        let flood: String = (0..500).map(|number| format!("\x1b[32mok\x1b[0m {number}\r\n")).collect();
        let log = screen.process(flood.as_bytes()).lines + screen.unrecorded_text().as_str();
        assert_eq!(log, (0..500).map(|number| format!("ok {number}\n")).collect::<String>());
        assert!(screen.parser.callbacks().rows_scrolled < 10);
    }
}
