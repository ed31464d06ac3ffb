//! One client's connection. Whatever it sends affects no other client.

use std::{collections::HashMap, sync::Arc};

use tokio::{net::UnixStream, sync::mpsc};
use tokio_util::{sync::DropGuard, task::TaskTracker};
use tommy_proto::{
    Call, Code, Error, Result, Via,
    frame::{self, Frame, Kind},
};

use crate::{
    launch,
    service::{Context, Core, Routes},
    wire::Wire,
};

pub async fn serve(core: Core, routes: Arc<Routes>, calls: TaskTracker, stream: UnixStream) {
    let Ok(Wire { mut reader, sender, peer_pid }) = Wire::open(stream).await else { return };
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
                Ok(Call { op, mut caller, args }) => {
                    if caller.via != Via::Hook {
                        launch::settle(&core).await;
                    }
                    launch::inherit_from_session(&core, &mut caller);
                    let mut cx = Context::of_call(core.clone(), caller, peer_pid, frame.id, sender.clone());
                    cx.cancelled = core.stopping.child_token();
                    open_calls.insert(frame.id, cx.cancelled.clone().drop_guard());
                    let (routes, handler_cx) = (Arc::clone(&routes), cx.clone());
                    let work = async move { routes.answer(handler_cx, &op, args.get()).await };
                    calls.spawn(reply(cx, frame.id, sender.clone(), work));
                }
                Err(error) => drop(sender.send(Frame::failure(frame.id, &error)).await),
            },
            Kind::Cancel => {}
            other => break frame::malformed(&format!("the daemon takes no {other:?} frames")),
        }
    };
    let _ = sender.send(Frame::failure(0, &fault)).await;
}

async fn reply(
    cx: Context,
    id: u64,
    sender: mpsc::Sender<Frame>,
    work: impl Future<Output = Result<Vec<u8>>> + Send + 'static,
) {
    let logs = || format!("the log in {} has the details", cx.core.paths.logs().display());
    let result = tokio::spawn(work).await;
    let frame = match result.unwrap_or_else(|_| Err(Error::new(Code::Internal, "the daemon hit a bug").next(logs()))) {
        Ok(body) => Frame { kind: Kind::Reply, id, body },
        Err(error) => {
            if error.code == Code::Internal {
                tracing::error!("{}", error.message);
            }
            Frame::failure(id, &error)
        }
    };
    let _ = sender.send(frame).await;
    cx.cancelled.cancel();
}
