//! Tells a host that a call is still at work, so that it neither times out nor looks hung.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use rmcp::{
    Peer, RoleServer,
    model::{ProgressNotificationParam, ProgressToken},
    service::RequestContext,
};
use tokio::sync::Mutex;
use tommy_proto::text;

/// Hosts give up on a call after a minute of silence, and some after much less.
/// Limit (MCP): Silence in a call that has a progress token. A progress notification is sent.
const HEARTBEAT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Progress {
    host: Peer<RoleServer>,
    /// `None` if the host has not asked for progress.
    token: Option<ProgressToken>,
    latest: Arc<Mutex<Report>>,
}

struct Report {
    message: String,
    /// The protocol requires a higher count in each notification.
    count: u64,
}

impl Progress {
    pub(super) fn new(request: &RequestContext<RoleServer>, tool: &str) -> Self {
        let latest = Arc::new(Mutex::new(Report { message: format!("{tool} is running"), count: 0 }));
        Self { host: request.peer.clone(), token: request.meta.get_progress_token(), latest }
    }

    pub(super) async fn report(&self, message: String, done: u64, total: Option<u64>) {
        let mut latest = self.latest.lock().await;
        *latest = Report { message, count: done.max(latest.count + 1) };
        self.send(&latest.message, latest.count, total.filter(|&total| total >= latest.count)).await;
    }

    /// Repeats the latest report, with the time so far, until it is dropped.
    pub(super) async fn keep_alive(self) {
        let began = Instant::now();
        while self.token.is_some() {
            tokio::time::sleep(HEARTBEAT).await;
            let mut latest = self.latest.lock().await;
            latest.count += 1;
            let message = format!("{} ({})", latest.message, text::span(began.elapsed().as_secs() as i64));
            self.send(&message, latest.count, None).await;
        }
    }

    async fn send(&self, message: &str, count: u64, total: Option<u64>) {
        let Some(token) = self.token.clone() else { return };
        let mut progress = ProgressNotificationParam::new(token, count as f64).with_message(text::printable(message));
        progress.total = total.map(|total| total as f64);
        // A host that has gone will not miss it.
        let _ = self.host.notify_progress(progress).await;
    }
}
