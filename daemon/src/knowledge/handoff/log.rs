//! Where the handoffs of one namespace are kept: in memnos, or without it in the local store.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use sqlx::types::Json;
use tommy_proto::{Code, Error, Result};

use super::{
    codec::{self, Record},
    rules::Entry,
};
use crate::{
    base::{service::Core, store},
    state::config::Scope,
    team::{
        lease::{
            self,
            remote::{self, Terms, Verdict},
        },
        memnos::{self, Cause, Client, Failure},
    },
};

/// memnos lists only a namespace's first 1,000 records of a type, so later ones go to `<namespace>:handoffs-2` and on.
const PAGE: usize = 1000;
/// How long a change may take. The lease outlasts it, so that a slow write cannot land while another daemon holds it.
const CHANGE_DEADLINE: Duration = Duration::from_secs(20);
const LOCK_SECONDS: i64 = 30;
/// Long enough for the lease of a daemon that died in mid-change to lapse.
const LOCK_WAIT: Duration = Duration::from_secs(35);

#[derive(Clone)]
pub(super) struct HandoffLog {
    core: Core,
    client: Option<Client>,
    pub namespace: String,
    /// The caller does not write here, so it is no error if the token may not read it.
    is_fallback: bool,
}

pub(super) struct Contents {
    pub entries: Vec<Entry>,
    /// The first page that has room for another record, counted from 1.
    open_page: usize,
}

impl HandoffLog {
    /// Offers go to the first. The others hold what tommy-orchestrator offered, and what was offered before memnos.
    pub(super) fn all(scope: &Scope, named: &str) -> Result<Vec<Self>> {
        Self::through(scope, named, Client::of(scope)?.map(|client| client.insisting()))
    }

    pub(super) fn through(scope: &Scope, named: &str, memnos: Option<Client>) -> Result<Vec<Self>> {
        let mut namespaces = match named.trim() {
            "" => vec![memnos::team_namespace(scope), &scope.config.default_ns],
            named => vec![memnos::check_namespace(named)?],
        };
        namespaces.dedup();
        let mut logs = Vec::new();
        for client in memnos.into_iter().map(Some).chain([None]) {
            for namespace in &namespaces {
                let namespace = namespace.to_string();
                let is_fallback = !logs.is_empty();
                logs.push(Self { core: scope.core.clone(), client: client.clone(), namespace, is_fallback });
            }
        }
        Ok(logs)
    }

    pub(super) fn is_local(&self) -> bool {
        self.client.is_none()
    }

    pub(super) async fn read(&self) -> Result<Contents> {
        match &self.client {
            Some(client) => Ok(self.read_pages(client).await?),
            None => self.read_store().await,
        }
    }

    pub(super) async fn read_if_allowed(&self) -> Result<Vec<Entry>> {
        let Some(client) = &self.client else { return Ok(self.read_store().await?.entries) };
        match self.read_pages(client).await {
            Err(failure) if self.is_fallback && failure.cause == Cause::Forbidden => Ok(Vec::new()),
            contents => Ok(contents?.entries),
        }
    }

    /// Stores the record, and reads all entries back to make sure that it is among them.
    pub(super) async fn append(&self, contents: Contents, record: &Record) -> Result<Vec<Entry>> {
        let text = codec::encode(record)?;
        let Some(client) = &self.client else {
            let query = sqlx::query("INSERT INTO handoff_records (namespace, record, stored_at) VALUES (?, ?, ?)");
            query.bind(&self.namespace).bind(Json(record)).bind(store::now()).execute(self.core.store.writer()).await?;
            return Ok(self.read_store().await?.entries);
        };
        let is_ours = |Entry { record: stored, .. }: &Entry| {
            stored.handoff_id == record.handoff_id && stored.hop == record.hop && stored.written_by == record.written_by
        };
        let mut page = contents.open_page;
        loop {
            let body = json!({ "namespace": self.page(page), "text": text, "type": "handoff", "extract": false });
            let written = client.post("/remember", body).await;
            if let Some(failure) = written.as_ref().err().filter(|failure| failure.cause.is_lasting()) {
                return Err(self.refusal(failure.clone(), page));
            }
            let contents =
                self.read_pages(client).await.map_err(|failure| outcome_unknown(record, &failure.message))?;
            match written {
                _ if contents.entries.iter().any(is_ours) => return Ok(contents.entries),
                // Someone else's record took the page's last place.
                Ok(_) if contents.open_page > page => page = contents.open_page,
                Ok(_) => return Err(outcome_unknown(record, "memnos took the record, but does not list it")),
                Err(failure) => return Err(outcome_unknown(record, &failure.message)),
            }
        }
    }

