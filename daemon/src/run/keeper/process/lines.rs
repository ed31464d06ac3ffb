//! Cuts bytes into lines, and drops a line that is too long to hold.

/// How much memory is kept from one line to the next.
const KEPT_CAPACITY: usize = 64 << 10;

pub(crate) struct Lines {
    partial: Vec<u8>,
    is_skipping: bool,
    limit: usize,
}

impl Lines {
    pub(crate) fn new(limit: usize) -> Self {
        Self { partial: Vec::new(), is_skipping: false, limit }
    }

    /// `on_line` gets `None` in place of a dropped line.
    pub(crate) fn push(&mut self, bytes: &[u8], mut on_line: impl FnMut(Option<&str>)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.is_skipping |= self.partial.len() + piece.len() > self.limit;
            if self.is_skipping {
                self.partial = Vec::new();
            } else {
                self.partial.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.finish(&mut on_line);
            }
        }
    }

    pub(crate) fn finish(&mut self, mut on_line: impl FnMut(Option<&str>)) {
        if std::mem::take(&mut self.is_skipping) {
            on_line(None);
        } else if !self.partial.is_empty() {
            on_line(Some(String::from_utf8_lossy(&self.partial).trim_end_matches(['\r', '\n'])));
        }
        self.partial.clear();
        self.partial.shrink_to(KEPT_CAPACITY);
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn lines_do_not_depend_on_how_the_bytes_arrive(sent in prop::collection::vec("[a-zé]{0,12}", 0..9), step in 1..9_usize) {
            let mut lines = Lines::new(10);
            let mut got = Vec::new();
            for chunk in sent.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect::<Vec<_>>().chunks(step) {
                lines.push(chunk, |line| got.push(line.map(str::to_owned)));
            }
            prop_assert_eq!(got, sent.into_iter().map(|line| (line.len() < 10).then_some(line)).collect::<Vec<_>>());
        }
    }
}
