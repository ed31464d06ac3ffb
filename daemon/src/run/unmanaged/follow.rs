//! Keeps a board's list of these sessions up to date, by watching the harnesses' files.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, task::JoinSet, time::timeout};
use tommy_proto::{Empty, Result, ops::board::FollowUnmanaged};

use super::{HOUR, codex_server, live::Homes, recent};
use crate::base::service::Context;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);
/// Between those two, a pause is this many times as long as the listing before it.
const PAUSE_PER_LISTING: u32 = 10;
/// A harness that is killed changes no file, so an open session is looked at this often all the same.
const LIVENESS_CHECK: Duration = Duration::from_secs(60);
/// How often the list is read if files cannot be watched, as when editors have used up the user's inotify instances.
const WITHOUT_WATCHER: Duration = Duration::from_secs(5);

pub(super) async fn follow(cx: Context, _: FollowUnmanaged) -> Result<Empty> {
    let homes = Homes::of(&cx.caller.process.env);
    let telltales = homes.telltales();
    let mut codex_listener = JoinSet::new();
    let changed = Arc::new(Notify::new());
    let mut watching = None;
    let mut transcripts = Vec::new();
    let mut sent = serde_json::Value::Null;
    loop {
        // Watching comes before listing, so that no change falls between the two.
        let wanted: Vec<PathBuf> = telltales.iter().chain(&transcripts).cloned().collect();
        let existing: Vec<PathBuf> =
            wanted.iter().filter_map(|path| Some(path.ancestors().find(|it| it.exists())?.into())).collect();
        if watching.as_ref().is_none_or(|(_, watched)| *watched != existing) {
            watching = watch(wanted, &existing, &changed).map(|watcher| (watcher, existing));
        }
        let began = Instant::now();
        let found = recent(&cx, HOUR).await?;
        let pause = (began.elapsed() * PAUSE_PER_LISTING).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let rows = serde_json::to_value(found.iter().map(|found| &found.row).collect::<Vec<_>>())?;
        if rows != sent {
            cx.send_event(&rows).await?;
            sent = rows;
        }
        let open: Vec<_> = found.iter().filter(|found| !found.row.session.state.is_final()).collect();
        codex_listener.try_join_next();
        if !open.iter().any(|found| found.row.session.harness == "codex") {
            codex_listener.abort_all();
        } else if codex_listener.is_empty() {
            codex_listener.spawn(codex_server::announce_changes(homes.codex_server(), Arc::clone(&changed)));
        }
        let paths: Vec<PathBuf> =
            open.iter().filter_map(|found| Some(found.conversation.as_ref()?.path.clone())).collect();
        if std::mem::replace(&mut transcripts, paths) != transcripts {
            changed.notify_one();
        }
        let patience = match &watching {
            None => WITHOUT_WATCHER,
            Some(_) if open.is_empty() => Duration::MAX,
            Some(_) => LIVENESS_CHECK,
        };
        cx.unless_cancelled(tokio::time::sleep(pause)).await?;
        let _ = cx.unless_cancelled(timeout(patience, changed.notified())).await?;
    }
}

/// For each wanted path, `existing` has the path itself, or else the folder in which it will appear.
fn watch(wanted: Vec<PathBuf>, existing: &[PathBuf], changed: &Arc<Notify>) -> Option<RecommendedWatcher> {
    let depths: Vec<RecursiveMode> = wanted
        .iter()
        .zip(existing)
        .map(
            |(wanted, existing)| {
                if wanted == existing { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive }
            },
        )
        .collect();
    let changed = Arc::clone(changed);
    let on_event = move |event: notify::Result<notify::Event>| {
        let matters = |path: &PathBuf| wanted.iter().any(|it| path.starts_with(it) || it.starts_with(path));
        if !event.is_ok_and(|event| !event.need_rescan() && !event.paths.iter().any(matters)) {
            changed.notify_one();
        }
    };
    // Without this mask, Tommy's own reading of the files would wake it.
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(on_event, config).ok()?;
    for (path, depth) in existing.iter().zip(depths) {
        watcher.watch(path, depth).ok()?;
    }
    Some(watcher)
}
