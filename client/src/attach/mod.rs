//! Joins this process's terminal or pipes to a keeper. The daemon has no part in it.

pub mod terminal;

use std::{
    io::{self, Write},
    os::{fd::AsFd, unix::net::UnixStream},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{SigHandler, Signal, killpg, signal},
    unistd,
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH},
    iterator::Signals,
};
use terminal::RawMode;
use tommy_proto::{
    Caller, Code, Error, Paths, Result, SessionId,
    detach_key::Scanner,
    frame::{Frame, Kind},
    ops::keeper::{Attach, Control, DeviceTaken, ExtendedAttach, Parted},
};

use crate::connection::Connection;

const GREETING_DEADLINE: Duration = Duration::from_secs(10);

/// Returns when the harness exits, or this client is detached.
pub fn attach(paths: &Paths, id: &SessionId) -> Result<Parted> {
    let gone = || {
        Error::new(Code::Unavailable, format!("the keeper of session {id} has gone"))
            .next(format!("`tommy logs {id}` shows its output, and `tommy resume {id}` continues it"))
    };
    // SAFETY: ignoring a signal installs no handler. A closed pipe has to stop the session, not just this process.
    unsafe { signal(Signal::SIGPIPE, SigHandler::SigIgn) }?;
    let signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH])?;
    let mut connection = Connection::open(&paths.keeper_socket(id), GREETING_DEADLINE)?.ok_or_else(gone)?;
    let mut request = ExtendedAttach { released: Attach { size: terminal::size() }, added: Default::default() };
    request.added.device = terminal::device();
    let call = connection.begin(&caller_with_ssh_login(), &request)?;
    let keeper = Sender { socket: Arc::new(connection.stream().try_clone()?.into()), call };

    let mut first = connection.read().map_err(|_| gone())?;
    let is_device_taken = first.parse().is_ok_and(|answer: DeviceTaken| answer.is_device_taken);
    if is_device_taken {
        first = connection.read().map_err(|_| gone())?;
    }
    if let Some(refusal) = first.ending() {
        return refusal;
    }
    let Control::Attached { terminal: has_pty, detach_key } = first.parse()? else { return Err(gone()) };
    let raw = if has_pty && terminal::is_present() { Some(RawMode::enter()?) } else { None };
    let (credit, credits) = mpsc::channel();
    let input = keeper.clone();
    // Input for a PTY needs no credits.
    let credits = if has_pty { None } else { Some(credits) };
    match raw {
        Some(_) if is_device_taken => keeper.control(&Control::Continue(terminal::size().unwrap_or_default())),
        Some(_) => drop(thread::spawn(move || forward_keys(&input, detach_key))),
        None => drop(thread::spawn(move || forward_piped_input(&input, credits))),
    }
    let signalled = keeper.clone();
    let restorer = raw.as_ref().map(RawMode::restorer);
    thread::spawn(move || forward_signals(&signalled, signals, restorer));

    loop {
        let Ok(frame) = connection.read() else {
            if raw.is_some() && write_all(io::stdout(), terminal::RESET.as_bytes()).is_err() {
                hang_up();
            }
            return Err(gone());
        };
        let written = match frame.kind {
            Kind::Bytes => write_all(io::stdout(), &frame.body),
            Kind::ErrorBytes => write_all(io::stderr(), &frame.body),
            Kind::Event => {
                match (frame.parse(), &raw) {
                    (Ok(Control::Credit(bytes)), _) => credit.send(bytes).unwrap_or(()),
                    (Ok(Control::Suspended), Some(raw)) => suspend(&keeper, raw)?,
                    _ => {}
                }
                Ok(())
            }
            _ => return frame.ending().unwrap_or_else(|| Err(gone())),
        };
        match written {
            Err(Errno::EPIPE) => keeper.control(&Control::Stop),
            Err(_) => hang_up(),
            Ok(()) => {}
        }
    }
}

