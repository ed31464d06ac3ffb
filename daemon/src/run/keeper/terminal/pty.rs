//! The pseudo-terminal. The keeper leads its session and the harness is the foreground group, or Ctrl-Z could not work.

use std::{
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, FdFlag, fcntl},
    libc,
    pty::{Winsize, openpty},
    sys::termios::{self, FlushArg, InputFlags, LocalFlags, OutputFlags, SetArg},
};
use tommy_proto::ops::session::{Size, Terminal};

use crate::run::keeper::process::stream::Stream;

pub(super) struct Pty {
    pub master: Stream,
    slave: OwnedFd,
}

impl Pty {
    /// Opens one with the size and settings of the user's terminal.
    pub(super) fn open(like: &Terminal) -> io::Result<Self> {
        let pty = openpty(&winsize(like.size), None)?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        if let Some(wanted) = &like.settings {
            let mut settings = termios::tcgetattr(&pty.slave)?;
            settings.input_flags = InputFlags::from_bits_truncate(wanted.input as _);
            settings.output_flags = OutputFlags::from_bits_truncate(wanted.output as _);
            settings.local_flags = LocalFlags::from_bits_truncate(wanted.local as _);
            settings.control_chars.iter_mut().zip(&wanted.control_chars).for_each(|(ours, theirs)| *ours = *theirs);
            termios::tcsetattr(&pty.slave, SetArg::TCSANOW, &settings)?;
        }
        // SAFETY: the request takes no pointer.
        Errno::result(unsafe { libc::ioctl(pty.slave.as_raw_fd(), libc::TIOCSCTTY as _, 0) })?;
        Ok(Self { master: Stream::new(pty.master)?, slave: pty.slave })
    }

    pub(super) fn run_in_foreground(&self, command: &mut Command) -> io::Result<()> {
        command.stdin(self.slave.try_clone()?).stdout(self.slave.try_clone()?).stderr(self.slave.try_clone()?);
        // SAFETY: both calls are safe between fork and exec. SIGTTOU is still ignored, as it is in the keeper.
        unsafe { command.pre_exec(|| Ok(Errno::result(libc::tcsetpgrp(0, libc::getpid())).map(drop)?)) };
        Ok(())
    }

    /// How many bytes wait for the harness to read them.
    pub(super) fn unread_input(&self) -> usize {
        let mut length: libc::c_int = 0;
        // SAFETY: the request writes one `c_int`.
        unsafe { libc::ioctl(self.slave.as_raw_fd(), libc::FIONREAD, &mut length) };
        length as usize
    }

    pub(super) fn drop_input(&self) -> nix::Result<()> {
        termios::tcflush(&self.slave, FlushArg::TCIFLUSH)
    }

    /// The kernel tells the harness, if the size is a new one.
    pub(super) fn resize(&self, size: Size) {
        // SAFETY: the request reads one `Winsize`.
        unsafe { libc::ioctl(self.master.descriptor().as_raw_fd(), libc::TIOCSWINSZ, &winsize(size)) };
    }
}

fn winsize(size: Size) -> Winsize {
    Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: size.pixels.0, ws_ypixel: size.pixels.1 }
}
