//! The way to an attached client's terminal.
//!
//! Keys and output can travel as frames, through the client. But if the keeper can open that terminal, it reads and
//! writes there itself, which saves a copy and a wake-up each way. The rest of the keeper sees frames in both cases.

use std::{
    cell::Cell,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::fs::OpenOptionsExt},
    rc::Rc,
    time::Duration,
};

use nix::{libc, unistd};
use tokio::{
    io::{Interest, unix::AsyncFd},
    sync::mpsc,
    task::JoinSet,
};
use tommy_proto::{
    detach_key::Scanner,
    frame::{Frame, Kind},
    ops::keeper::{Control, Device},
};

use crate::{
    base::{platform, wire::Wire},
    run::keeper::state::{until, wake},
};

/// Frames that may wait for a slow terminal.
const QUEUE: usize = 16;
/// Nothing tells the keeper when a client that was stopped from outside is in the foreground again.
const BACKGROUND_POLL: Duration = Duration::from_millis(100);

pub(super) struct Connection<'a> {
    wire: &'a mut Wire,
    pub sender: mpsc::Sender<Frame>,
    direct: Option<Direct>,
}

struct Direct {
    terminal: Rc<Terminal>,
    scanner: Scanner,
    /// The detach key came right after the keys that were last given out.
    is_detaching: bool,
    /// Dropping it ends the task that writes, which lets go of the terminal.
    _writer: JoinSet<()>,
}

struct Terminal {
    descriptor: AsyncFd<OwnedFd>,
    /// The client has put the terminal in raw mode, and has not been suspended since.
    is_ours: Cell<bool>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(wire: &'a mut Wire, device: Option<&Device>, detach_key: Option<u8>) -> Self {
        let Some(descriptor) = device.and_then(|device| open(device).ok()) else {
            return Self { sender: wire.sender.clone(), wire, direct: None };
        };
        let terminal = Rc::new(Terminal { descriptor, is_ours: Cell::new(false) });
        let (sender, queue) = mpsc::channel(QUEUE);
        let mut writer = JoinSet::new();
        writer.spawn_local(deliver(queue, Rc::clone(&terminal), wire.sender.clone()));
        let direct = Direct { terminal, scanner: Scanner::new(detach_key), is_detaching: false, _writer: writer };
        Self { wire, sender, direct: Some(direct) }
    }

    pub(super) fn is_direct(&self) -> bool {
        self.direct.is_some()
    }

    /// `None` once the client or its terminal has gone. Unless `is_attached`, keys are left for the user's shell.
    pub(super) async fn next(&mut self, is_attached: impl Fn() -> bool) -> Option<Frame> {
        let Some(direct) = &mut self.direct else { return self.wire.reader.next().await.ok()? };
        if std::mem::take(&mut direct.is_detaching) {
            return Frame::json(Kind::Event, 0, &Control::Detach).ok();
        }
        let client = self.wire.peer_pid;
        tokio::select! {
            biased;
            frame = self.wire.reader.next() => {
                let frame = frame.ok()??;
                if let Ok(Control::Continue(_)) = frame.parse() {
                    direct.terminal.is_ours.set(true);
                    wake();
                }
                Some(frame)
            }
            keys = direct.terminal.read(client, is_attached) => {
                let mut keys = keys.ok().filter(|keys| !keys.is_empty())?;
                if let Some(detach_at) = direct.scanner.find(&keys) {
                    keys.truncate(detach_at);
                    direct.is_detaching = true;
                }
                Some(Frame { kind: Kind::Bytes, id: 0, body: keys })
            }
        }
    }
}

/// A description of its own can be non-blocking without the user's shell noticing.
fn open(device: &Device) -> io::Result<AsyncFd<OwnedFd>> {
    // In another container, the same path is another terminal.
    if Device::at(&device.path).as_ref() != Some(device) {
        return Err(io::ErrorKind::NotFound.into());
    }
    let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
    platform::watch_descriptor(File::options().read(true).write(true).custom_flags(flags).open(&device.path)?.into())
}

/// Writes output to the terminal and passes all else to the client, in the order that they were sent.
async fn deliver(mut queue: mpsc::Receiver<Frame>, terminal: Rc<Terminal>, client: mpsc::Sender<Frame>) {
    while let Some(frame) = queue.recv().await {
        if frame.kind == Kind::Bytes {
            until(|| terminal.is_ours.get()).await;
            // If the terminal has gone, reading finds that out.
            let _ = terminal.write(&frame.body).await;
            continue;
        }
        if let Ok(Control::Suspended) = frame.parse() {
            terminal.is_ours.set(false);
        }
        let _ = client.send(frame).await;
    }
}

impl Terminal {
    /// Safe to cancel.
    async fn read(&self, client: i32, is_attached: impl Fn() -> bool) -> io::Result<Vec<u8>> {
        let may_read = || self.is_ours.get() && is_attached();
        let mut keys = [0; 4096];
        loop {
            until(may_read).await;
            let mut ready = self.descriptor.readable().await?;
            // Job control does not hold the keeper back, so it has to leave a shell's keys alone by itself.
            if platform::is_in_background(client) {
                tokio::time::sleep(BACKGROUND_POLL).await;
            } else if may_read()
                && let Ok(length) = ready.try_io(|terminal| Ok(unistd::read(terminal, &mut keys)?))
            {
                return Ok(keys[..length?].to_vec());
            }
        }
    }

    async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let write = self.descriptor.async_io(Interest::WRITABLE, |terminal| Ok(unistd::write(terminal, bytes)?));
            bytes = &bytes[write.await?..];
        }
        Ok(())
    }
}
