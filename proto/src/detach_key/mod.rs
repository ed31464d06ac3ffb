//! Finds the detach key in what the user types, in each encoding that a harness may have switched the terminal to.

mod layouts;

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

pub struct Scanner {
    /// The detach key, as a control character.
    key: Option<u8>,
    is_pasting: bool,
    /// The last bytes seen, since a paste's markers can be split between reads. A key press never is.
    recent: [u8; 6],
}

impl Scanner {
    pub fn new(key: Option<u8>) -> Self {
        Self { key, is_pasting: false, recent: [0; 6] }
    }

    /// Where the detach key starts in `input`, if it is there outside a paste.
    pub fn find(&mut self, input: &[u8]) -> Option<usize> {
        let key = self.key?;
        (0..input.len()).find(|&at| {
            self.recent.rotate_left(1);
            self.recent[5] = input[at];
            self.is_pasting = self.recent == PASTE_START || (self.is_pasting && self.recent != PASTE_END);
            !self.is_pasting && (input[at] == key || encoded_control_key(&input[at..]) == Some(key))
        })
    }
}

/// Reads kitty's `CSI code : shifted : US key ; modifiers u` and xterm's `CSI 27 ; modifiers ; code ~`.
fn encoded_control_key(input: &[u8]) -> Option<u8> {
    const CONTROL: u32 = 4;
    const LOCK_KEYS: u32 = 64 | 128;
    const RELEASE: Option<u32> = Some(3);
    let rest = input.strip_prefix(b"\x1b[")?;
    let end = rest.iter().position(|byte| !b"0123456789:;".contains(byte))?;
    let params: Vec<&str> = str::from_utf8(&rest[..end]).ok()?.split(';').collect();
    let part = |param: &str, index: usize| param.split(':').nth(index)?.parse::<u32>().ok();
    let (code, modifiers) = match (rest[end], &params[..]) {
        (b'u', [code, modifiers, ..]) | (b'~', ["27", modifiers, code]) => (code, modifiers),
        _ => return None,
    };
    let is_control_press = part(modifiers, 0)?.checked_sub(1)? & !LOCK_KEYS == CONTROL && part(modifiers, 1) != RELEASE;
    let character = |index: usize| part(code, index).and_then(char::from_u32);
    let code = u8::try_from(layouts::latin_key(character(0)?, character(2))?)
        .ok()
        .filter(|code| (b'@'..=b'z').contains(code))?;
    is_control_press.then_some(code & 0x1f)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(reads: &[&str], expected: Option<usize>) {
        let mut scanner = Scanner::new(Some(0x1d));
        assert_eq!(reads.iter().find_map(|read| scanner.find(read.as_bytes())), expected, "{reads:?}");
    }

    #[test]
    fn the_key_is_found_in_every_encoding_but_not_in_a_paste() {
        check(&["ab\x1d"], Some(2));
        check(&["a\x1b[93;5u"], Some(1));
        check(&["\x1b[93:125;133:1u"], Some(0));
        check(&["\x1b[27;5;93~"], Some(0));
        check(&["\x1b[93;5:3u", "\x1b[93;7u", "\x1b[93u", "]", "\x1b[99;5u"], None);
        check(&["\x1b[20", "0~\x1d\x1b[2", "01~x\x1d"], Some(4));
    }
}
