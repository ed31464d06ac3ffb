//! Tells the user when a session that nobody is looking at asks, ends a long turn, fails its check or hits a limit.

mod channels;

use std::{sync::Arc, time::Duration};

use tokio::sync::broadcast;
use tommy_proto::{
    Caller, Empty, Process, Result,
    ops::{
        board::{FollowNotifications, Notification, NotifiedEvent},
        check::{CheckResult, CheckState},
        details::{Activity, Detailed},
        session::{Mode, Session, State},
    },
};

use super::keeper::protocol::{Audience, GetAudience};
use crate::{
    base::service::{Context, Core, Routes, spawn_logged},
    state::{
        config::{ConfValue, Config},
        session::{
            self, Link,
            notices::{self, Notice},
        },
    },
};

/// A harness says that it is asking a moment before it says what, and some questions are answered at once.
const SETTLING_TIME: Duration = Duration::from_millis(200);
/// A board that is further behind than this misses the oldest.
const UNREAD_NOTIFICATIONS: usize = 64;

/// The open boards, which show a notification on their terminals.
pub(crate) struct InMemory {
    local_boards: broadcast::Sender<Notification>,
    ssh_boards: broadcast::Sender<Notification>,
}

impl Default for InMemory {
    fn default() -> Self {
        let boards = || broadcast::Sender::new(UNREAD_NOTIFICATIONS);
        Self { local_boards: boards(), ssh_boards: boards() }
    }
}

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(follow).on_start(deliver_notices);
}

/// A headless run is one long turn, and keeps its own check. Call this once, after its end is saved.
pub(crate) fn on_end(core: &Core, session: &Session, check: Option<&CheckResult>, caller: &Arc<Caller>) {
    // What an agent, a swarm or a command started for itself is reported by that.
    if session.mode != Mode::Headless || session.depth > 0 || session.parent.is_some() || session.read_only {
        return;
    }
    // Whoever stopped it knows.
    if session.state == State::Stopped {
        return;
    }
    let failed_check = check.filter(|check| check.state == CheckState::Failed).cloned();
    let worked = session.ended_at.zip(session.started_at).map(|(end, start)| end.duration_since(start).unsigned_abs());
    let core = core.clone();
    let session = session.clone();
    let caller = Arc::clone(caller);
    spawn_logged("notifying", async move {
        let session = session::detailed(&core, session).await?;
        let ending = session.reason.as_ref().or(session.added.last_answer.as_ref());
        let ending = format!("{}: {}", session.state.as_str(), ending.map_or("", String::as_str));
        let notice = match failed_check {
            Some(check) => Notice::new(NotifiedEvent::CheckFailed, &check.command),
            None => Notice {
                worked: worked.unwrap_or_default(),
                ..Notice::new(NotifiedEvent::Finished, ending.trim_end_matches([':', ' ']))
            },
        };
        tell(&core, &caller, &session, &Audience::default(), notice).await
    });
}

async fn follow(cx: Context, _: FollowNotifications) -> Result<Empty> {
    let InMemory { local_boards, ssh_boards } = &cx.core.in_memory.notify;
    let boards = if channels::is_over_ssh(&cx.caller.process.env) { ssh_boards } else { local_boards };
    let mut notifications = boards.subscribe();
    loop {
        if let Ok(notification) = cx.unless_cancelled(notifications.recv()).await? {
            cx.send_event(&notification).await?;
        }
    }
}

/// A notice is removed before it is given, so a crash at that very moment loses it rather than repeats it.
async fn deliver_notices(core: Core) -> Result<()> {
    let mut changes = core.changes();
    loop {
        if notices::are_waiting(&core).await.unwrap_or(false) {
            tokio::time::sleep(SETTLING_TIME).await;
            // After a failure, as on a full disk, they are tried again at the next change.
            for (id, notice) in notices::take(&core).await.unwrap_or_default() {
                spawn_logged("notifying", deliver(core.clone(), id, notice));
            }
        }
        changes.changed().await?;
    }
}

async fn deliver(core: Core, id: String, notice: Notice) -> Result<()> {
    let session = session::detailed(&core, session::find(&core, &id).await?).await?;
    if !is_still_news(&notice, &session) {
        return Ok(());
    }
    let keeper = Link::new(&core, &session.id);
    let unknown = Audience { is_looking: session.attached, ssh_terminal: None };
    let audience = keeper.call(&GetAudience {}).await.unwrap_or(unknown);
    if audience.is_looking {
        return Ok(());
    }
    let daemons = || Caller { process: Process::current(), ..Caller::default() };
    let caller = keeper.origin().await.unwrap_or_else(|_| daemons());
    tell(&core, &caller, &session, &audience, notice).await
}

fn is_still_news(notice: &Notice, session: &Detailed<Session>) -> bool {
    let details = &session.added;
    match notice.event {
        NotifiedEvent::Asking => {
            let is_asking = details.question.is_some() || details.activity == Some(Activity::Asking);
            is_asking && details.question.as_ref().map(|open| &open.id) == notice.question.as_ref()
        }
        NotifiedEvent::Finished => session.mode == Mode::Interactive,
        _ => true,
    }
}

async fn tell(
    core: &Core,
    caller: &Caller,
    session: &Detailed<Session>,
    audience: &Audience,
    notice: Notice,
) -> Result<()> {
    let config = Config::of_user(&core.paths, caller)?;
    if notice.event == NotifiedEvent::Finished && notice.worked < config.notify_after {
        return Ok(());
    }
    let folder = || session.workspace.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let title = session.added.title.clone().or(session.task.clone()).unwrap_or_else(folder);
    let notification = Notification { id: session.id.clone(), title, event: notice.event, text: notice.text };
    let is_auto = config.notify.eq_ignore_ascii_case("auto");
    match <bool as ConfValue>::parse(&config.notify).or(is_auto.then_some(true)) {
        Some(false) => Ok(()),
        Some(true) => {
            channels::show(core, &caller.process.env, audience, notification).await;
            Ok(())
        }
        None => channels::run_command(core, caller, &config.notify, &notification).await,
    }
}
