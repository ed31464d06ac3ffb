//! This process's own terminal.

use std::io::{self, IsTerminal};

use nix::{
    libc,
    pty::Winsize,
    sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr},
    unistd::ttyname,
};
use tommy_proto::ops::{
    keeper::Device,
    session::{Size, Terminal, TerminalSettings},
};

/// Undoes every common mode, for when the keeper that knew which were on has died.
pub(super) const RESET: &str = "\x1b[?2026l\x1b[<16u\x1b[?1047l\x1b[<16u\x1b[>4m\x1b[?1000l\x1b[?1002l\x1b[?1003l\
    \x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?2031l\x1b[?1l\x1b>\x1b[?25h\x1b]8;;\x1b\\\x1b[m\r\n";

pub fn is_present() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// The pseudo-terminal that is both standard input and standard output, if there is one.
pub(super) fn device() -> Option<Device> {
    let path = ttyname(io::stdin()).ok()?;
    if ttyname(io::stdout()).ok()? == path { Device::at(&path) } else { None }
}

pub fn size() -> Option<Size> {
    let mut size = Winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the request writes one `Winsize`.
    let is_known = unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) } == 0;
    is_known.then_some(Size { rows: size.ws_row, cols: size.ws_col, pixels: (size.ws_xpixel, size.ws_ypixel) })
}

/// What a session's PTY should be like: this terminal, or a standard one.
pub fn describe() -> Terminal {
    let settings = tcgetattr(io::stdin()).ok().map(|settings| TerminalSettings {
        input: settings.input_flags.bits() as _,
        output: settings.output_flags.bits() as _,
        local: settings.local_flags.bits() as _,
        control_chars: settings.control_chars.to_vec(),
    });
    Terminal { size: size().unwrap_or(Size { rows: 24, cols: 80, pixels: (0, 0) }), settings }
}

/// Passes every key on unchanged, until it is dropped.
pub(super) struct RawMode {
    original: libc::termios,
}

impl RawMode {
    pub(super) fn enter() -> nix::Result<Self> {
        let mode = Self { original: tcgetattr(io::stdin())?.into() };
        mode.make_raw().map(|()| mode)
    }

    pub(super) fn while_restored<T>(&self, pause: impl FnOnce() -> T) -> nix::Result<T> {
        self.restorer()();
        let result = pause();
        self.make_raw().map(|()| result)
    }

    /// For a thread that may have to exit the process without unwinding this one.
    pub(super) fn restorer(&self) -> impl Fn() + Send + use<> {
        let original = self.original;
        move || tcsetattr(io::stdin(), SetArg::TCSANOW, &original.into()).unwrap_or(())
    }

    fn make_raw(&self) -> nix::Result<()> {
        let mut raw = Termios::from(self.original);
        cfmakeraw(&mut raw);
        // Not TCSAFLUSH, which would throw away what the user has typed ahead.
        tcsetattr(io::stdin(), SetArg::TCSANOW, &raw)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        self.restorer()();
    }
}
