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

use crate::{base::platform, run::keeper::state::until};

const CHUNK: usize = 64 << 10;
/// Less than any pipe or terminal gives at once while it has more.
const SHORT_READ: usize = 256;
/// More than a pipe or terminal buffers. Anything beyond it comes from a process that outlived the harness.
const MOST_AFTER_EXIT: usize = 2 << 20;

pub(crate) struct Stream {
    descriptor: AsyncFd<OwnedFd>,
    left_after_exit: Cell<usize>,
}

impl Stream {
    pub(crate) fn new(descriptor: OwnedFd) -> io::Result<Self> {
        fcntl(&descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self { descriptor: platform::watch_descriptor(descriptor)?, left_after_exit: MOST_AFTER_EXIT.into() })
    }

    /// A pipe from a child, with the child's end.
    pub(crate) fn from_child() -> io::Result<(Self, io::PipeWriter)> {
        let (ours, theirs) = io::pipe()?;
        Ok((Self::new(ours.into())?, theirs))
    }

    /// A pipe to a child, with the child's end.
    pub(crate) fn to_child() -> io::Result<(Self, Stdio)> {
        let (theirs, ours) = io::pipe()?;
        Ok((Self::new(ours.into())?, theirs.into()))
    }

    pub(crate) fn descriptor(&self) -> &OwnedFd {
        self.descriptor.get_ref()
    }

    /// The next bytes. Once `is_over`, it gives only what is there already, since another process may hold the pipe.
    pub(crate) async fn read(&self, is_over: impl Fn() -> bool) -> Option<Vec<u8>> {
        // A child that never pauses must not keep the keeper's other tasks from running.
        tokio::task::coop::consume_budget().await;
        tokio::select! {
            biased;
            () = until(is_over) => {
                let bytes = self.read_now().unwrap_or_default();
                self.left_after_exit.set(self.left_after_exit.get().checked_sub(bytes.len())?);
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
    pub(crate) fn read_now(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut piece = [0; 16 << 10];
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
    pub(crate) async fn write_from(&self, mut input: mpsc::UnboundedReceiver<Vec<u8>>, on_written: impl Fn(usize)) {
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
