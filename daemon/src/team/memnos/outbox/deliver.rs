//! Sends what waits in the outbox. Each server and namespace has a queue, which keeps its order and holds up no other.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::Value;
use sqlx::types::Json;
use tokio::{
    sync::{Notify, Semaphore},
    task::JoinSet,
};
use tommy_proto::Result;

use super::CONSOLIDATE;
use crate::{
    base::{
        disk,
        service::{Core, lock},
        store::{self, impl_from_row},
    },
    team::memnos::{Cause, Client, Credential, Failure, UrlAndNamespace, keyring},
};

/// Half of the requests that a server gets at once. The rest are left to recall and leases, for which someone waits.
/// Limit (teams): Queued writes in flight to one server. The rest wait.
const WRITES_IN_FLIGHT: usize = 2;
/// The deadline is long, because a write that times out is sent again and may then be stored twice.
/// Limit (teams): Time for a queued write. It is sent again.
const WRITE_DEADLINE: Duration = Duration::from_secs(30);
/// Consolidation may call a language model.
/// Limit (teams): Time for a consolidation. It is sent again.
const CONSOLIDATE_DEADLINE: Duration = Duration::from_secs(180);
/// A request that fails this often on a healthy server is itself at fault.
/// Limit (teams): Server errors for one write on a healthy memnos. It is parked, with a warning.
const MAX_OWN_FAULTS: u32 = 6;

#[derive(Default)]
pub(crate) struct Deliveries {
    work: Notify,
    /// Cuts short the pauses of queues that are failing.
    retry_now: Notify,
    /// The queues that are being sent, each with the reason why it is stalled.
    queues: Mutex<HashMap<UrlAndNamespace, Option<String>>>,
    /// Limits the writes in flight, by server.
    permits: Mutex<HashMap<String, Arc<Semaphore>>>,
}

struct Write {
    seq: i64,
    credential: Json<Credential>,
    route: String,
    body: Json<Value>,
}

impl_from_row!(Write { seq, credential, route, body });

/// It may be called inside the transaction that adds the work: the outbox is read through the one writing connection.
pub(super) fn wake(core: &Core) {
    core.in_memory.memnos.deliveries.work.notify_one();
}

pub(super) fn try_again_now(core: &Core) {
    core.in_memory.memnos.deliveries.retry_now.notify_waiters();
    wake(core);
}

pub(super) fn stalled(core: &Core) -> Option<String> {
    lock(&core.in_memory.memnos.deliveries.queues).values().flatten().next().cloned()
}

pub(super) async fn run(core: Core) -> Result<()> {
    let memnos = &core.in_memory.memnos;
    let mut senders = JoinSet::new();
    let mut has_new_token = true;
    loop {
        if let Err(error) = start_queues(&core, &mut senders, has_new_token).await {
            tracing::error!("cannot read the outbox: {error}");
        }
        has_new_token = tokio::select! {
            () = core.stopping.cancelled() => return Ok(()),
            () = memnos.keyring.arrivals.notified() => true,
            () = memnos.deliveries.work.notified() => false,
            // Work that came just as the queue found itself empty is picked up this way.
            Some(_) = senders.join_next() => false,
        };
    }
}

async fn start_queues(core: &Core, senders: &mut JoinSet<()>, has_new_token: bool) -> Result<()> {
    if has_new_token {
        release_for_new_tokens(core).await?;
    }
    // Waits for a transaction that is adding work, without keeping the writer for the search.
    drop(core.store.writer().acquire().await?);
    let query = sqlx::query_as("SELECT DISTINCT url, namespace FROM memnos_outbox WHERE cause IS NULL");
    let waiting: Vec<UrlAndNamespace> = query.fetch_all(core.store.reader()).await?;
    for queue in waiting {
        if let Entry::Vacant(entry) = lock(&core.in_memory.memnos.deliveries.queues).entry(queue.clone()) {
            entry.insert(None);
            senders.spawn(disk::may_block(send_queue(core.clone(), queue)));
            core.announce_change();
        }
    }
    Ok(())
}

/// Parked writes go on by themselves when their own token turns up again, or when their file holds a new one.
async fn release_for_new_tokens(core: &Core) -> Result<()> {
    let sql =
        "SELECT DISTINCT credential, cause FROM memnos_outbox WHERE cause IN ('no_token', 'bad_token', 'forbidden')";
    let parked: Vec<(String, String)> = sqlx::query_as(sql).fetch_all(core.store.reader()).await?;
    for (stored, cause) in parked {
        let old: Credential = serde_json::from_str(&stored)?;
        let Ok(access) = keyring::find(core, &old).await else { continue };
        let new = Credential::of(&access, old.conf.clone());
        if cause == "no_token" || new.fingerprint != old.fingerprint {
            let sql = "UPDATE memnos_outbox SET cause = NULL, reason = NULL, credential = ? WHERE credential = ? AND cause = ?";
            sqlx::query(sql).bind(Json(new)).bind(stored).bind(cause).execute(core.store.writer()).await?;
        }
    }
    Ok(())
}

