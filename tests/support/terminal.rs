use std::{
    fs::File,
    io::{Read, Write},
    num::NonZeroU16,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::{Child, Command},
    time::Instant,
};

use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    libc,
    poll::{PollFd, PollFlags, poll},
    pty::{Winsize, openpty},
    sys::termios::{Termios, tcgetattr},
};

use super::PATIENCE;

/// A terminal window with one program in it. It reads output only while a test waits for some.
pub struct Terminal {
    master: File,
    _slave: OwnedFd,
    child: Child,
    emulator: vt100::Parser,
    /// Everything that the program has written.
    pub raw: Vec<u8>,
}

impl Terminal {
    pub fn open(command: &mut Command) -> Self {
        Self::sized(command, 24, 80)
    }

    pub fn sized(command: &mut Command, rows: u16, cols: u16) -> Self {
        let pty = openpty(&winsize(rows, cols), None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let slave = || pty.slave.try_clone().unwrap();
        command.env("TERM", "xterm-256color").stdin(slave()).stdout(slave()).stderr(slave());
        // SAFETY: these calls are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                // Another test's terminal may have been opened just before its descriptors were marked.
                for other in 3..256 {
                    libc::fcntl(other, libc::F_SETFD, libc::FD_CLOEXEC);
                }
                Ok(())
            })
        };
        let emulator = vt100::Parser::new(NonZeroU16::new(rows).unwrap(), NonZeroU16::new(cols).unwrap(), 0);
        Self {
            child: command.spawn().unwrap(),
            master: pty.master.into(),
            _slave: pty.slave,
            emulator,
            raw: Vec::new(),
        }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn send(&mut self, keys: impl AsRef<[u8]>) {
        self.master.write_all(keys.as_ref()).unwrap();
    }

    pub fn resize(&mut self, rows: u16, cols: u16) {
        self.emulator.set_size(NonZeroU16::new(rows).unwrap(), NonZeroU16::new(cols).unwrap());
        // SAFETY: the request reads one `Winsize`.
        assert_eq!(unsafe { libc::ioctl(self.master.as_raw_fd(), libc::TIOCSWINSZ, &winsize(rows, cols)) }, 0);
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    pub fn settings(&self) -> Termios {
        tcgetattr(&self.master).unwrap()
    }

    pub fn raw_text(&self) -> String {
        String::from_utf8_lossy(&self.raw).into_owned()
    }

    /// Waits until this is on the screen.
    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        self.until(text, |terminal| terminal.screen().contents().contains(text));
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let began = Instant::now();
        while !holds(self) {
            assert!(began.elapsed() < PATIENCE, "gave up waiting for {what:?} on:\n{}", self.screen().contents());
            self.read_some(20);
        }
    }

    /// Waits for the program to end. -1 means a signal.
    #[track_caller]
    pub fn exit_code(&mut self) -> i32 {
        self.until("the program to end", |terminal| terminal.child.try_wait().unwrap().is_some());
        while self.read_some(0) {}
        self.child.wait().unwrap().code().unwrap_or(-1)
    }

    /// Closes the window, and waits for the program to end.
    pub fn hang_up(mut self) {
        self.master = File::open("/dev/null").unwrap();
        super::eventually("the program to end", || self.child.try_wait().unwrap());
    }

    fn read_some(&mut self, wait_ms: u8) -> bool {
        use std::os::fd::AsFd;
        if poll(&mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)], wait_ms) != Ok(1) {
            return false;
        }
        let mut chunk = [0; 16 << 10];
        let length = self.master.read(&mut chunk).unwrap_or(0);
        self.emulator.process(&chunk[..length]);
        self.raw.extend(&chunk[..length]);
        length > 0
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn winsize(rows: u16, cols: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 }
}
