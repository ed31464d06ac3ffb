//! The keeper's socket. A connection carries one call at a time.

use std::time::Duration;

use serde::Serialize;
use tokio::{net::UnixListener, task::spawn_local};
use tommy_proto::{
    Call, Code, Empty, Error, Op, Result,
    frame::{Frame, Kind},
    ops::{
        board::FollowScreen,
        hook::Hook,
        keeper::{Attach, AwaitDaemon, Exec, Origin},
        message::Receipt,
        session::{Mode, Steering},
    },
};

use super::{
    Keeper,
    conversation::hooks::Reply,
    daemon::watchdog::Watchdog,
    events::EventLog,
    protocol::{Announce, Follow, GetAudience, Order, SecretValues},
    state::until,
};
use crate::{
    base::wire::Wire,
    state::session::{
        AnswerAtKeeper, Goodbye, SendToKeeper, SteerKeeper,
        output::{AwaitOutput, Pending},
    },
};

pub(super) async fn accept(keeper: &'static Keeper, listener: UnixListener) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely. Retrying at once would spin until one is closed.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        spawn_local(async move {
            let Ok(mut wire) = Wire::open(stream).await else { return };
            while let Ok(Some(frame)) = wire.reader.next().await {
                match answer(keeper, &mut wire, &frame).await {
                    Ok(None) => return,
                    Ok(Some(reply)) => drop(wire.sender.send(reply).await),
                    Err(error) => drop(wire.sender.send(Frame::failure(frame.id, &error)).await),
                }
            }
        });
    }
}

/// `None` if the call took over the connection until it closed.
async fn answer(keeper: &Keeper, wire: &mut Wire, frame: &Frame) -> Result<Option<Frame>> {
    let Call { op, caller, args } = frame.parse()?;
    let Keeper { work, state, output, console, watchdog, .. } = keeper;
    let id = frame.id;
    let args = args.get();
    match op.as_str() {
        Attach::NAME if work.mode == Mode::Headless || state.has_ended.get() => {
            Err(Error::new(Code::Conflict, format!("session {} has no terminal now", keeper.id))
                .next(format!("`tommy logs {}` shows its output", keeper.id)))
        }
        Attach::NAME => console.attach(wire, id, &caller, serde_json::from_str(args)?).await.map(|()| None),
        Follow::NAME => follow(keeper.events, watchdog, wire, id).await.map(|()| None),
        Hook::NAME => match keeper.hooks.answer(serde_json::from_str(args)?) {
            Reply::Now(answer) => reply(id, answer),
            Reply::Later(wait) => {
                let _ = wire.sender.send(Frame::json(Kind::Event, id, &Empty {})?).await;
                keeper.hooks.await_reply(wait, hung_up(wire)).await.map_or(Ok(None), |answer| reply(id, answer))
            }
        },
        SendToKeeper::NAME => {
            let SendToKeeper { text, by_person } = serde_json::from_str(args)?;
            reply(id, keeper.conversation.send(text, by_person).await)
        }
        AnswerAtKeeper::NAME => {
            let AnswerAtKeeper { question, answer, by_person } = serde_json::from_str(args)?;
            reply(id, Receipt::new(keeper.conversation.answer_by_id(&question, &answer, by_person)?, None))
        }
        FollowScreen::NAME => console.follow_screen(wire, id).await,
        GetAudience::NAME => reply(id, console.audience()),
        Order::NAME => {
            keeper.orders.receive(serde_json::from_str(args)?);
            reply(id, Empty {})
        }
        Announce::NAME => {
            let Announce { line } = serde_json::from_str(args)?;
            output.record_line(&format!("[tommy] {line}"));
            reply(id, Empty {})
        }
        Origin::NAME => reply(id, &keeper.caller),
        Pending::NAME => reply(id, output.pending(&console.unrecorded_text())),
        SecretValues::NAME => reply(id, work.secrets.iter().map(|(_, value)| value).collect::<Vec<_>>()),
        SteerKeeper::NAME => {
            let SteerKeeper { steering, by_person } = serde_json::from_str(args)?;
            if let Steering::WrapUp { budget_seconds, .. } = steering {
                keeper.deadlines.wrap_up_within(budget_seconds);
            }
            reply(id, keeper.conversation.steer(steering, by_person).await?)
        }
        Exec::NAME => reply(id, keeper.checks.exec(&serde_json::from_str(args)?, hung_up(wire)).await),
        Goodbye::NAME => {
            watchdog.note_goodbye();
            reply(id, Empty {})
        }
        AwaitOutput::NAME => {
            let AwaitOutput { beyond } = serde_json::from_str(args)?;
            wait(wire, id, || output.length() > beyond || state.has_ended.get()).await
        }
        AwaitDaemon::NAME => wait(wire, id, || watchdog.is_followed() || state.needs_daemon.get()).await,
        _ => Err(Error::new(Code::Protocol, format!("this session's keeper is of an older release, without {op:?}"))),
    }
}

fn reply(id: u64, reply: impl Serialize) -> Result<Option<Frame>> {
    Frame::json(Kind::Reply, id, &reply).map(Some)
}

async fn wait(wire: &mut Wire, id: u64, holds: impl Fn() -> bool) -> Result<Option<Frame>> {
    tokio::select! {
        () = until(holds) => reply(id, Empty {}),
        () = hung_up(wire) => Ok(None),
    }
}

/// The only frame that a waiting caller sends is a cancellation.
async fn hung_up(wire: &mut Wire) {
    let _ = wire.reader.next().await;
}

/// Sends an empty event now, and whenever the event log grows.
async fn follow(events: &EventLog, watchdog: &Watchdog, wire: &mut Wire, id: u64) -> Result<()> {
    let notice = Frame::json(Kind::Event, id, &Empty {})?;
    watchdog.add_follower();
    loop {
        let announced = events.length.get();
        // If the queue is full, the daemon has notices to read already.
        let _ = wire.sender.try_send(notice.clone());
        tokio::select! {
            () = until(|| events.length.get() > announced) => {}
            () = hung_up(wire) => break,
        }
    }
    watchdog.remove_follower();
    Ok(())
}
