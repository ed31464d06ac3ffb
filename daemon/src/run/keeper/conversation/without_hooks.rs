//! Has the transcript of a harness that calls no hooks read after each Enter, since that may have been a prompt.

use std::time::Duration;

use tokio::time::sleep;

use super::Conversation;
use crate::run::keeper::{events::Event, state::until};

/// Some harnesses save a prompt at once, and some only with its answer, which is over once they are silent this long.
const SAVING_TIME: Duration = Duration::from_secs(2);

pub(crate) async fn watch(conversation: &Conversation) {
    let Conversation { console, state, events, inner, .. } = conversation;
    let enter_count = || console.draft.borrow().enter_count;
    let mut seen = 0;
    loop {
        until(|| enter_count() != seen).await;
        seen = enter_count();
        sleep(SAVING_TIME).await;
        if inner.borrow().has_reported() {
            return;
        }
        events.append(Event::TurnEnded);
        let is_busy = || state.last_activity.get().is_some_and(|last| last.elapsed() < SAVING_TIME);
        while is_busy() && enter_count() == seen {
            sleep(SAVING_TIME).await;
        }
        events.append(Event::TurnEnded);
    }
}
