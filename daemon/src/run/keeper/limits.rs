//! The deadlines of a session. Nothing here wakes unless one of them is due.

use std::{rc::Rc, time::Duration};

use tokio::time::{Instant, sleep_until};
use tommy_proto::ops::session::{Delivery, Mode, Steering};

use super::{Interruption, Keeper, conversation::Progress};
use crate::base::agent::{Answer, Failure, FailureKind};

#[derive(Clone, Copy)]
enum Due {
    WallClock(u64),
    Idle(u64),
    Abandoned,
    Answer,
    GiveUp,
    Reminder,
    Background(u64),
    WrapUp,
}

pub(super) async fn enforce(keeper: Rc<Keeper>) {
    let began = Instant::now();
    while !keeper.is_interrupted() && !keeper.has_ended.get() {
        let next = || next_due(&keeper, began);
        // Activity only ever moves a deadline later, and the timer looks again when it fires.
        match next() {
            Some((at, due)) if at <= Instant::now() => handle(&keeper, due),
            Some((at, _)) => tokio::select! {
                () = sleep_until(at) => {}
                () = keeper.until(|| next().is_some_and(|(other, _)| other < at)) => {}
            },
            None => keeper.until(|| next().is_some()).await,
        }
    }
}

fn next_due(keeper: &Keeper, began: Instant) -> Option<(Instant, Due)> {
    let (limits, conversation) = (keeper.work.limits, keeper.conversation.borrow());
    let after = |start: Instant, seconds: u64| start.checked_add(Duration::from_secs(seconds));
    let is_within_limits = conversation.overrun.is_none();
    let quiet_since = conversation.last_activity.filter(|_| conversation.channels.is_some());
    let oldest_question = conversation.questions.front().filter(|_| keeper.work.mode == Mode::Headless);
    let idle = || {
        let limit = limits.idle.filter(|_| is_within_limits && oldest_question.is_none())?;
        Some((after(quiet_since?, limit)?, Due::Idle(limit)))
    };
    let abandoned =
        || Some((after(keeper.console.hung_up_at()?.max(quiet_since?), limits.abandoned?)?, Due::Abandoned));
    let background = || {
        let limit = limits.background?;
        Some((after(conversation.awaited.since?, limit)?, Due::Background(limit)))
    };
    [
        limits
            .wall_clock
            .filter(|_| is_within_limits)
            .and_then(|limit| Some((after(began, limit)?, Due::WallClock(limit)))),
        idle(),
        abandoned(),
        conversation.awaited.reminder_due(limits.background).map(|at| (at, Due::Reminder)),
        background(),
        oldest_question.and_then(|open| Some((after(open.asked, limits.answer)?, Due::Answer))),
        conversation.give_up_at.map(|at| (at, Due::GiveUp)),
        conversation.wrap_up_by.map(|by| (by, Due::WrapUp)),
    ]
    .into_iter()
    .flatten()
    .min_by_key(|(at, _)| *at)
}

fn handle(keeper: &Keeper, due: Due) {
    match due {
        Due::WallClock(limit) => overrun(keeper, limit, format!("timed out after {limit} s")),
        Due::Idle(limit) => overrun(keeper, limit, format!("timed out after being idle for {limit} s")),
        Due::Abandoned => keeper.interrupt(Interruption::Stopped("left idle after its terminal closed".into())),
        Due::Answer => {
            let seconds = keeper.work.limits.answer;
            keeper.settle_oldest_question(Answer::Deny(format!(
                "Nobody answered within {seconds} seconds, so this is denied. Go on without it, or report what you need."
            )));
        }
        Due::GiveUp => {
            let mut conversation = keeper.conversation.borrow_mut();
            (conversation.give_up_at, conversation.progress) = (None, Progress::GaveUp);
            keeper.wake();
        }
        Due::Reminder => keeper.remind_of_commands(),
        Due::Background(limit) => keeper.give_up_on_commands(limit),
        Due::WrapUp => {
            let overrun = keeper.conversation.borrow().overrun.clone();
            keeper.interrupt(
                overrun.map_or(Interruption::Stopped("its wrap-up budget ran out".into()), Interruption::Failed),
            );
        }
    }
}

/// An agent that can be told gets a quarter as long again to wrap up. Any other is stopped at once.
fn overrun(keeper: &Keeper, limit: u64, reason: String) {
    keeper.record_line(&format!("[tommy] {reason}"));
    keeper.conversation.borrow_mut().overrun = Some(Failure::new(FailureKind::Timeout, reason));
    let budget_seconds = (limit / 4).clamp(5, 60);
    let delivery = keeper.deliver(Steering::WrapUp { budget_seconds, message: None });
    let conversation = keeper.conversation.borrow();
    let has_listener = conversation.channels.as_ref().is_some_and(|open| open.has_hooks || !open.has_control);
    drop(conversation);
    let was_told = delivery == Delivery::Sent || (delivery == Delivery::Queued && has_listener);
    keeper.limit_wrap_up(Duration::from_secs(if was_told { budget_seconds } else { 0 }));
}
