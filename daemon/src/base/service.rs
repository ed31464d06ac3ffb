//! What a handler is given, and the table that finds it.

use std::{
    collections::HashMap,
    ops::Deref,
    pin::Pin,
    sync::{Arc, Mutex},
};

use serde::Serialize;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tommy_proto::{
    Caller, Code, Error, Op, Paths, RELEASE, Result,
    frame::{Frame, Kind},
    ops::daemon::Notice,
};

pub use super::mutex::lock;
use crate::{
    base::{
        disk,
        store::{self, Store},
    },
    in_memory::InMemory,
};

/// What lives as long as the daemon does. Clones share it.
#[derive(Clone)]
pub struct Core(Arc<Shared>);

pub struct Shared {
    pub paths: Paths,
    pub store: Store,
    /// Cancelled when the daemon is asked to stop.
    pub stopping: CancellationToken,
    changes: watch::Sender<()>,
    pub(crate) in_memory: InMemory,
}

impl Core {
    pub fn new(paths: Paths, store: Store) -> Self {
        Self(Arc::new(Shared {
            paths,
            store,
            stopping: CancellationToken::new(),
            changes: watch::Sender::default(),
            in_memory: InMemory::default(),
        }))
    }

    /// Wakes everyone who waits on `changes`. Call it after committing a change that `tommy watch` would show.
    pub fn announce_change(&self) {
        self.changes.send_replace(());
    }

    /// Subscribe first, then read the state, then wait: in that order no change is missed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}

impl Deref for Core {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// One call in progress.
#[derive(Clone)]
pub struct Context {
    pub core: Core,
    pub caller: Arc<Caller>,
    /// The calling process, as the kernel reports it.
    pub peer_pid: Option<i32>,
    /// Cancelled when the caller gives up or goes away. A handler is never dropped halfway: it decides where to stop.
    pub cancelled: CancellationToken,
    replies: Option<(u64, mpsc::Sender<Frame>)>,
    /// Warnings that came faster than the caller reads.
    held_back: Arc<Mutex<Vec<String>>>,
}

impl Context {
    pub fn of_call(core: Core, caller: Caller, peer_pid: i32, id: u64, replies: mpsc::Sender<Frame>) -> Self {
        Self { peer_pid: Some(peer_pid), replies: Some((id, replies)), ..Self::background(core, caller) }
    }

    /// For work that the daemon does on behalf of a caller who is no longer connected.
    pub fn background(core: Core, caller: Caller) -> Self {
        Self {
            core,
            caller: Arc::new(caller),
            peer_pid: None,
            cancelled: Default::default(),
            replies: None,
            held_back: Arc::default(),
        }
    }

    /// Sends an event, and waits if the caller reads slowly.
    pub async fn send_event(&self, event: &impl Serialize) -> Result<()> {
        self.send(Kind::Event, serde_json::to_vec(event)?).await
    }

    pub async fn send_bytes(&self, bytes: Vec<u8>) -> Result<()> {
        self.send(Kind::Bytes, bytes).await
    }

    async fn send(&self, kind: Kind, body: Vec<u8>) -> Result<()> {
        let Some((id, replies)) = &self.replies else { return Ok(()) };
        self.unless_cancelled(replies.send(Frame { kind, id: *id, body })).await?.map_err(|_| cancelled())
    }

    /// Shows the caller a warning: on stderr, or beside an MCP result.
    pub fn warn(&self, message: impl Into<String>) {
        let message = message.into();
        let mut held_back = lock(&self.held_back);
        if !held_back.is_empty() || !self.notify(&Notice::Warning(message.clone())) {
            held_back.push(message);
        }
    }

    /// Sends the warnings that the caller had no room for. Call this before the reply.
    pub async fn send_held_back_warnings(&self) -> Result<()> {
        let held_back = std::mem::take(&mut *lock(&self.held_back));
        for message in held_back {
            self.send_event(&Notice::Warning(message)).await?;
        }
        Ok(())
    }

    /// Reports progress. It is dropped if the caller is not reading, since it would be out of date later.
    pub fn progress(&self, message: impl Into<String>, done: u64, total: Option<u64>) {
        self.notify(&Notice::Progress { message: message.into(), done, total });
    }

    /// False if the caller has no room for it just now.
    fn notify(&self, notice: &Notice) -> bool {
        let Some((id, replies)) = &self.replies else { return true };
        let Ok(frame) = Frame::json(Kind::Event, *id, notice) else { return true };
        !matches!(replies.try_send(frame), Err(mpsc::error::TrySendError::Full(_)))
    }

    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.cancelled.run_until_cancelled(work).await.ok_or_else(cancelled)
    }
}

fn cancelled() -> Error {
    Error::new(Code::Cancelled, "the call was cancelled")
}

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Task = Arc<dyn Fn(Core) -> Boxed<Result<()>> + Send + Sync>;
type Handler = Box<dyn Fn(Context, &str) -> Result<Boxed<Result<Vec<u8>>>> + Send + Sync>;

/// The operations that the daemon serves, and the tasks that it runs from its start.
#[derive(Default)]
pub struct Routes {
    handlers: HashMap<&'static str, Handler>,
    tasks: Vec<Task>,
}

impl Routes {
    /// Serves `O` with an `async fn(Context, O) -> Result<O::Reply>`.
    pub fn add<O: Op, F>(&mut self, handler: fn(Context, O) -> F) -> &mut Self
    where
        F: Future<Output = Result<O::Reply>> + Send + 'static,
    {
        let erased: Handler = Box::new(move |cx, args| {
            let op = serde_json::from_str(args)
                .map_err(|error| Error::new(Code::Usage, format!("bad arguments for {}: {error}", O::NAME)))?;
            let reply = Box::pin(handler(cx, op));
            Ok(Box::pin(async move { Ok(serde_json::to_vec(&reply.await?)?) }))
        });
        assert!(self.handlers.insert(O::NAME, erased).is_none(), "{} has two handlers", O::NAME);
        self
    }

    /// Runs an `async fn(Core) -> Result<()>` beside the server. It must sleep until it has work, and never poll.
    /// It is run again if it fails for lack of space.
    pub fn on_start<F: Future<Output = Result<()>> + Send + 'static>(&mut self, task: fn(Core) -> F) -> &mut Self {
        self.tasks.push(Arc::new(move |core| Box::pin(task(core))));
        self
    }

    pub fn start_tasks(&self, core: &Core) {
        for task in &self.tasks {
            let task = Arc::clone(task);
            let core = core.clone();
            // A task may hold calls back, so its first try begins before any is accepted.
            let mut first_try = Some(task(core.clone()));
            let next_try = move || first_try.take().unwrap_or_else(|| task(core.clone()));
            spawn_logged("a start-up task", store::retry_while_disk_full(next_try));
        }
    }

    /// Runs the operation's handler, and returns its reply as JSON.
    pub async fn answer(&self, cx: Context, op: &str, args: &str) -> Result<Vec<u8>> {
        let handler = self.handlers.get(op).ok_or_else(|| {
            Error::new(Code::Protocol, format!("tommyd {RELEASE} has no operation {op:?}"))
                .next("after an upgrade, run `tommy daemon restart`; running sessions are not affected")
        })?;
        disk::unless_stuck(handler(cx, args)?).await
    }
}

/// Runs work that nobody waits for, and logs its failure.
pub fn spawn_logged(what: &'static str, work: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async move {
        if let Err(error) = disk::may_block(work).await {
            tracing::error!("{what} failed: {error}");
        }
    });
}
