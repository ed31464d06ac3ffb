//! Sends what waits in the outbox. Each server and namespace is a lane, which keeps its order and holds up no other.

use std::{collections::HashMap, sync::Mutex, time::Duration};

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
        store,
        store::impl_from_row,
    },
    team::memnos::{Cause, Client, Credential, Failure},
};

/// Leaves half of a server's places to recall and leases, for which someone is waiting.
/// Limit (teams): Queued writes in flight to one server. The rest wait.
const WRITES_IN_FLIGHT: usize = 2;
/// A write that is given up on is sent again, so it is better to wait.
/// Limit (teams): Time for a queued write. It is sent again.
const WRITE_DEADLINE: Duration = Duration::from_secs(30);
/// Consolidation may call a language model.
/// Limit (teams): Time for a consolidation. It is sent again.
const CONSOLIDATE_DEADLINE: Duration = Duration::from_secs(180);
/// A request that fails this often on a healthy server is itself at fault.
/// Limit (teams): Server errors for one write on a healthy memnos. It is parked, with a warning.
const STRIKES: u32 = 6;

/// A server's address and a namespace.
type Lane = (String, String);

#[derive(Default)]
pub(crate) struct Deliveries {
    work: Notify,
    /// Cuts short the pauses of lanes that are failing.
    impatience: Notify,
    /// The lanes that are being sent, each with the reason why it is stalled.
    lanes: Mutex<HashMap<Lane, Option<String>>>,
    places: Mutex<HashMap<String, std::sync::Arc<Semaphore>>>,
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
    core.in_memory.memnos.deliveries.impatience.notify_waiters();
    wake(core);
}

pub(super) fn stalled(core: &Core) -> Option<String> {
    lock(&core.in_memory.memnos.deliveries.lanes).values().flatten().next().cloned()
}

pub(super) async fn run(core: Core) -> Result<()> {
    let (deliveries, keyring) = (&core.in_memory.memnos.deliveries, &core.in_memory.memnos.keyring);
    let (mut senders, mut has_new_token) = (JoinSet::new(), true);
    loop {
        if let Err(error) = start_lanes(&core, &mut senders, has_new_token).await {
            tracing::error!("cannot read the outbox: {error}");
        }
        has_new_token = tokio::select! {
            () = core.stopping.cancelled() => return Ok(()),
            () = keyring.arrivals.notified() => true,
            () = deliveries.work.notified() => false,
            // Work that came just as the lane found itself empty is picked up this way.
            Some(_) = senders.join_next() => false,
        };
    }
}

async fn start_lanes(core: &Core, senders: &mut JoinSet<()>, has_new_token: bool) -> Result<()> {
    if has_new_token {
        super::parked::release_for_new_tokens(core).await?;
    }
    // Waits for a transaction that is adding work, without keeping the writer for the search.
    drop(core.store.writer().acquire().await?);
    let query = sqlx::query_as("SELECT DISTINCT url, namespace FROM memnos_outbox WHERE cause IS NULL");
    let (waiting, deliveries): (Vec<Lane>, _) =
        (query.fetch_all(core.store.reader()).await?, &core.in_memory.memnos.deliveries);
    for lane in waiting {
        if let std::collections::hash_map::Entry::Vacant(place) = lock(&deliveries.lanes).entry(lane.clone()) {
            place.insert(None);
            senders.spawn(disk::may_block(send_lane(core.clone(), lane)));
            core.announce_change();
        }
    }
    Ok(())
}

async fn send_lane(core: Core, lane: Lane) {
    while let Err(error) = drain(&core, &lane).await {
        set_stalled(&core, &lane, Some(error.message));
        tokio::time::sleep(pause(u32::MAX)).await;
    }
    lock(&core.in_memory.memnos.deliveries.lanes).remove(&lane);
}

async fn drain(core: &Core, lane: &Lane) -> Result<()> {
    let deliveries = &core.in_memory.memnos.deliveries;
    let places = lock(&deliveries.places)
        .entry(lane.0.clone())
        .or_insert_with(|| Semaphore::new(WRITES_IN_FLIGHT).into())
        .clone();
    let (mut failures, mut strikes) = (0, 0);
    while let Some(write) = first_in(core, lane).await? {
        let client = match Client::from_credential(core, &write.credential).await {
            Ok(client) => client.insisting().once(),
            Err(failure) => {
                park(core, lane, &write, &failure).await?;
                // The token may have been seen between the search for it and now.
                super::parked::release_for_new_tokens(core).await?;
                continue;
            }
        };
        let place = places.acquire().await?;
        let outcome = send(&client, lane, &write).await;
        drop(place);
        if let Err(failure) = &outcome {
            let is_suspect =
                failure.cause == Cause::ServerError || (failure.cause == Cause::Timeout && write.route == CONSOLIDATE);
            strikes = if is_suspect && client.get("/bindings").await.is_ok() { strikes + 1 } else { 0 };
        }
        match outcome {
            // Starting over on a full disk would send it again and again.
            Ok(()) => store::retry_while_disk_full(|| remove(core, &write)).await?,
            Err(failure) if failure.cause.is_lasting() || strikes >= STRIKES => {
                park(core, lane, &write, &failure).await?
            }
            Err(failure) => {
                // Success elsewhere says that an outage is over, but says nothing about a write that fails alone.
                let is_outage = matches!(failure.cause, Cause::Unreachable | Cause::Timeout);
                set_stalled(core, lane, Some(failure.message));
                failures += 1;
                tokio::select! {
                    () = tokio::time::sleep(pause(failures)) => {}
                    () = deliveries.impatience.notified() => {}
                    () = client.answered(), if is_outage => {}
                }
                continue;
            }
        }
        (failures, strikes) = (0, 0);
        set_stalled(core, lane, None);
    }
    Ok(())
}

async fn first_in(core: &Core, (url, namespace): &Lane) -> Result<Option<Write>> {
    let sql = "SELECT seq, credential, route, body FROM memnos_outbox \
               WHERE url = ? AND namespace = ? AND cause IS NULL ORDER BY seq LIMIT 1";
    Ok(sqlx::query_as(sql).bind(url).bind(namespace).fetch_optional(core.store.reader()).await?)
}

async fn remove(core: &Core, write: &Write) -> Result<()> {
    sqlx::query("DELETE FROM memnos_outbox WHERE seq = ?").bind(write.seq).execute(core.store.writer()).await?;
    Ok(())
}

async fn send(client: &Client, (url, namespace): &Lane, write: &Write) -> Result<(), Failure> {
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

/// What is wrong with a token or a grant is wrong for every write in the lane that has the same token.
async fn park(core: &Core, (url, namespace): &Lane, write: &Write, failure: &Failure) -> Result<()> {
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

fn set_stalled(core: &Core, lane: &Lane, reason: Option<String>) {
    let before = lock(&core.in_memory.memnos.deliveries.lanes).insert(lane.clone(), reason.clone()).flatten();
    if let (None, Some(reason)) = (before, reason) {
        tracing::warn!("writes to {} are waiting: {reason}", lane.1);
    }
    core.announce_change();
}

/// Quick for a lost reply, steady through a restart of the server, and rare once the outage has lasted minutes.
fn pause(failures: u32) -> Duration {
    let millis = if failures > 100 { 60_000 } else { 25 << failures.min(7) };
    Duration::from_millis(millis).mul_f64(0.75 + fastrand::f64() / 4.0)
}