    /// Runs `change` while no other Tommy daemon changes `subject`.
    pub(super) async fn exclusively<T>(
        &self,
        scope: &Scope,
        subject: &str,
        change: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(client) = &self.client else {
            let _guard = self.core.in_memory.handoff.local_lock.lock().await;
            return change.await;
        };
        let terms = Terms {
            namespace: self.namespace.clone(),
            key: format!("{}{}", lease::LOCK_PREFIX, tommy_proto::text::one_line(subject, 150)),
            holder_id: lease::unique_id(&lease::person(scope), None),
            ttl_seconds: LOCK_SECONDS,
        };
        acquire_lock(client, &terms).await?;
        let Ok(outcome) = tokio::time::timeout(CHANGE_DEADLINE, change).await else {
            // The write may yet land, so the lease is left to lapse.
            return Err(Error::new(Code::Unavailable, format!("memnos at {} did not answer in time", client.url()))
                .next("`tommy handoff list` shows whether the change was made"));
        };
        // If this fails, the lease lapses by itself.
        let _ = remote::release(client, &terms).await;
        outcome
    }

    async fn read_pages(&self, client: &Client) -> Result<Contents, Failure> {
        #[derive(Deserialize)]
        struct Listed {
            memories: Vec<Memory>,
        }
        #[derive(Deserialize)]
        struct Memory {
            content: String,
            observed_at: Option<String>,
        }
        let mut contents = Contents { entries: Vec::new(), open_page: 1 };
        loop {
            let body = json!({ "namespace": self.page(contents.open_page), "type": "handoff", "limit": PAGE });
            let memories = match client.ask::<Listed>("/memory/by_type", body).await {
                Err(failure) if contents.open_page > 1 && failure.cause == Cause::Forbidden => return Ok(contents),
                listed => listed?.memories,
            };
            contents.entries.extend(memories.iter().filter_map(|memory| {
                let at = memory.observed_at.as_ref().and_then(|at| at.parse().ok());
                Some(Entry { record: codec::decode(&memory.content)?, at })
            }));
            if memories.len() < PAGE {
                return Ok(contents);
            }
            contents.open_page += 1;
        }
    }

    async fn read_store(&self) -> Result<Contents> {
        let query = sqlx::query_as("SELECT record, stored_at FROM handoff_records WHERE namespace = ? ORDER BY seq");
        let rows: Vec<(Json<Record>, i64)> = query.bind(&self.namespace).fetch_all(self.core.store.reader()).await?;
        let entry = |(Json(record), at)| Entry { record, at: Some(store::timestamp(at)) };
        Ok(Contents { entries: rows.into_iter().map(entry).collect(), open_page: 1 })
    }

    fn page(&self, number: usize) -> String {
        if number == 1 { self.namespace.clone() } else { format!("{}:handoffs-{number}", self.namespace) }
    }

    fn refusal(&self, failure: Failure, page: usize) -> Error {
        if page == 1 || failure.cause != Cause::Forbidden {
            return failure.into();
        }
        let namespace = &self.namespace;
        let message = format!("{namespace} holds all the handoff records that memnos can list, and {failure}");
        Error::new(Code::Refused, message).next(format!("ask a memnos admin to grant the team {namespace}:*"))
    }
}

/// memnos cannot tell us when a lease is released, so this asks again.
async fn acquire_lock(client: &Client, terms: &Terms) -> Result<()> {
    let began = Instant::now();
    while let Verdict::HeldBy(other) = remote::acquire(client, terms).await? {
        if began.elapsed() > LOCK_WAIT {
            let message = format!("{} is changing this handoff", other.name());
            return Err(Error::new(Code::Conflict, message).next("try again"));
        }
        let pause = (began.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_secs(1));
        tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
    }
    Ok(())
}

fn outcome_unknown(record: &Record, why: &str) -> Error {
    Error::new(Code::Unavailable, format!("the handoff may or may not be {}: {why}", record.state))
        .next(format!("`tommy handoff status {}` shows which", record.handoff_id))
        .detail("handoff_id", &*record.handoff_id)
}
