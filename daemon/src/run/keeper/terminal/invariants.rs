//! What holds for anything that a terminal sends, and anything that a harness draws.

use tommy_proto::{detach_key::Scanner, ops::session::Size};

use super::{draft::Draft, screen::Screen};

/// A letter that is typed by itself is never missed, whatever came before it.
pub(crate) fn terminal(bytes: &[u8]) {
    let mut draft = Draft::default();
    let mut scanner = Scanner::new(Some(0x1d));
    let mut screen = Screen::new(Size { rows: 4, cols: 20, pixels: (0, 0) });
    for piece in bytes.chunks(1 + bytes.len() % 200) {
        draft.observe(piece);
        assert!(scanner.find(piece).is_none_or(|at| matches!(piece[at], 0x1d | 0x1b)));
        assert!(!screen.process(piece).lines.contains('\x1b'));
    }
    assert!(!screen.unrecorded_text().contains('\x1b'));
    screen.restore_codes();
    draft.observe(b"a");
    draft.note_prompt();
    assert!(!draft.is_empty());
}
