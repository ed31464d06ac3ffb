//! Knows whether the harness's input box may hold something of the user's, from the keys alone.

const ESC: u8 = 0x1b;
/// Claude Code puts a draft aside at Ctrl-S, and brings it back after the next prompt.
const STASH_KEYS: [&[u8]; 3] = [b"\x13", b"\x1b[115;5u", b"\x1b[27;5;115~"];

#[derive(Default)]
pub(crate) struct Draft {
    typed: Typed,
    is_stashed: bool,
    /// Grows whenever the user types.
    pub key_count: u64,
    pub enter_count: u64,
    /// The number of an open dialog in which arrows move, and Enter or a digit chooses.
    pub menu: Option<u64>,
    /// The last such dialog in which a choice was made. Later keys may have reached the input box.
    chosen_in: Option<u64>,
}

#[derive(Default, PartialEq)]
enum Typed {
    #[default]
    Nothing,
    Something,
    /// The last key was Enter, so a prompt that the harness reports now has taken all that was typed.
    UpToEnter,
}

impl Draft {
    pub(crate) fn is_empty(&self) -> bool {
        self.typed == Typed::Nothing
    }

    /// Takes what the user's terminal sends.
    pub(super) fn observe(&mut self, mut input: &[u8]) {
        while !input.is_empty() {
            let (piece, rest) = input.split_at(piece_length(input));
            input = rest;
            if !is_report(piece) {
                self.note_key(piece);
            }
        }
    }

    fn note_key(&mut self, key: &[u8]) {
        let is_enter = matches!(key, b"\r" | b"\n" | b"\x1b[13u" | b"\x1b[13;1u");
        let is_in_menu = self.menu.is_some() && self.menu != self.chosen_in;
        self.key_count += 1;
        self.enter_count += u64::from(is_enter);
        self.is_stashed |= STASH_KEYS.contains(&key);
        match key {
            [ESC, b'[', b'A' | b'B'] if is_in_menu => {}
            _ if is_in_menu && (is_enter || matches!(key, [b'1'..=b'9'])) => self.chosen_in = self.menu,
            _ if is_enter => self.typed = Typed::UpToEnter,
            _ => self.typed = Typed::Something,
        }
    }

    /// The harness has taken a prompt from its input box.
    pub(crate) fn note_prompt(&mut self) {
        if self.typed == Typed::UpToEnter {
            self.typed = if std::mem::take(&mut self.is_stashed) { Typed::Something } else { Typed::Nothing };
        }
    }

    /// An Enter that a dialog took has left the input box as it was.
    pub(crate) fn note_dialog(&mut self) {
        if self.typed == Typed::UpToEnter {
            self.typed = Typed::Something;
        }
    }
}

/// The length of the byte or escape sequence at the start. One that is cut off goes to the end.
fn piece_length(input: &[u8]) -> usize {
    let through = |is_last: fn(&[u8]) -> bool| input[1..].windows(2).position(is_last).map_or(input.len(), |at| at + 3);
    match input {
        [ESC, b'[', ..] => through(|pair| (b'@'..=b'~').contains(&pair[1])),
        [ESC, b']' | b'P' | b'_', ..] => through(|pair| pair[1] == 0x07 || pair == b"\x1b\\"),
        [ESC, _, ..] => 2,
        _ => 1,
    }
}

/// Whether the terminal sent this by itself: an answer to a query, a change of focus, the mouse, or a key's release.
fn is_report(piece: &[u8]) -> bool {
    matches!(
        piece,
        [ESC, b'[', b'I' | b'O']
            | [ESC, b'[', b'<', .., b'M' | b'm']
            | [ESC, b'[', b'?' | b'>', .., b'@'..=b'~']
            | [ESC, b'[', b'0'..=b'9', .., b'R' | b'n' | b't' | b'y']
            | [ESC, b'[', .., b':', b'3', b'u']
            | [ESC, b']' | b'P' | b'_', .., 0x07 | b'\\']
    )
}
