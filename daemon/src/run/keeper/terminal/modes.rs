//! Terminal modes that the emulator does not follow, but that a terminal has to be put into and taken out of.

use std::collections::BTreeSet;

/// Focus reports, two more mouse encodings, grapheme clusters, theme reports and in-band resize.
const PRIVATE_MODES: [u16; 6] = [1004, 1015, 1016, 2027, 2031, 2048];
/// The protocol lets a terminal forget the oldest entries, so a harness that never pops cannot grow the stack.
const KEYBOARD_STACK: usize = 16;

#[derive(Default)]
pub(super) struct Modes {
    private: BTreeSet<u16>,
    /// The kitty keyboard protocol's flags, for the main screen and the alternate one.
    keyboard: [Keyboard; 2],
    /// xterm's modifyOtherKeys level.
    other_keys: u16,
    /// The state and percentage of the bar that a terminal shows in its tab or task bar (OSC 9;4). The states are
    /// from 1 to 4: going, failed, of unknown length, paused.
    progress: Option<(u8, u8)>,
}

#[derive(Default)]
struct Keyboard {
    base: u16,
    pushed: Vec<u16>,
}

impl Modes {
    pub(super) fn observe(&mut self, prefix: Option<u8>, params: &[&[u16]], action: char, on_alternate_screen: bool) {
        let param = |index: usize| params.get(index).and_then(|param| param.first()).copied().unwrap_or(0);
        let keyboard = &mut self.keyboard[usize::from(on_alternate_screen)];
        let named = (0..params.len()).map(param).filter(|mode| PRIVATE_MODES.contains(mode));
        match (prefix, action) {
            (Some(b'?'), 'h') => self.private.extend(named),
            (Some(b'?'), 'l') => self.private = &self.private - &named.collect(),
            (Some(b'>'), 'm') if param(0) == 4 => self.other_keys = param(1),
            (Some(b'>'), 'u') if keyboard.pushed.len() < KEYBOARD_STACK => keyboard.pushed.push(param(0)),
            (Some(b'<'), 'u') => keyboard.pushed.truncate(keyboard.pushed.len().saturating_sub(param(0).max(1).into())),
            (Some(b'='), 'u') => {
                let flags = keyboard.pushed.last_mut().unwrap_or(&mut keyboard.base);
                *flags = match param(1) {
                    2 => *flags | param(0),
                    3 => *flags & !param(0),
                    _ => param(0),
                };
            }
            _ => {}
        }
    }

    /// Takes what follows the `9;4`. A change of state that gives no figure keeps the last one.
    pub(super) fn observe_progress(&mut self, params: &[&[u8]]) {
        let number = |index: usize| str::from_utf8(params.get(index)?).ok()?.parse::<u8>().ok();
        let percent = number(1).or(self.progress.map(|(_, percent)| percent)).unwrap_or(0);
        match number(0).unwrap_or(0) {
            0 => self.progress = None,
            state @ 1..=4 => self.progress = Some((state, percent)),
            _ => {}
        }
    }

    /// What takes a terminal in its normal state into these modes, and onto the right screen.
    pub(super) fn restore_codes(&self, on_alternate_screen: bool) -> String {
        let mut codes: String = self.private.iter().map(|mode| format!("\x1b[?{mode}h")).collect();
        if self.other_keys != 0 {
            codes += &format!("\x1b[>4;{}m", self.other_keys);
        }
        if let Some((state, percent)) = self.progress {
            codes += &format!("\x1b]9;4;{state};{percent}\x07");
        }
        codes += &self.keyboard[0].restore_codes();
        if on_alternate_screen {
            codes += &format!("\x1b[?1049h{}", self.keyboard[1].restore_codes());
        }
        codes
    }

    /// The reverse of `restore_codes`.
    pub(super) fn reset_codes(&self, on_alternate_screen: bool) -> String {
        let mut codes: String = self.private.iter().map(|mode| format!("\x1b[?{mode}l")).collect();
        if self.other_keys != 0 {
            codes += "\x1b[>4m";
        }
        if self.progress.is_some() {
            codes += "\x1b]9;4;0\x07";
        }
        if on_alternate_screen {
            codes += &format!("{}\x1b[?1049l", self.keyboard[1].reset_codes());
        }
        codes + self.keyboard[0].reset_codes().as_str()
    }
}

impl Keyboard {
    fn restore_codes(&self) -> String {
        let mut codes = if self.base == 0 { String::new() } else { format!("\x1b[={}u", self.base) };
        codes.extend(self.pushed.iter().map(|flags| format!("\x1b[>{flags}u")));
        codes
    }

    fn reset_codes(&self) -> String {
        "\x1b[<u".repeat(self.pushed.len()) + if self.base == 0 { "" } else { "\x1b[=0u" }
    }
}
