//! The daemon's process and socket. It maps operations to the other folders and decides nothing itself.
//!
//! It must never know how an operation does its work.

mod connection;
mod instance;
mod log;
mod managed;
mod one_machine;
mod routes;

use std::{io::Write, sync::Arc, time::Duration};

use instance::{Instance, Listener};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::task::TaskTracker;
use tommy_proto::{Code, Error, Paths, RELEASE, Result, ops::daemon::Startup};

use crate::base::{
    platform,
    service::{Core, Routes, spawn_logged},
    store::Store,
};

/// How long calls in progress get to finish once the daemon is asked to stop.
const DRAIN: Duration = Duration::from_secs(3);
/// Each read that hangs keeps a thread, and at tokio's limit of 512 nobody else would get one.
const MOST_THREADS: usize = 1 << 16;

pub fn run_in_foreground() -> Result<()> {
    run_attached(Instance::claim)
}

pub fn run_as_service() -> Result<()> {
    run_attached(managed::take_over)
}

fn run_attached(claim: fn(&Paths) -> Result<Option<Instance>>) -> Result<()> {
    let passed = managed::activation_socket();
    let paths = Paths::from_env()?;
    let instance = claim(&paths)?.ok_or_else(|| {
        Error::new(Code::Conflict, format!("a daemon is already running for {}", paths.home().display()))
            .next("`tommy daemon stop` ends it, and leaves its sessions running")
    })?;
    run(paths, instance.with_passed_socket(passed), managed::notify_ready)
}

pub fn run_detached() -> Result<()> {
    let paths = Paths::from_env();
    let mut report = Some(platform::detach()?);
    let mut announce = |startup: Startup| {
        if let Some(mut report) = report.take() {
            let _ = writeln!(report, "{}", serde_json::to_string(&startup).unwrap_or_default());
        }
    };
    if paths.as_ref().is_ok_and(managed::start_through_manager) {
        announce(Startup::Ready);
        return Ok(());
    }
    let result = paths.and_then(|paths| match Instance::claim(&paths)? {
        Some(instance) => run(paths, instance, || announce(Startup::Ready)),
        None => Ok(()),
    });
    announce(result.clone().map_or_else(Startup::Failed, |()| Startup::Taken));
    result
}

fn run(paths: Paths, instance: Instance, on_ready: impl FnOnce()) -> Result<()> {
    platform::prepare_daemon();
    one_machine::claim(&paths)?;
    log::start(&paths)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .max_blocking_threads(MOST_THREADS)
        .enable_all()
        .build()?;
    // The lock is held until the process is gone, so that no task of this daemon overlaps with the next one.
    let result = runtime.block_on(start(paths, Box::leak(Box::new(instance)), on_ready));
    std::mem::forget(runtime);
    result.inspect_err(|error| tracing::error!("{error}"))
}

async fn start(paths: Paths, instance: &'static Instance, on_ready: impl FnOnce()) -> Result<()> {
    let core = Core::new(paths.clone(), Store::open(&paths.database()).await?);
    crate::knowledge::reindex(&core).await;
    let routes = Arc::new(routes::all());
    let listener = instance.listen()?;
    let signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    routes.start_tasks(&core);
    spawn_logged("inspecting the database", stop_if_damaged(core.clone()));
    tracing::info!("tommyd {RELEASE} is ready, pid {}", std::process::id());
    on_ready();
    // Serving on a worker thread saves each client the wait for two more threads to wake.
    tokio::spawn(serve(core, routes, listener, signals)).await?
}

async fn stop_if_damaged(core: Core) -> Result<()> {
    core.store.finish_inspection().await.inspect_err(|_| core.stopping.cancel())
}

async fn serve(core: Core, routes: Arc<Routes>, mut listener: Listener<'static>, signals: [Signal; 2]) -> Result<()> {
    let [mut terminate, mut interrupt] = signals;
    let calls = TaskTracker::new();
    loop {
        tokio::select! {
            stream = listener.accept() => {
                let Some(stream) = stream? else { break };
                tokio::spawn(connection::serve(core.clone(), Arc::clone(&routes), calls.clone(), stream));
            }
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            () = core.stopping.cancelled() => break,
        }
    }
    tracing::info!("stopping");
    listener.close();
    core.stopping.cancel();
    calls.close();
    // The wait for calls is limited, since keepers that are not told of the stop would start the daemon again.
    let _ = tokio::time::timeout(DRAIN, calls.wait()).await;
    let _ = tokio::time::timeout(DRAIN, async {
        crate::state::session::say_goodbye(&core).await;
        core.store.close().await;
        if crate::state::session::keepers(&core).is_empty() {
            one_machine::release(&core.paths);
        }
    })
    .await;
    Ok(())
}
