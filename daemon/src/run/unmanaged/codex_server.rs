//! Codex's background server, which alone knows that a conversation is asking. Tommy subscribes to no conversation
//! there, so it is never sent a request to answer, and keeps none of them open.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::UnixStream, sync::Notify, time::timeout};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};
use tommy_proto::RELEASE;

/// A server that hangs must not hold up the list.
const REPLY_DEADLINE: Duration = Duration::from_secs(1);

/// It is not, as far as Tommy can tell, if there is no such server.
pub(super) async fn is_asking(socket: &Path, thread: &str) -> bool {
    let read = async { Server::join(socket).await?.call("thread/read", json!({ "threadId": thread })).await };
    let Ok(Some(reply)) = timeout(REPLY_DEADLINE, read).await else { return false };
    let mut flags = reply["thread"]["status"]["activeFlags"].as_array().into_iter().flatten();
    flags.any(|flag| flag == "waitingOnApproval" || flag == "waitingOnUserInput")
}

/// Ends when the server does.
pub(super) async fn announce_changes(socket: PathBuf, changed: Arc<Notify>) {
    let Some(mut server) = Server::join(&socket).await else { return };
    // There may have been one just before.
    changed.notify_one();
    while let Some(message) = server.next().await {
        if message["method"] == "thread/status/changed" {
            changed.notify_one();
        }
    }
}

struct Server(WebSocketStream<UnixStream>);

impl Server {
    async fn join(socket: &Path) -> Option<Self> {
        // It is a link, whose own path may be too long for a socket's.
        let stream = UnixStream::connect(socket.canonicalize().ok()?).await.ok()?;
        let mut server = Self(tokio_tungstenite::client_async("ws://localhost/", stream).await.ok()?.0);
        server.call("initialize", json!({ "clientInfo": { "name": "tommy", "version": RELEASE } })).await?;
        server.send(json!({ "method": "initialized" })).await?;
        Some(server)
    }

    async fn call(&mut self, method: &str, params: Value) -> Option<Value> {
        self.send(json!({ "id": method, "method": method, "params": params })).await?;
        loop {
            let mut message = self.next().await?;
            if message["id"] == method {
                return message.get_mut("result").map(Value::take);
            }
        }
    }

    async fn send(&mut self, message: Value) -> Option<()> {
        self.0.send(Message::text(message.to_string())).await.ok()
    }

    async fn next(&mut self) -> Option<Value> {
        let message = self.0.next().await?.ok()?;
        Some(serde_json::from_slice(&message.into_data()).unwrap_or_default())
    }
}
