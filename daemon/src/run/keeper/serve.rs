//! The keeper's socket. A connection carries one call at a time.

use std::{rc::Rc, time::Duration};

use serde::Serialize;
use tokio::{net::UnixListener, task::spawn_local};
use tommy_proto::{
    Call, Code, Empty, Error, Op, Result,
    frame::{Frame, Kind},
    ops::{
        hook::Hook,
        keeper::{Attach, AwaitDaemon, Exec, Origin},
    },
};

use super::{
    Keeper, console, exec, hooks,
    protocol::{Follow, Order, SecretValues},
};
use crate::{
    base::wire::Wire,
    state::session::{
        Goodbye, SteerKeeper,
        output::{AwaitOutput, Pending},
    },
};

pub(super) async fn accept(keeper: Rc<Keeper>, listener: UnixListener) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely. Retrying at once would spin until one is closed.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let keeper = Rc::clone(&keeper);
        spawn_local(async move {
            let Ok(mut wire) = Wire::open(stream).await else { return };
            while let Ok(Some(frame)) = wire.reader.next().await {
                match answer(&keeper, &mut wire, &frame).await {
                    Ok(None) => return,
                    Ok(Some(reply)) => drop(wire.sender.send(reply).await),
                    Err(error) => drop(wire.sender.send(Frame::failure(frame.id, &error)).await),
                }
            }
        });
    }
}

/// `None` if the call took over the connection until it closed.
async fn answer(keeper: &Rc<Keeper>, wire: &mut Wire, frame: &Frame) -> Result<Option<Frame>> {
    let Call { op, caller, args } = frame.parse()?;
    let (id, args) = (frame.id, args.get());
    match op.as_str() {
        Attach::NAME => console::attach(keeper, wire, id, &caller, serde_json::from_str(args)?).await.map(|()| None),
        Follow::NAME => follow(keeper, wire, id).await.map(|()| None),
        Hook::NAME => reply(id, hooks::answer(keeper, serde_json::from_str(args)?)),
        Order::NAME => reply(id, obey(keeper, serde_json::from_str(args)?)),
        Origin::NAME => reply(id, &keeper.caller),
        Pending::NAME => reply(id, keeper.pending_output()),
        SecretValues::NAME => reply(id, keeper.work.secrets.iter().map(|(_, value)| value).collect::<Vec<_>>()),
        SteerKeeper::NAME => {
            let SteerKeeper { steering, by_person } = serde_json::from_str(args)?;
            reply(id, keeper.steer(steering, by_person).await?)
        }
        Exec::NAME => reply(id, exec::run(keeper, &serde_json::from_str(args)?, hung_up(wire)).await),
        Goodbye::NAME => {
            keeper.tether.goodbye();
            keeper.wake();
            reply(id, Empty {})
        }
        AwaitOutput::NAME => {
            let AwaitOutput { beyond } = serde_json::from_str(args)?;
            wait(keeper, wire, id, || keeper.output.borrow().length() > beyond || keeper.has_ended.get()).await
        }
        AwaitDaemon::NAME => wait(keeper, wire, id, || keeper.tether.is_followed() || keeper.needs_daemon.get()).await,
        _ => Err(Error::new(Code::Protocol, format!("this session's keeper is of an older release, without {op:?}"))),
    }
}

fn reply(id: u64, reply: impl Serialize) -> Result<Option<Frame>> {
    Frame::json(Kind::Reply, id, &reply).map(Some)
}

async fn wait(keeper: &Keeper, wire: &mut Wire, id: u64, holds: impl Fn() -> bool) -> Result<Option<Frame>> {
    tokio::select! {
        () = keeper.until(holds) => reply(id, Empty {}),
        () = hung_up(wire) => Ok(None),
    }
}

/// The only frame that a waiting caller sends is a cancellation.
async fn hung_up(wire: &mut Wire) {
    let _ = wire.reader.next().await;
}

fn obey(keeper: &Keeper, order: Order) -> Empty {
    let orders = &keeper.orders;
    match order {
        Order::Start => orders.started.set(true),
        Order::Retry(attempt) if attempt.number > orders.latest_attempt.get() => {
            orders.latest_attempt.set(attempt.number);
            orders.next.replace(Some(*attempt));
        }
        Order::Retry(_) => {}
        Order::GiveUp => orders.gave_up.set(true),
        Order::Release => orders.released.set(true),
    }
    keeper.wake();
    Empty {}
}

async fn follow(keeper: &Keeper, wire: &mut Wire, id: u64) -> Result<()> {
    let nudge = Frame::json(Kind::Event, id, &Empty {})?;
    keeper.tether.follow();
    keeper.wake();
    loop {
        let announced = keeper.events.borrow().length;
        // A full queue holds nudges already.
        let _ = wire.sender.try_send(nudge.clone());
        tokio::select! {
            () = keeper.until(|| keeper.events.borrow().length > announced) => {}
            () = hung_up(wire) => break,
        }
    }
    keeper.tether.unfollow();
    keeper.wake();
    Ok(())
}
