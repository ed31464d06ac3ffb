//! Typing a message into the harness's terminal. The conversation decides when that is safe.

use super::Console;

impl Console {
    /// Whether the harness has asked to have pastes marked, so that a line break in one submits nothing.
    pub(crate) fn takes_pastes(&self) -> bool {
        self.terminal.as_ref().is_some_and(|(_, screen)| screen.borrow().takes_pastes())
    }

    /// They go in one piece, so none of the user's keys can come between them. Returns their length.
    pub(crate) fn type_keys(&self, keys: String) -> usize {
        let length = keys.len();
        self.send_input(keys.into_bytes());
        length
    }

    /// Drops the keys that were typed last if the harness has read none of them, and returns whether it did.
    pub(crate) fn take_back_unread(&self, length: usize) -> bool {
        let Some((pty, _)) = &self.terminal else { return false };
        length > 0 && self.draft.borrow().is_empty() && pty.unread_input() == length && pty.drop_input().is_ok()
    }
}
