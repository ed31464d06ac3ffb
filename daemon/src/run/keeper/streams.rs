//! The keeper's ends of a child's pipes or terminal.

use std::{cell::Cell, io, os::fd::OwnedFd, process::Stdio};

use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    unistd,
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    sync::mpsc,
};

use super::Keeper;
use crate::base::platform;

const CHUNK: usize = 64 << 10;
/// Less than any pipe or terminal gives at once while it has more.
const SHORT_READ: usize = 256;
/// More than a pipe or terminal buffers. What goes beyond it comes from a survivor, not from the harness.
const LAST_BYTES: usize = 2 << 20;

pub(super) struct Stream {
    descriptor: AsyncFd<OwnedFd>,
    last_bytes: Cell<usize>,
}

impl Stream {
    pub(super) fn new(descriptor: OwnedFd) -> io::Result<Self> {
        fcntl(&descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self { descriptor: platform::watch_descriptor(descriptor)?, last_bytes: LAST_BYTES.into() })
    }

    /// A pipe from a child, with the child's end.
    pub(super) fn from_child() -> io::Result<(Self, io::PipeWriter)> {
        let (ours, theirs) = io::pipe()?;
        Ok((Self::new(ours.into())?, theirs))
    }

    /// A pipe to a child, with the child's end.
    pub(super) fn to_child() -> io::Result<(Self, Stdio)> {
        let (theirs, ours) = io::pipe()?;
        Ok((Self::new(ours.into())?, theirs.into()))
    }

    pub(super) fn descriptor(&self) -> &OwnedFd {
        self.descriptor.get_ref()
    }

    /// The next bytes. Once `is_over`, it gives only what is there already, since a survivor may hold the other end.
    pub(super) async fn read(&self, keeper: &Keeper, is_over: impl Fn() -> bool) -> Option<Vec<u8>> {
        // A child that never pauses must not keep the keeper's other tasks from running.
        tokio::task::coop::consume_budget().await;
        tokio::select! {
            biased;
            () = keeper.until(is_over) => {
                let bytes = self.read_now().unwrap_or_default();
                self.last_bytes.set(self.last_bytes.get().checked_sub(bytes.len())?);
                Some(bytes)
            }
            bytes = self.read_when_ready() => bytes.ok(),
        }
        .filter(|bytes| !bytes.is_empty())
    }

    async fn read_when_ready(&self) -> io::Result<Vec<u8>> {
        loop {
            let mut ready = self.descriptor.readable().await?;
            let Ok(bytes) = ready.try_io(|_| self.read_now()) else { continue };
            // A short read has emptied the buffer. Learning that from another read would delay a keystroke's echo.
            if bytes.as_ref().is_ok_and(|bytes| (1..SHORT_READ).contains(&bytes.len())) {
                ready.clear_ready();
            }
            return bytes;
        }
    }

    /// A terminal gives 4 KiB at a time, so this gathers what is waiting into one chunk.
    pub(super) fn read_now(&self) -> io::Result<Vec<u8>> {
        let (mut bytes, mut piece) = (Vec::new(), [0; 16 << 10]);
        while bytes.len() < CHUNK {
            match unistd::read(self.descriptor(), &mut piece) {
                Ok(length) => {
                    bytes.extend_from_slice(&piece[..length]);
                    if length < SHORT_READ {
                        break;
                    }
                }
                Err(error) if bytes.is_empty() => return Err(error.into()),
                Err(_) => break,
            }
        }
        Ok(bytes)
    }

    /// Writes what arrives until the sender or the child has gone, and reports each piece's length.
    pub(super) async fn feed(&self, mut input: mpsc::UnboundedReceiver<Vec<u8>>, on_written: impl Fn(usize)) {
        while let Some(bytes) = input.recv().await {
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                let write = self.descriptor.async_io(Interest::WRITABLE, |end| Ok(unistd::write(end, rest)?));
                let Ok(written) = write.await else { return };
                rest = &rest[written..];
            }
            on_written(bytes.len());
        }
    }
}

/// Cuts bytes into lines, and drops a line that is too long to hold.
pub(super) struct Lines {
    partial: Vec<u8>,
    is_skipping: bool,
    limit: usize,
}

impl Lines {
    pub(super) fn new(limit: usize) -> Self {
        Self { partial: Vec::new(), is_skipping: false, limit }
    }

    /// `on_line` gets `None` in place of a dropped line.
    pub(super) fn push(&mut self, bytes: &[u8], mut on_line: impl FnMut(Option<&str>)) {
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

    pub(super) fn finish(&mut self, mut on_line: impl FnMut(Option<&str>)) {
        if std::mem::take(&mut self.is_skipping) {
            on_line(None);
        } else if !self.partial.is_empty() {
            on_line(Some(String::from_utf8_lossy(&self.partial).trim_end_matches(['\r', '\n'])));
        }
        self.partial.clear();
        self.partial.shrink_to(CHUNK);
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
            let (mut lines, mut got) = (Lines::new(10), Vec::new());
            for chunk in sent.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect::<Vec<_>>().chunks(step) {
                lines.push(chunk, |line| got.push(line.map(str::to_owned)));
            }
            prop_assert_eq!(got, sent.into_iter().map(|line| (line.len() < 10).then_some(line)).collect::<Vec<_>>());
        }
    }
}
