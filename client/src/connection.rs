//! Blocking calls to the daemon or a keeper.

use std::{
    io::{self, BufReader, Write},
    os::unix::net::UnixStream,
    path::Path,
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use tommy_proto::{
    Caller, Code, Error, Op, Paths, Process, Result, SessionId,
    frame::{self, Frame, Hello},
    ops::{daemon::Startup, keeper::AwaitDaemon},
    peer, socket,
};

use crate::autostart;

/// Limit (daemon): Restarts of the daemon while a client waits for a session. The wait fails.
const MOST_RESTARTS: usize = 200;
/// A live daemon greets at once, even when busy. One that is stopped or hung must not hang its clients.
const GREETING_DEADLINE: Duration = Duration::from_secs(5);

/// How long another daemon may hold the lock without listening, as it does while it starts or stops.
const STARTUP_DEADLINE: Duration = Duration::from_secs(8);

/// Who is calling, and where the daemon is.
#[derive(Clone)]
pub struct Client {
    pub paths: Paths,
    pub caller: Caller,
}

impl Client {
    pub fn from_env() -> Result<Self> {
        let cwd = std::env::current_dir().unwrap_or_default().into();
        Ok(Self { paths: Paths::from_env()?, caller: Caller { cwd, process: Process::current(), ..Caller::default() } })
    }

    /// Connects to the daemon, and starts it if there is none.
    pub fn connect(&self) -> Result<Connection> {
        let began = Instant::now();
        loop {
            if let Some(connection) = self.connect_if_running()? {
                return Ok(connection);
            }
            if began.elapsed() > STARTUP_DEADLINE {
                let lock = self.paths.lock();
                return Err(Error::new(Code::Unavailable, "a daemon is running but is not listening")
                    .next(format!("end the tommyd that holds {}; sessions are not affected", lock.display())));
            }
            match autostart::start(&self.paths, &self.caller.process.env)? {
                Startup::Ready => {}
                Startup::Taken => std::thread::sleep(Duration::from_millis(5).max(began.elapsed() / 4)),
                Startup::Failed(error) => return Err(error),
            }
        }
    }

    /// Calls the daemon, and drops its warnings.
    pub(crate) fn call_quietly<O: Op>(&self, op: &O) -> Result<O::Reply> {
        self.connect()?.call(&self.caller, op)
    }

    /// Connects only if a daemon is listening.
    pub fn connect_if_running(&self) -> Result<Option<Connection>> {
        Connection::open(&self.paths.socket(), GREETING_DEADLINE)
    }
}

pub struct Connection {
    reader: BufReader<UnixStream>,
    pub peer_pid: i32,
    last_id: u64,
}

impl Connection {
    /// `None` if nothing is listening. Only the greeting has a deadline.
    pub fn open(socket: &Path, deadline: Duration) -> Result<Option<Self>> {
        let Some(greeted) = Self::greet(socket, deadline)? else { return Ok(None) };
        let Some(connection) = greeted.await_greeting()? else { return Ok(None) };
        set_deadline(connection.stream(), None)?;
        Ok(Some(connection))
    }

    /// The first half of `open`. Every later read and write has the deadline too.
    pub fn greet(socket: &Path, deadline: Duration) -> Result<Option<Self>> {
        let mut stream = match socket::connect(socket) {
            Ok(stream) => stream,
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
                return Ok(None);
            }
            Err(error) => return Err(Error::new(Code::Io, format!("cannot reach {}: {error}", socket.display()))),
        };
        let Some(peer_pid) = peer::same_user_even_if_gone(&stream)? else { return Ok(None) };
        set_deadline(&stream, Some(deadline))?;
        if stream.write_all(&Hello::ours().encode()).is_err() {
            return Ok(None);
        }
        Ok(Some(Self { reader: BufReader::with_capacity(16 << 10, stream), peer_pid, last_id: 0 }))
    }

    /// The second half of `open`. `None` if the peer was on its way out.
    pub fn await_greeting(mut self) -> Result<Option<Self>> {
        match frame::read(&mut self.reader) {
            Ok(greeting) => Hello::decode(&greeting?)?.agree().map(|_| Some(self)),
            Err(error) if is_timeout(&error) => Err(self.failure(&error)),
            Err(_) => Ok(None),
        }
    }

    pub fn stream(&self) -> &UnixStream {
        self.reader.get_ref()
    }

    pub fn call<O: Op>(&mut self, caller: &Caller, op: &O) -> Result<O::Reply> {
        self.call_with(caller, op, &mut |_| Ok(()))
    }

    /// Calls, and hands `on_frame` each event or run of bytes that comes before the reply.
    pub fn call_with<O: Op>(
        &mut self,
        caller: &Caller,
        op: &O,
        on_frame: &mut dyn FnMut(Frame) -> Result<()>,
    ) -> Result<O::Reply> {
        self.begin(caller, op)?;
        self.finish(on_frame)
    }

    /// Reads to the end of the call that `begin` started.
    pub fn finish<T: DeserializeOwned>(&mut self, on_frame: &mut dyn FnMut(Frame) -> Result<()>) -> Result<T> {
        loop {
            let frame = self.read()?;
            match frame.ending() {
                Some(result) => return result,
                None => on_frame(frame)?,
            }
        }
    }

    /// Starts a call whose frames the caller reads itself, and returns its id.
    pub fn begin<O: Op>(&mut self, caller: &Caller, op: &O) -> Result<u64> {
        self.last_id += 1;
        let wire = Frame::call(self.last_id, caller, op)?.encode()?;
        self.stream().write_all(&wire).map_err(|error| self.failure(&error))?;
        Ok(self.last_id)
    }

    pub fn read(&mut self) -> Result<Frame> {
        Frame::decode(&frame::read(&mut self.reader).map_err(|error| self.failure(&error))??)
    }

    fn failure(&self, error: &io::Error) -> Error {
        let pid = self.peer_pid;
        if is_timeout(error) {
            return Error::new(Code::Unavailable, format!("tommyd (pid {pid}) is running but does not answer"))
                .next(format!("if it is paused, `kill -CONT {pid}`; otherwise `tommy daemon restart`"));
        }
        Error::new(Code::Cancelled, format!("tommyd (pid {pid}) went away before it answered"))
            .next("try again; sessions are not affected")
    }
}

/// The name that the release exported.
pub use retry_across_restarts as riding_restarts;

/// Repeats a call that only waits on or reads a session or swarm, each time that the daemon goes away during it.
pub fn retry_across_restarts<T>(client: &Client, id: &SessionId, mut call: impl FnMut() -> Result<T>) -> Result<T> {
    // The limit keeps a daemon that dies on this very call from being restarted for ever.
    for _ in 0..MOST_RESTARTS {
        match call() {
            Err(error) if error.code == Code::Cancelled => {}
            result => return result,
        }
        // Calling again at once would undo a `tommy daemon stop`.
        if let Ok(Some(mut keeper)) = Connection::open(&client.paths.keeper_socket(id), GREETING_DEADLINE) {
            let _ = keeper.call(&Caller::default(), &AwaitDaemon {});
        }
    }
    call()
}

/// Limits each read and write.
pub(crate) fn set_deadline(stream: &UnixStream, deadline: Option<Duration>) -> io::Result<()> {
    match stream.set_read_timeout(deadline).and_then(|()| stream.set_write_timeout(deadline)) {
        // macOS refuses once the peer has closed its end. Nothing can block then, and its reply can still be read.
        Err(error) if error.raw_os_error() == Some(nix::libc::EINVAL) => Ok(()),
        result => result,
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}
