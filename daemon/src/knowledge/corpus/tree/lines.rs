//! The lines that a file gained and lost. A change of line ends, or between UTF-8 and UTF-16, changes no line.
//! Only a hash of each line is held in memory.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io::{self, Read, Seek},
};

use tommy_proto::text::{decode_stream, end_of_whole_characters};

const BLOCK: usize = 64 << 10;
/// A longer line comes in pieces, which overlap so that a match cannot fall between two.
/// Limit (rules): Bytes in a line of a changed file. It is searched in pieces that overlap.
const LONGEST_PIECE: usize = 1 << 20;
const OVERLAP: usize = 4 << 10;

pub(crate) struct Line<'a> {
    pub number: u32,
    pub text: &'a str,
    /// The other version of the file does not have it.
    pub is_changed: bool,
}

/// Two versions of a file.
pub(crate) struct Comparison<F> {
    pub old: Version<F>,
    pub new: Version<F>,
}

pub(crate) struct Version<F> {
    content: F,
    changed: Vec<bool>,
    pub is_binary: bool,
}

impl<F: Read + Seek> Comparison<F> {
    pub(crate) fn new(mut old: F, mut new: F) -> io::Result<Self> {
        let hasher = RandomState::new();
        let hashes = |content: &mut F| {
            let mut hashes = Vec::new();
            each_line(content, |_, text| hashes.push(hasher.hash_one(text))).map(|is_binary| (hashes, is_binary))
        };
        let (old_hashes, old_is_binary) = hashes(&mut old)?;
        let (new_hashes, new_is_binary) = hashes(&mut new)?;
        let (removed, added) = unmatched(&old_hashes, &new_hashes);
        Ok(Self {
            old: Version { content: old, changed: removed, is_binary: old_is_binary },
            new: Version { content: new, changed: added, is_binary: new_is_binary },
        })
    }
}

impl<F: Read + Seek> Version<F> {
    pub(crate) fn visit(&mut self, mut visit: impl FnMut(Line)) -> io::Result<()> {
        let mut changed = self.changed.iter();
        each_line(&mut self.content, |number, text| {
            visit(Line { number, text, is_changed: changed.next() != Some(&false) })
        })
        .map(drop)
    }
}

/// For each side, which lines have no partner on the other. A line that only moved has one. It takes linear time.
fn unmatched(old: &[u64], new: &[u64]) -> (Vec<bool>, Vec<bool>) {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let middle = |lines: &[u64]| (0..lines.len()).map(|at| at >= head && at < lines.len() - tail).collect::<Vec<_>>();
    let mut removed = middle(old);
    let mut added = middle(new);
    // Of several equal lines, those with the same neighbours pair off first, which leaves the right one as new.
    for (weight_before, weight_after) in [(3, 5), (3, 0), (0, 5), (0, 0)] {
        let key = |lines: &[u64], at: usize| {
            let near = |at: usize, weight: u64| lines.get(at).map_or(0, |hash| hash.wrapping_mul(weight));
            lines[at] ^ near(at.wrapping_sub(1), weight_before) ^ near(at + 1, weight_after)
        };
        let open = |flags: &[bool], lines: &[u64]| {
            let mut counts: HashMap<u64, u32> = HashMap::new();
            (0..lines.len()).filter(|at| flags[*at]).for_each(|at| *counts.entry(key(lines, at)).or_default() += 1);
            counts
        };
        if !removed.contains(&true) || !added.contains(&true) {
            break;
        }
        let in_old = open(&removed, old);
        let in_new = open(&added, new);
        for (flags, lines, mut partners) in [(&mut removed, old, in_new), (&mut added, new, in_old)] {
            for (at, flag) in flags.iter_mut().enumerate().filter(|(_, flag)| **flag) {
                if let Some(left) = partners.get_mut(&key(lines, at)).filter(|left| **left > 0) {
                    *left -= 1;
                    *flag = false;
                }
            }
        }
    }
    (removed, added)
}

/// Says whether the file is binary. NUL bytes are dropped, so that patterns find text in such files too.
fn each_line(content: &mut (impl Read + Seek), mut visit: impl FnMut(u32, &str)) -> io::Result<bool> {
    content.rewind()?;
    let mut content = decode_stream(content);
    let mut is_binary = false;
    let mut emit = |number: u32, bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes.strip_suffix(b"\r").unwrap_or(bytes));
        let has_nul = text.contains('\0');
        is_binary |= has_nul;
        visit(number, &if has_nul { text.replace('\0', "").into() } else { text });
    };
    let mut pending = Vec::new();
    let mut number = 1u32;
    while let added @ 1.. = content.by_ref().take(BLOCK as u64).read_to_end(&mut pending)? {
        let searched = pending.len() - added;
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &pending[searched..]).map(|at| searched + at) {
            emit(number, &pending[start..end]);
            start = end + 1;
            number = number.saturating_add(1);
        }
        if pending.len() - start > LONGEST_PIECE {
            let end = end_of_whole_characters(&pending[..pending.len() - 1]);
            emit(number, &pending[start..end]);
            start = end_of_whole_characters(&pending[..end - OVERLAP]);
        }
        pending.drain(..start);
    }
    if !pending.is_empty() {
        emit(number, &pending);
    }
    Ok(is_binary)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn of_two_equal_lines_the_one_with_new_neighbours_is_new() {
        let hash = |line: u64| line.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_pow(2);
        let (_, added) = unmatched(&[1, 2, 9, 3, 4].map(hash), &[7, 9, 8, 2, 9, 3, 5].map(hash));
        assert_eq!(added, [true, true, true, false, false, false, true]);
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        for lead in ["", "a", "ab"] {
            let mut pieces = 0;
            each_line(&mut io::Cursor::new(lead.to_owned() + &"密".repeat(LONGEST_PIECE / 2)), |number, text| {
                pieces += 1;
                assert!(number == 1 && text.trim_start_matches(lead).trim_start_matches('密').is_empty());
            })
            .unwrap();
            assert_eq!(pieces, 2);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_unchanged_lines_are_all_that_the_versions_share(
            old in prop::collection::vec(0..6usize, 0..30),
            new in prop::collection::vec(0..6usize, 0..30),
        ) {
            let file = |lines: &[usize]| io::Cursor::new(lines.iter().map(|n| format!("{n}\n")).collect::<String>());
            let mut comparison = Comparison::new(file(&old), file(&new)).unwrap();
            for version in [&mut comparison.old, &mut comparison.new] {
                let mut kept = [0; 6];
                version.visit(|line| kept[line.text.parse::<usize>().unwrap()] += usize::from(!line.is_changed)).unwrap();
                let count = |lines: &[usize], n| lines.iter().filter(|line| **line == n).count();
                prop_assert_eq!(kept, std::array::from_fn(|n| count(&old, n).min(count(&new, n))));
            }
        }
    }
}