async fn send_queue(core: Core, queue: UrlAndNamespace) {
    while let Err(error) = drain(&core, &queue).await {
        set_stalled(&core, &queue, Some(error.message));
        tokio::time::sleep(pause(u32::MAX)).await;
    }
    lock(&core.in_memory.memnos.deliveries.queues).remove(&queue);
}

async fn drain(core: &Core, queue: &UrlAndNamespace) -> Result<()> {
    let deliveries = &core.in_memory.memnos.deliveries;
    let new_permits = || Arc::new(Semaphore::new(WRITES_IN_FLIGHT));
    let permits = lock(&deliveries.permits).entry(queue.0.clone()).or_insert_with(new_permits).clone();
    let mut failures = 0;
    let mut own_faults = 0;
    while let Some(write) = first_in(core, queue).await? {
        let client = match Client::from_credential(core, &write.credential).await {
            Ok(client) => client.insisting().once(),
            Err(failure) => {
                park(core, queue, &write, &failure).await?;
                // The token may have been seen between the search for it and now.
                release_for_new_tokens(core).await?;
                continue;
            }
        };
        let permit = permits.acquire().await?;
        let outcome = send(&client, queue, &write).await;
        drop(permit);
        if let Err(failure) = &outcome {
            let is_suspect =
                failure.cause == Cause::ServerError || (failure.cause == Cause::Timeout && write.route == CONSOLIDATE);
            own_faults = if is_suspect && client.get("/bindings").await.is_ok() { own_faults + 1 } else { 0 };
        }
        match outcome {
            // On a full disk, only the removal is repeated. Starting over would send the write again and again.
            Ok(()) => store::retry_while_disk_full(|| remove(core, &write)).await?,
            Err(failure) if failure.cause.is_lasting() || own_faults >= MAX_OWN_FAULTS => {
                park(core, queue, &write, &failure).await?
            }
            Err(failure) => {
                // Success elsewhere says that an outage is over, but says nothing about a write that fails alone.
                let is_outage = matches!(failure.cause, Cause::Unreachable | Cause::Timeout);
                set_stalled(core, queue, Some(failure.message));
                failures += 1;
                tokio::select! {
                    () = tokio::time::sleep(pause(failures)) => {}
                    () = deliveries.retry_now.notified() => {}
                    () = client.answered(), if is_outage => {}
                }
                continue;
            }
        }
        failures = 0;
        own_faults = 0;
        set_stalled(core, queue, None);
    }
    Ok(())
}

async fn first_in(core: &Core, (url, namespace): &UrlAndNamespace) -> Result<Option<Write>> {
    let sql = "SELECT seq, credential, route, body FROM memnos_outbox \
               WHERE url = ? AND namespace = ? AND cause IS NULL ORDER BY seq LIMIT 1";
    Ok(sqlx::query_as(sql).bind(url).bind(namespace).fetch_optional(core.store.reader()).await?)
}

async fn remove(core: &Core, write: &Write) -> Result<()> {
    sqlx::query("DELETE FROM memnos_outbox WHERE seq = ?").bind(write.seq).execute(core.store.writer()).await?;
    Ok(())
}

async fn send(client: &Client, (url, namespace): &UrlAndNamespace, write: &Write) -> Result<(), Failure> {
    let mut body = write.body.0.clone();
    body["namespace"] = namespace.as_str().into();
    if write.route == CONSOLIDATE {
        return client.within(CONSOLIDATE_DEADLINE).post(CONSOLIDATE, body).await.map(drop);
    }
    match client.within(WRITE_DEADLINE).post(&write.route, body).await?.get("turn_id") {
        Some(_) => Ok(()),
        None => Err(Failure::new(Cause::NotMemnos, format!("{url} answered a write without acknowledging it"))),
    }
}

/// What is wrong with a token or a grant is wrong for every write in the queue that has the same token.
async fn park(core: &Core, (url, namespace): &UrlAndNamespace, write: &Write, failure: &Failure) -> Result<()> {
    tracing::warn!("parked a write to {namespace}: {failure}");
    let is_for_all = matches!(failure.cause, Cause::NoToken | Cause::BadToken | Cause::Forbidden);
    let sql = "UPDATE memnos_outbox SET cause = ?, reason = ? \
               WHERE url = ? AND namespace = ? AND cause IS NULL AND credential = ? AND (? OR seq = ?)";
    let query =
        sqlx::query(sql).bind(store::variant_name(&failure.cause)).bind(&failure.message).bind(url).bind(namespace);
    query.bind(&write.credential).bind(is_for_all).bind(write.seq).execute(core.store.writer()).await?;
    core.announce_change();
    Ok(())
}

fn set_stalled(core: &Core, queue: &UrlAndNamespace, reason: Option<String>) {
    let before = lock(&core.in_memory.memnos.deliveries.queues).insert(queue.clone(), reason.clone()).flatten();
    if let (None, Some(reason)) = (before, reason) {
        tracing::warn!("writes to {} are waiting: {reason}", queue.1);
    }
    core.announce_change();
}

/// The pause doubles up to three seconds, which suits a restart of the server. In a long outage it is a minute.
fn pause(failures: u32) -> Duration {
    let millis = if failures > 100 { 60_000 } else { 25 << failures.min(7) };
    Duration::from_millis(millis).mul_f64(0.75 + fastrand::f64() / 4.0)
}
