//! Blocking calls to the daemon or a keeper.

use std::{
    io::{self, BufReader, Write},
    os::unix::net::UnixStream,
    path::Path,
    time::Duration,
};

use serde::de::DeserializeOwned;
use tommy_proto::{
    Caller, Code, Error, Op, Paths, Process, Result, SessionId,
    frame::{self, Frame, Hello, Kind},
    ops::keeper::AwaitDaemon,
    peer, socket,
};

use crate::autostart;

/// Limit (daemon): Restarts of the daemon while a client waits for a session. The wait fails.
const MOST_RESTARTS: usize = 200;
/// A live daemon greets at once, even when busy. One that is stopped or hung must not hang its clients.
const GREETING_DEADLINE: Duration = Duration::from_secs(5);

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
        autostart::connect_or_start(self)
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
        let Some(connection) = Self::greet(socket, deadline)?.map(Self::await_greeting).transpose()?.flatten() else {
            return Ok(None);
        };
        connection.stream().set_read_timeout(None)?;
        connection.stream().set_write_timeout(None)?;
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
        let peer_pid = peer::same_user(&stream)?;
        stream.set_read_timeout(Some(deadline))?;
        stream.set_write_timeout(Some(deadline))?;
        let is_open = stream.write_all(&Hello::ours().encode()).is_ok();
        Ok(is_open.then(|| Self { reader: BufReader::with_capacity(16 << 10, stream), peer_pid, last_id: 0 }))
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
        self.read_to_ending(on_frame)?.ending().unwrap_or_else(|| Err(frame::malformed("it ends no call")))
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

    fn read_to_ending(&mut self, on_frame: &mut dyn FnMut(Frame) -> Result<()>) -> Result<Frame> {
        loop {
            match self.read()? {
                frame @ Frame { kind: Kind::Reply | Kind::Failure, .. } => return Ok(frame),
                frame => on_frame(frame)?,
            }
        }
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

/// Repeats a call that only waits on or reads a session or swarm, across restarts of the daemon.
pub fn riding_restarts<T>(client: &Client, id: &SessionId, mut call: impl FnMut() -> Result<T>) -> Result<T> {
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

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}
