//! Keeps a file that never answers, as on a hung mount, from stopping anyone but whoever needs it.
//!
//! Such a system call cannot be interrupted. Its thread is left behind, and ends if the file ever answers.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    future::poll_fn,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::Notify,
    task::JoinHandle,
    time::{sleep, sleep_until, timeout},
};
use tommy_proto::{Code, Error, Result};
use tracing::Instrument;

use super::mutex::lock;

/// Long enough for a sleeping disk to spin up, or for an automounter to mount.
/// Limit (daemon): Time to read settings, a document or a transcript. The call fails, naming the file.
const FILE_DEADLINE: Duration = Duration::from_secs(10);
/// Longer, so that a read which knows its file's name is the first to give up.
/// Limit (daemon): Time that one step of a call may block. The call fails.
const STEP_DEADLINE: Duration = Duration::from_secs(20);
/// Longer than a launch, a hook or a recall takes.
const OWN_THREAD_TIME: Duration = Duration::from_millis(100);

/// The files that have missed their deadline, each with the time from which it may be tried again.
static STALLED: Mutex<BTreeMap<PathBuf, Instant>> = Mutex::new(BTreeMap::new());

/// The file that a thread is reading, and when its caller gives up.
type CurrentRead = Mutex<(PathBuf, Instant)>;

thread_local! {
    /// Set while this thread reads for `read`.
    static CURRENT_READ: RefCell<Option<Arc<CurrentRead>>> = const { RefCell::new(None) };
}

/// Runs `work`, which reads `path`, and gives up on it after a deadline. It is safe to call from async code.
///
/// A `read` inside another stays on its thread, and starts the deadline afresh for its own file.
pub(crate) fn read<T: Send + 'static>(path: &Path, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let Some(runtime) = daemons_runtime() else { return work() };
    refuse_if_stalled(path)?;
    let owned_path = path.to_owned();
    let work = move || {
        let result = work();
        lock(&STALLED).remove(&owned_path);
        result
    };
    let start = (path.to_owned(), Instant::now() + FILE_DEADLINE);
    if let Some(current) = CURRENT_READ.with_borrow(Clone::clone) {
        let (outer_path, _) = std::mem::replace(&mut *lock(&current), start);
        let result = work();
        *lock(&current) = (outer_path, Instant::now() + FILE_DEADLINE);
        return result;
    }
    let current = Arc::new(Mutex::new(start));
    let shared = Arc::clone(&current);
    let (sender, outcome) = mpsc::channel();
    runtime.spawn_blocking(move || {
        CURRENT_READ.set(Some(shared));
        // The thread goes back to a pool, so this has to be cleared even after a panic.
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        CURRENT_READ.set(None);
        let _ = sender.send(result);
    });
    in_place(|| wait_for(&outcome, &current))?.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(crate) fn exists(path: &Path) -> Result<bool> {
    let file = path.to_owned();
    read(path, move || Ok(file.exists()))
}

/// The paths in a folder, or none if it cannot be read. It blocks.
pub(crate) fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The files in a folder whose names are a number between `prefix` and `suffix`, lowest first. It blocks.
pub(crate) fn numbered_files(dir: &Path, prefix: &str, suffix: &str) -> Vec<(u64, PathBuf)> {
    let numbered = |path: PathBuf| {
        Some((path.file_name()?.to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()?, path))
    };
    let mut found: Vec<_> = entries(dir).filter_map(numbered).collect();
    found.sort();
    found
}

fn wait_for<T>(outcome: &mpsc::Receiver<T>, current: &CurrentRead) -> Result<T> {
    loop {
        let (path, deadline) = lock(current).clone();
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            tracing::warn!("gave up reading {}", path.display());
            let error = no_answer(&path);
            lock(&STALLED).entry(path).or_insert(deadline);
            return Err(error);
        };
        match outcome.recv_timeout(left) {
            Err(RecvTimeoutError::Timeout) => {}
            done => return Ok(done?),
        }
    }
}

/// One caller at a time tries a stalled file again, so that the threads which are left behind do not pile up.
fn refuse_if_stalled(path: &Path) -> Result<()> {
    match lock(&STALLED).get_mut(path) {
        Some(next_try) if Instant::now() < *next_try => return Err(no_answer(path)),
        Some(next_try) => *next_try = Instant::now() + FILE_DEADLINE,
        None => {}
    }
    Ok(())
}

fn no_answer(path: &Path) -> Error {
    let message = format!("cannot read {}: no answer in {} s", path.display(), FILE_DEADLINE.as_secs());
    Error::new(Code::Unavailable, message).next("if it is on a mount that hangs, or is a pipe, mend that and try again")
}

/// Lets `work` use `std::fs` and start programs: the runtime moves on to another thread during each of its steps.
pub(crate) fn may_block<F: Future>(work: F) -> impl Future<Output = F::Output> {
    let mut work = Box::pin(work);
    poll_fn(move |cx| in_place(|| work.as_mut().poll(cx)))
}

/// Starts `work` as a task that may block.
///
/// `may_block` wakes another thread at every step, so work that ends soon is quicker on a thread of its own. What lasts
/// longer gives that thread back, since it mostly waits.
pub(crate) fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    let mut work = Box::pin(work);
    let on_own_thread = tokio::task::spawn_blocking(move || {
        let outcome = Handle::current().block_on(timeout(OWN_THREAD_TIME, &mut work));
        outcome.map_err(|_| work)
    });
    tokio::spawn(async move {
        match on_own_thread.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic())) {
            Ok(outcome) => outcome,
            Err(unfinished) => may_block(unfinished).await,
        }
    })
}

/// `spawn`, for work that someone waits for. If a step hangs they get an error, and the work is left to itself.
pub(crate) async fn unless_stuck<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let step = Arc::new(Step::default());
    let shared = Arc::clone(&step);
    let mut work = Box::pin(work.in_current_span());
    let task = spawn(poll_fn(move |cx| {
        *lock(&shared.began) = Some(Instant::now());
        shared.has_begun.notify_one();
        let progress = work.as_mut().poll(cx);
        *lock(&shared.began) = None;
        progress
    }));
    tokio::select! {
        biased;
        done = task => done.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic())),
        () = step.is_overdue() => {
            let message = format!("a file or folder has not answered in {} s", STEP_DEADLINE.as_secs());
            tracing::warn!("{message}");
            Err(Error::new(Code::Unavailable, message)
                .next("look for a mount that hangs: in the project, in your home folder, or on PATH"))
        }
    }
}

/// What a task does between two waits.
#[derive(Default)]
struct Step {
    began: Mutex<Option<Instant>>,
    has_begun: Notify,
}

impl Step {
    /// Returns once a step has taken too long. It sleeps while the task does, so a call that only waits sets no timer.
    async fn is_overdue(&self) {
        let deadline = || lock(&self.began).map(|began| began + STEP_DEADLINE);
        loop {
            self.has_begun.notified().await;
            sleep(STEP_DEADLINE).await;
            while let Some(deadline) = deadline() {
                if deadline <= Instant::now() {
                    return;
                }
                sleep_until(deadline.into()).await;
            }
        }
    }
}

/// Runs blocking `work` on this thread, and the runtime's tasks on another meanwhile.
pub(crate) fn in_place<T>(work: impl FnOnce() -> T) -> T {
    match daemons_runtime() {
        Some(_) => tokio::task::block_in_place(work),
        None => work(),
    }
}

/// `None` in a keeper. It serves one session on one thread, so a file that hangs there holds up nobody else.
fn daemons_runtime() -> Option<Handle> {
    Handle::try_current().ok().filter(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread)
}
