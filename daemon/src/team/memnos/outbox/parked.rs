//! A write that memnos refuses is parked: kept, but not sent again. This lists, retries and discards such writes.

use std::time::Duration;

use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::memnos::{DiscardParked, Discarded, GetOutbox, ListParked, Outbox, ParkedWrite, Retried, RetryParked},
    text::one_line,
};

use super::deliver;
use crate::{
    base::{
        service::{Context, Core, lock},
        store,
    },
    state::{config::Scope, session},
    team::memnos::{Client, Destination, check_namespace, piece},
};

/// Long enough to hear a refusal from a working server, so that the user learns of it at once.
const VERDICT_WAIT: Duration = Duration::from_millis(300);
const RETRY_WAIT: Duration = Duration::from_secs(5);

/// Call after committing a write. It waits for memnos's verdict only until one such write has been accepted.
pub async fn warn_if_parked(cx: &Context, to: &Destination) {
    let working = &cx.core.in_memory.memnos.working_credentials;
    let key = (to.credential.clone(), to.namespace.clone());
    let has_worked = lock(working).contains(&key);
    let Ok(outbox) = settled(&cx.core, if has_worked { Duration::ZERO } else { VERDICT_WAIT }).await else { return };
    if !has_worked && outbox.parked == 0 && outbox.stalled.is_none() {
        lock(working).push(key);
    }
    if let Some(reason) = outbox.stalled {
        cx.warn(format!("saved on this machine, and waiting to be sent: {reason}"));
    }
    let _ = warn_of_parked(cx).await;
}

pub(crate) async fn warn_of_parked(cx: &Context) -> Result<()> {
    // With `max`, SQLite takes `reason` from the newest row.
    let query = sqlx::query_as("SELECT count(*), reason, max(seq) FROM memnos_outbox WHERE cause IS NOT NULL");
    let (count, reason): (i64, Option<String>) = query.fetch_one(cx.core.store.reader()).await?;
    if let Some(reason) = reason {
        let writes = if count == 1 { "1 write is".to_owned() } else { format!("{count} writes are") };
        cx.warn(format!("{writes} parked on this machine: {reason}\n  next: fix that, then `tommy memnos retry`"));
    }
    Ok(())
}

pub(crate) async fn summary(core: &Core) -> Result<Outbox> {
    let sql = "SELECT (SELECT count(*) FROM memnos_outbox WHERE cause IS NULL), \
               (SELECT count(*) FROM memnos_outbox WHERE cause IS NOT NULL), \
               (SELECT created_at FROM memnos_outbox WHERE seq = (SELECT min(seq) FROM memnos_outbox WHERE cause IS NULL))";
    let (waiting, parked, since): (u64, u64, Option<i64>) = sqlx::query_as(sql).fetch_one(core.store.reader()).await?;
    let stalled = if waiting > 0 { deliver::stalled(core) } else { None };
    Ok(Outbox { waiting, parked, waiting_since: since.map(store::timestamp), stalled })
}

/// How many writes `retry --to-this-server` would move to this one.
pub(crate) async fn for_other_servers(core: &Core, url: &str) -> Result<u64> {
    let query = sqlx::query_scalar("SELECT count(*) FROM memnos_outbox WHERE url != ?").bind(url);
    Ok(query.fetch_one(core.store.reader()).await?)
}

pub(super) async fn get(cx: Context, _: GetOutbox) -> Result<Outbox> {
    summary(&cx.core).await
}

pub(super) async fn list(cx: Context, op: ListParked) -> Result<Vec<ParkedWrite>> {
    let sql = "SELECT seq, url, namespace, kind, ifnull(body ->> 'text', ''), reason, created_at FROM memnos_outbox \
               WHERE cause IS NOT NULL ORDER BY seq LIMIT ?";
    let rows = sqlx::query_as(sql).bind(op.limit).fetch_all(cx.core.store.reader()).await?;
    let write = |(id, url, namespace, kind, text, reason, created_at): (_, _, _, _, String, _, _)| {
        let text = one_line(piece::untag(&text).0, 200);
        ParkedWrite { id, url, namespace, kind, text, reason, created_at: store::timestamp(created_at) }
    };
    Ok(rows.into_iter().map(write).collect())
}

pub(super) async fn retry(cx: Context, op: RetryParked) -> Result<Retried> {
    if op.namespace.is_some() || op.to_this_server {
        session::refuse_inside_session(&cx, "send writes somewhere else").await?;
    }
    let credential = Client::if_configured(&Scope::of(&cx).await?)?.map(|client| client.credential());
    if op.to_this_server && credential.is_none() {
        return Err(Error::new(Code::Config, "no memnos is configured").next("set MEMNOS_URL and MEMNOS_TOKEN"));
    }
    let namespace = op.namespace.as_deref().map(check_namespace).transpose()?;
    require_parked(&cx.core, &op.ids).await?;
    let sql = "UPDATE memnos_outbox SET cause = NULL, reason = NULL, namespace = ifnull(?1, namespace), \
               credential = iif(?2 OR url = ?3, ?4, credential), url = iif(?2, ?3, url) \
               WHERE (cause IS NOT NULL OR (?2 AND url != ?3)) AND (?5 = '[]' OR seq IN (SELECT value FROM json_each(?5)))";
    let query = sqlx::query(sql).bind(namespace).bind(op.to_this_server).bind(credential.as_ref().map(|c| &c.url));
    let query = query.bind(credential.as_ref().map(Json)).bind(Json(&op.ids));
    let retried = query.execute(cx.core.store.writer()).await?.rows_affected();
    deliver::try_again_now(&cx.core);
    let outbox = settled(&cx.core, RETRY_WAIT).await?;
    warn_of_parked(&cx).await?;
    Ok(Retried { retried, outbox })
}

pub(super) async fn discard(cx: Context, op: DiscardParked) -> Result<Discarded> {
    session::refuse_inside_session(&cx, "discard parked writes").await?;
    require_parked(&cx.core, &op.ids).await?;
    let sql =
        "DELETE FROM memnos_outbox WHERE cause IS NOT NULL AND (?1 = '[]' OR seq IN (SELECT value FROM json_each(?1)))";
    let discarded = sqlx::query(sql).bind(Json(&op.ids)).execute(cx.core.store.writer()).await?.rows_affected();
    cx.core.announce_change();
    Ok(Discarded { discarded })
}

async fn require_parked(core: &Core, ids: &[i64]) -> Result<()> {
    let sql =
        "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT seq FROM memnos_outbox WHERE cause IS NOT NULL)";
    let unknown: Option<i64> = sqlx::query_scalar(sql).bind(Json(ids)).fetch_optional(core.store.reader()).await?;
    let Some(id) = unknown else { return Ok(()) };
    Err(Error::new(Code::NotFound, format!("there is no parked write {id}")).next("`tommy memnos parked` lists them"))
}

/// The outbox once it is empty or stalled, or else as it stands after `wait`.
async fn settled(core: &Core, wait: Duration) -> Result<Outbox> {
    let mut changes = core.changes();
    let deadline = tokio::time::Instant::now() + wait;
    loop {
        let outbox = summary(core).await?;
        let is_settled = outbox.waiting == 0 || outbox.stalled.is_some() || wait.is_zero();
        if is_settled || tokio::time::timeout_at(deadline, changes.changed()).await.is_err() {
            return Ok(outbox);
        }
    }
}
