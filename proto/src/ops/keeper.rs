//! What is asked of a keeper directly, on its own socket.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::session::Size;
use crate::{Caller, Empty, Extended, OsText, op};

/// Joins the caller's terminal or pipes to the harness. Bytes and `Control` events then flow both ways.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attach {
    pub size: Option<Size>,
}
op!(Attach, "keeper.attach" => Parted);

pub type ExtendedAttach = Extended<Attach, AttachAdditions>;
op!(ExtendedAttach, "keeper.attach" => Parted);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AttachAdditions {
    /// Offers the keeper the caller's terminal, to read and write without frames.
    pub device: Option<Device>,
}

/// A pseudo-terminal's file.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub path: PathBuf,
    file_system: u64,
    number: u64,
}

impl Device {
    /// `None` for any other file. `/dev/tty`, for one, is a different terminal to each process.
    pub fn at(path: &Path) -> Option<Self> {
        let name = path.to_str()?;
        name.strip_prefix("/dev/pts/").or(name.strip_prefix("/dev/ttys"))?.parse::<u32>().ok()?;
        let file = path.metadata().ok()?;
        Some(Self { path: path.to_owned(), file_system: file.dev(), number: file.rdev() })
    }
}

/// From the keeper, before `Control::Attached`, if it takes the device. It starts to use it at `Control::Continue`.
#[derive(Debug, Serialize, Deserialize)]
pub struct DeviceTaken {
    pub is_device_taken: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    /// To the keeper.
    Resize(Size),
    /// To the keeper: pass this signal to the harness.
    Signal(i32),
    /// To the keeper: standard input has ended.
    EndOfInput,
    /// To the keeper: undo the terminal's modes and let go.
    Detach,
    /// To the keeper: stop the session.
    Stop,
    /// To the keeper: the client is in the foreground again.
    Continue(Size),
    /// From the keeper, first of all: how this attachment works.
    Attached { terminal: bool, detach_key: Option<u8> },
    /// From the keeper: the harness suspended itself, so the client should too.
    Suspended,
    /// From the keeper: the client may send this many more bytes.
    Credit(usize),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "why", rename_all = "snake_case")]
pub enum Parted {
    Exited {
        exit_code: i32,
        /// Why, if the harness did not end of its own accord.
        note: Option<String>,
    },
    Detached,
    /// Another terminal attached.
    Displaced,
}

/// Replies once a daemon follows the session again, or the session needs one. It lets a waiting client
/// ride out `daemon stop` without starting the daemon again.
#[derive(Debug, Serialize, Deserialize)]
pub struct AwaitDaemon {}
op!(AwaitDaemon, "keeper.await_daemon" => Empty);

/// The caller who started the session, less the resolved secrets.
#[derive(Debug, Serialize, Deserialize)]
pub struct Origin {}
op!(Origin, "keeper.origin" => Caller);

/// Runs a command in the caller's environment. Cancelling the call ends the command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exec {
    pub argv: Vec<OsText>,
    pub dir: PathBuf,
    pub timeout_seconds: u64,
}
op!(Exec, "keeper.exec" => Executed);

impl Exec {
    pub fn shell(command: &str, dir: PathBuf, timeout_seconds: u64) -> Self {
        Self { argv: ["/bin/sh", "-c", command].map(OsText::from).into(), dir, timeout_seconds }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Executed {
    /// 128 + N after signal N, and 127 if the command could not start.
    pub exit_code: i32,
    pub timed_out: bool,
    /// The end of both output streams, without secrets.
    pub output: String,
}

impl Executed {
    pub fn passed(&self) -> bool {
        self.exit_code == 0 && !self.timed_out
    }
}