/// The keeper needs nothing else of this terminal's environment.
fn caller_with_ssh_login() -> Caller {
    let mut caller = Caller::default();
    for name in ["SSH_AUTH_SOCK", "SSH_TTY"] {
        if let Some(value) = std::env::var_os(name) {
            caller.process.env.set(name, value.as_os_str());
        }
    }
    caller
}

/// Several threads send, and their frames must not mix.
#[derive(Clone)]
struct Sender {
    socket: Arc<Mutex<UnixStream>>,
    call: u64,
}

impl Sender {
    fn send(&self, kind: Kind, body: Vec<u8>) {
        let wire = Frame { kind, id: self.call, body }.encode().unwrap_or_default();
        // If the keeper has gone, the thread that reads finds out.
        let _ = self.socket.lock().unwrap_or_else(PoisonError::into_inner).write_all(&wire);
    }

    fn control(&self, control: &Control) {
        self.send(Kind::Event, serde_json::to_vec(control).unwrap_or_default());
    }
}

/// Stops this job as the harness stopped its own, so that the shell's `fg` continues both.
fn suspend(keeper: &Sender, raw: &RawMode) -> Result<()> {
    raw.while_restored(|| killpg(unistd::getpgrp(), Signal::SIGTSTP))??;
    keeper.control(&Control::Continue(terminal::size().unwrap_or_default()));
    Ok(())
}

fn forward_keys(keeper: &Sender, detach_key: Option<u8>) {
    let mut scanner = Scanner::new(detach_key);
    let mut chunk = [0; 4096];
    while let Some(length) = read_input(&mut chunk) {
        let detach_at = scanner.find(&chunk[..length]);
        keeper.send(Kind::Bytes, chunk[..detach_at.unwrap_or(length)].to_vec());
        if detach_at.is_some() {
            return keeper.control(&Control::Detach);
        }
    }
    hang_up();
}

/// With `credits`, it sends only as many bytes as the keeper has said that it has room for.
fn forward_piped_input(keeper: &Sender, credits: Option<mpsc::Receiver<usize>>) {
    let mut allowed = 0;
    let mut chunk = vec![0; 64 << 10];
    while let Some(length) = read_input(&mut chunk) {
        while allowed < length
            && let Some(credits) = &credits
        {
            let Ok(more) = credits.recv() else { return };
            allowed += more;
        }
        allowed = allowed.saturating_sub(length);
        keeper.send(Kind::Bytes, chunk[..length].to_vec());
    }
    keeper.control(&Control::EndOfInput);
}

fn forward_signals(keeper: &Sender, mut signals: Signals, restorer: Option<impl Fn()>) {
    for received in &mut signals {
        match received {
            SIGHUP => {
                restorer.inspect(|restore| restore());
                hang_up();
            }
            SIGTERM => keeper.control(&Control::Stop),
            SIGWINCH => terminal::size().into_iter().for_each(|size| keeper.control(&Control::Resize(size))),
            other => keeper.control(&Control::Signal(other)),
        }
    }
}

/// The terminal has gone. The keeper sees the socket close, and the session goes on.
fn hang_up() -> ! {
    std::process::exit(128 + SIGHUP)
}

/// `None` at the end of input.
fn read_input(chunk: &mut [u8]) -> Option<usize> {
    retrying(&io::stdin(), PollFlags::POLLIN, |stdin| unistd::read(stdin, chunk)).ok().filter(|&length| length > 0)
}

fn write_all(stream: impl AsFd, mut bytes: &[u8]) -> nix::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[retrying(&stream, PollFlags::POLLOUT, |stream| unistd::write(stream, bytes))?..];
    }
    Ok(())
}

/// Waits and tries again if the descriptor is not ready, since another program may have left it non-blocking.
fn retrying<S: AsFd>(stream: &S, ready: PollFlags, mut io: impl FnMut(&S) -> nix::Result<usize>) -> nix::Result<usize> {
    loop {
        match io(stream) {
            Err(Errno::EAGAIN | Errno::EINTR) => {
                let _ = poll(&mut [PollFd::new(stream.as_fd(), ready)], PollTimeout::NONE);
            }
            result => return result,
        }
    }
}
