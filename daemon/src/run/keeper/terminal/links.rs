//! Hyperlinks (OSC 8), which the emulator does not keep.
//!
//! It does keep each cell's colour, wherever the cell is scrolled or moved to. So a link's text is drawn in a made-up
//! colour, its marker, and `restore` turns each marker back into the link and the real colour. Only the emulator ever
//! sees a marker.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use memchr::{memchr2_iter, memchr3_iter};
use vt100::Color;

const CLOSE: &str = "\x1b]8;;\x1b\\";
/// A link is kept until at least this many others have been drawn, which is more than the history can hold.
const LINKS_KEPT: usize = 4096;
/// Terminals take about half of this.
const LONGEST_TARGET: usize = 4096;
const BELL: u8 = 0x07;
const ESCAPE: u8 = 0x1b;

type Marker = [u8; 3];

#[derive(Default)]
pub(super) struct Links {
    /// The target of the link that is being drawn.
    open: Option<String>,
    recent: HashMap<Marker, Link>,
    earlier: HashMap<Marker, Link>,
}

#[derive(Clone, PartialEq)]
struct Link {
    /// The parameters and the address, as in `id=1;https://example.com`.
    target: String,
    colour: Color,
}

impl Links {
    /// Takes what follows the 8, cut at each semicolon.
    pub(super) fn observe(&mut self, params: &[&[u8]]) {
        let target = String::from_utf8_lossy(&params.join(&b';')).into_owned();
        let has_address = target.split_once(';').is_some_and(|(_, address)| !address.is_empty());
        let is_usable = has_address && target.len() <= LONGEST_TARGET && !target.contains(char::is_control);
        self.open = is_usable.then_some(target);
    }

    /// The end of the first code that may call for `recolour`: one that opens or closes a link, or sets a colour in one.
    pub(super) fn next_stop(&self, bytes: &[u8]) -> Option<usize> {
        // At the very start, the escape may have been in the last piece.
        let ends_code = |&at: &usize| bytes[at] != b'\\' || at == 0 || bytes[at - 1] == ESCAPE;
        let last_byte = match self.open {
            Some(_) => memchr3_iter(BELL, b'\\', b'm', bytes).find(ends_code),
            None => memchr2_iter(BELL, b'\\', bytes).find(ends_code),
        };
        last_byte.map(|at| at + 1)
    }

    /// The code that gives the emulator the colour that it should be drawing in, if it has another.
    pub(super) fn recolour(&mut self, present: Color) -> Option<String> {
        let marked = self.marked_by(present);
        if marked.map(|link| &link.target) == self.open.as_ref() {
            return None;
        }
        let colour = self.real_colour(present);
        let wanted = match self.open.clone() {
            Some(target) => self.mark(Link { target, colour }),
            None => colour,
        };
        Some(colour_code(wanted))
    }

    /// What the emulator has drawn, with links in place of markers.
    pub(super) fn restore(&self, drawn: &str) -> String {
        let mut restored = String::with_capacity(drawn.len());
        let mut is_open = false;
        for piece in drawn.split_inclusive('m') {
            restored += piece;
            let params = piece.strip_suffix('m').and_then(|code| code.rsplit_once("\x1b["));
            let Some(colour) = params.and_then(|(_, params)| foreground_set_by(params)) else { continue };
            let link = self.marked_by(colour);
            match link {
                Some(link) => restored += &format!("{}\x1b]8;{}\x1b\\", colour_code(link.colour), link.target),
                None if is_open => restored += CLOSE,
                None => {}
            }
            is_open = link.is_some();
        }
        restored
    }

    /// Keeps what a terminal shows next from becoming part of a link.
    pub(super) fn reset_codes(&self) -> &'static str {
        if self.open.is_some() { CLOSE } else { "" }
    }

    pub(super) fn real_colour(&self, colour: Color) -> Color {
        self.marked_by(colour).map_or(colour, |link| link.colour)
    }

    fn marked_by(&self, colour: Color) -> Option<&Link> {
        let Color::Rgb(red, green, blue) = colour else { return None };
        self.recent.get(&[red, green, blue]).or_else(|| self.earlier.get(&[red, green, blue]))
    }

    /// Markers are spread over all 16 million colours, so one is hardly ever a colour that the harness uses.
    fn mark(&mut self, link: Link) -> Color {
        if self.recent.len() >= LINKS_KEPT {
            self.earlier = std::mem::take(&mut self.recent);
        }
        let mut hasher = DefaultHasher::new();
        loop {
            link.target.hash(&mut hasher);
            let [red, green, blue, ..] = hasher.finish().to_le_bytes();
            let marker = Color::Rgb(red, green, blue);
            if self.marked_by(marker).is_none_or(|known| *known == link) {
                self.recent.insert([red, green, blue], link);
                return marker;
            }
        }
    }
}

fn colour_code(colour: Color) -> String {
    match colour {
        Color::Default => "\x1b[39m".into(),
        Color::Idx(index @ 0..8) => format!("\x1b[{}m", 30 + index),
        Color::Idx(index @ 8..16) => format!("\x1b[{}m", 82 + index),
        Color::Idx(index) => format!("\x1b[38;5;{index}m"),
        Color::Rgb(red, green, blue) => format!("\x1b[38;2;{red};{green};{blue}m"),
    }
}

/// None if these are not the parameters of a colour code, or leave the text's colour alone. Colours that cannot be
/// markers are all given as the default.
fn foreground_set_by(params: &str) -> Option<Color> {
    let number = |param: &str| if param.is_empty() { Some(0) } else { param.parse::<u8>().ok() };
    let numbers: Vec<u8> = params.split([';', ':']).map(number).collect::<Option<_>>()?;
    let mut rest = &numbers[..];
    let mut colour = None;
    loop {
        (colour, rest) = match *rest {
            [] => return colour,
            [38, 2, red, green, blue, ..] => (Some(Color::Rgb(red, green, blue)), &rest[5..]),
            [38, 5, _, ..] => (Some(Color::Default), &rest[3..]),
            [48 | 58, 2, _, _, _, ..] => (colour, &rest[5..]),
            [48 | 58, 5, _, ..] => (colour, &rest[3..]),
            [0 | 30..=39 | 90..=97, ..] => (Some(Color::Default), &rest[1..]),
            [_, ..] => (colour, &rest[1..]),
        };
    }
}
