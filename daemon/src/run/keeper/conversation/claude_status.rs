//! Follows the file in which Claude Code keeps its status, since no hook fires at Esc or at an approval.
//!
//! Claude Code draws something whenever its status changes, so the file is read after its output, and never when idle.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::Deserialize;
use tokio::time::{Instant, sleep};
use tommy_proto::ops::details::{Activity, Question};

use super::{Conversation, dialogs::LONGEST_TEXT};
use crate::{
    base::{disk, platform},
    harness::Interface,
    run::keeper::{events::Event, state::until},
};

const READ_PAUSE: Duration = Duration::from_millis(40);
/// The file is written a little after the screen is drawn, and much later on a busy machine.
const READ_ON_FOR: Duration = Duration::from_secs(3);
/// How far the file and the hooks may lag behind each other before either is believed alone.
const LAG: Duration = Duration::from_millis(700);
/// A dialog may open just after a turn, as at a usage limit. It is drawn before the file tells of it, so nothing is
/// typed until the terminal has been still for this long.
const SETTLING: Duration = Duration::from_millis(400);
/// The same at the start, where it is also the time in which a first hook runs, unless hooks are turned off.
const FIRST_SETTLING: Duration = Duration::from_millis(1500);
/// After this long at idle, whatever still moves on the screen is taken for an animation.
const LONGEST_SETTLING_MS: i64 = 5000;
/// A request that has led to no dialog by now was decided by another hook.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(10);

pub(super) struct StatusFile {
    path: PathBuf,
    latest: Status,
    /// Since when it has said `waiting` with no hook to say what for.
    unexplained_since: Option<Instant>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    status: Option<String>,
    status_updated_at: Option<i64>,
    prompted_at: Option<i64>,
    waiting_for: Option<String>,
    name: Option<String>,
    name_source: Option<String>,
}

impl StatusFile {
    /// With `shell`, only a command in the background is running.
    fn is_idle(&self) -> bool {
        matches!(self.latest.status.as_deref(), Some("idle" | "shell"))
    }

    /// Whether it is idle, and has been for so long that no dialog is about to open.
    pub(super) fn awaits_prompt(&self, last_activity: Option<Instant>) -> bool {
        let settling = if self.latest.prompted_at.is_some() { SETTLING } else { FIRST_SETTLING };
        let is_still = last_activity.is_none_or(|last| last.elapsed() > settling);
        let is_old = |changed: i64| Timestamp::now().as_millisecond() - changed > LONGEST_SETTLING_MS;
        self.is_idle() && (is_still || self.latest.status_updated_at.is_some_and(is_old))
    }
}

pub(crate) async fn watch(conversation: &Conversation) {
    let last_activity = || conversation.state.last_activity.get();
    while conversation.is_open() {
        sleep(READ_PAUSE).await;
        conversation.read_status_file();
        let seen = last_activity();
        if seen.is_none_or(|seen| seen.elapsed() > READ_ON_FOR) {
            until(|| last_activity() != seen).await;
        }
    }
}

impl Conversation {
    pub(super) fn read_status_file(&self) {
        let Interface::Claude { status_dir } = &self.work.added.interface else { return };
        let known = self.inner.borrow().status_file.as_ref().map(|file| file.path.clone());
        let Some(path) = known.or_else(|| find(status_dir)) else { return };
        let Some(status) = fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Status>(&json).ok()) else {
            return;
        };
        let earlier = self.inner.borrow_mut().status_file.take();
        let mut file = earlier.unwrap_or(StatusFile { path, latest: Status::default(), unexplained_since: None });
        let before = std::mem::replace(&mut file.latest, status);
        if file.latest != before {
            // This keeps the file being read until it has settled.
            self.state.note_activity();
            let is_own = file.latest.name_source.as_deref().is_some_and(|source| source != "derived");
            self.note_title(file.latest.name.as_deref().filter(|_| is_own));
        }
        let is_renamed = file.latest.name != before.name && file.latest.name_source.as_deref() == Some("user");
        let is_prompted_unheard = file.latest.prompted_at != before.prompted_at && !self.inner.borrow().has_reported();
        // No hook says that either of these has emptied the input box.
        if is_renamed || is_prompted_unheard {
            self.console.draft.borrow_mut().note_prompt();
        }
        if is_prompted_unheard {
            self.inner.borrow_mut().messages.note_awake();
            self.events.append(Event::TurnEnded);
        }
        let is_new = file.latest.status_updated_at != before.status_updated_at;
        self.close_dialogs(|dialog| {
            !dialog.is_confirmed && !dialog.may_be_held_back() && dialog.opened_at.elapsed() > CONFIRMATION_WAIT
        });
        match file.latest.status.as_deref() {
            Some("waiting") => self.on_waiting(&mut file),
            Some(_) => self.on_busy_or_idle(&mut file, is_new),
            None => {}
        }
        self.inner.borrow_mut().status_file = Some(file);
        self.publish_status();
    }

    fn on_waiting(&self, file: &mut StatusFile) {
        let inner = &mut *self.inner.borrow_mut();
        inner.messages.note_dialog();
        if !inner.dialogs.open.is_empty() {
            inner.dialogs.open.iter_mut().for_each(|dialog| dialog.is_confirmed = true);
            inner.turn.by_harness = Some(Activity::Working);
            file.unexplained_since = None;
        } else if file.unexplained_since.get_or_insert_with(Instant::now).elapsed() > LAG
            && inner.dialogs.unknown.is_none()
        {
            let cause = file.latest.waiting_for.as_deref().unwrap_or("a dialog");
            let call = inner.dialogs.running_call.as_ref().filter(|_| cause == "permission prompt");
            let text = match call {
                Some(call) if call.input.is_null() => call.tool.clone(),
                Some(call) => call.text(),
                None => format!("waits in its own terminal: {cause}"),
            };
            let mut question = Question::default();
            question.id = self.next_number().to_string();
            question.text = self.to_show(&text, LONGEST_TEXT);
            question.is_permission = call.is_some();
            inner.dialogs.unknown = Some(question);
        }
    }

    fn on_busy_or_idle(&self, file: &mut StatusFile, is_new: bool) {
        file.unexplained_since = None;
        self.close_dialogs(|dialog| dialog.is_confirmed);
        let mut inner = self.inner.borrow_mut();
        inner.dialogs.unknown = None;
        inner.turn.by_harness = Some(if file.is_idle() { Activity::Idle } else { Activity::Working });
        // A prompt's hook comes just before the file says `busy`.
        let is_current = is_new || inner.last_hook_at.is_none_or(|at| at.elapsed() > LAG);
        let is_interrupted = file.is_idle() && inner.turn.is_running && is_current;
        drop(inner);
        if is_interrupted {
            self.end_turn();
        }
    }
}

/// The file is named after the process, which may be a wrapper's child. One that an agent started lies deeper.
fn find(dir: &Path) -> Option<PathBuf> {
    let keeper = std::process::id() as i32;
    let depth = |path: PathBuf| {
        let pid = path.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok()?;
        Some((platform::ancestors(pid).iter().position(|process| process.pid == keeper)?, path))
    };
    disk::entries(dir).filter_map(depth).min().map(|(_, path)| path)
}
