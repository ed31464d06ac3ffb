//! One client's connection. Whatever it sends affects no other client.

use std::{collections::HashMap, sync::Arc, time::Instant};

use tokio::{net::UnixStream, sync::mpsc};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};
use tommy_proto::{
    Call, Code, Error, SessionId, Via,
    frame::{self, Frame, Kind},
    text,
};
use tracing::{Instrument, Span};

use crate::{
    base::{
        service::{Context, Core, Routes},
        wire::Wire,
    },
    run::launch,
};

pub(super) async fn serve(core: Core, routes: Arc<Routes>, calls: TaskTracker, stream: UnixStream) {
    let Ok(Wire { mut reader, sender, peer_pid }) = Wire::open(stream).await else { return };
    let client = Client { core: core.clone(), routes, sender: sender.clone(), pid: peer_pid };
    // Dropping a guard cancels its call, so a client that goes away cancels all of its own.
    let mut open_calls: HashMap<u64, DropGuard> = HashMap::new();
    let fault = loop {
        let frame = match reader.next().await {
            Ok(Some(frame)) => frame,
            Ok(None) => return,
            Err(error) => break error,
        };
        open_calls.retain(|&id, guard| {
            let is_cancelled = frame.kind == Kind::Cancel && id == frame.id;
            !is_cancelled && !guard.token().is_cancelled()
        });
        match frame.kind {
            // The client sees a closed connection, and may try the next daemon.
            Kind::Call if core.stopping.is_cancelled() => return,
            Kind::Call => match frame.parse() {
                Ok(call) => {
                    let span = span_of(&call, peer_pid);
                    let cancelled = core.stopping.child_token();
                    open_calls.insert(frame.id, cancelled.clone().drop_guard());
                    calls.spawn(client.clone().answer(frame.id, call, cancelled).instrument(span));
                }
                Err(error) => drop(sender.send(Frame::failure(frame.id, &error)).await),
            },
            Kind::Cancel => {}
            other => break frame::malformed(&format!("the daemon takes no {other:?} frames")),
        }
    };
    let _ = sender.send(Frame::failure(0, &fault)).await;
}

/// At the level `error`, so that whatever is logged says which call it belongs to.
fn span_of(call: &Call, pid: i32) -> Span {
    let session = call.caller.session();
    tracing::error_span!(
        "call",
        op = text::one_line(&call.op, 64),
        pid,
        session = session.as_ref().map(SessionId::as_str)
    )
}

#[derive(Clone)]
struct Client {
    core: Core,
    routes: Arc<Routes>,
    sender: mpsc::Sender<Frame>,
    pid: i32,
}

impl Client {
    async fn answer(self, id: u64, Call { op, mut caller, args }: Call, cancelled: CancellationToken) {
        let Self { core, routes, sender, pid } = self;
        let began = Instant::now();
        if caller.via != Via::Hook {
            launch::await_pending_exits(&core).await;
        }
        launch::inherit_from_session(&core, &mut caller);
        let mut cx = Context::of_call(core.clone(), caller, pid, id, sender.clone());
        cx.cancelled = cancelled.clone();
        // A task of its own, so that a panic still gets an answer.
        let handlers_cx = cx.clone();
        let handler = async move { routes.answer(handlers_cx, &op, args.get()).await };
        let result = tokio::spawn(handler.in_current_span()).await;
        let _ = cx.send_held_back_warnings().await;
        let logs = || format!("the log in {} has the details", core.paths.logs().display());
        let frame =
            match result.unwrap_or_else(|_| Err(Error::new(Code::Internal, "the daemon hit a bug").next(logs()))) {
                Ok(body) => Frame { kind: Kind::Reply, id, body },
                Err(error) => {
                    if error.code == Code::Internal {
                        tracing::error!("{}", error.message);
                    }
                    Frame::failure(id, &core.store.explain(error).await)
                }
            };
        tracing::debug!(ending = ?frame.kind, took = ?began.elapsed(), "answered");
        let _ = sender.send(frame).await;
        cancelled.cancel();
        if core.store.is_damaged() {
            core.stopping.cancel();
        }
    }
}
