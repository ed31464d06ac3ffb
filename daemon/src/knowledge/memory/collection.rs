//! Where a project's memories are kept, and the one way that memories are added.

use std::collections::{HashMap, HashSet};

use sqlx::{QueryBuilder, SqliteExecutor, types::Json};
use tommy_proto::{
    Result,
    ops::{
        memory::{Record, kind},
        session::Session,
    },
    text,
};

use super::{compact, key::Key, prose, rank::Statistics, terms};
use crate::{
    base::{
        service::{Context, Core},
        store::{self, Transaction, impl_from_row},
    },
    state::config::Scope,
    team::memnos::{Destination, outbox},
};

/// Keeps one statement well below SQLite's limit on parameters.
const ROWS_PER_STATEMENT: usize = 500;
/// Starts the name of a collection that is not a project's.
const OTHER_NAMESPACE: &str = "namespace:";

/// The memories of one project, or of one named namespace. The database's word for it is "shelf".
#[derive(Clone)]
pub struct Collection {
    pub(super) core: Core,
    pub(super) name: String,
    /// Where on memnos new memories are also sent.
    pub(super) destination: Option<Destination>,
    /// Whether turns and summaries are sent too. They stay out of a namespace that other people read.
    is_journal: bool,
}

/// A stored collection's number, and how many memories and terms were ever added to it.
#[derive(Debug, Clone, Copy)]
pub(super) struct CollectionInfo {
    pub number: i64,
    pub added: i64,
    terms: i64,
}

impl_from_row!(CollectionInfo { number, added, terms });

/// A memory with all the work done that needs no database, so that none of it holds up other writers.
pub(super) struct Entry {
    pub id: String,
    pub kind: String,
    pub digest: i64,
    pub record: Record,
    terms: String,
    length: usize,
    is_correction: bool,
}

/// One session's row in `memory_threads`.
struct Thread {
    number: i64,
    turns: i64,
}

impl Collection {
    /// What is added stays on this machine.
    pub fn of_project(core: &Core, project_id: &str) -> Self {
        Self { core: core.clone(), name: format!("project:{project_id}"), destination: None, is_journal: false }
    }

    /// What is added also goes to memnos, if this session's journal does. Call it outside a transaction.
    pub async fn of_session(core: &Core, session: &Session) -> Result<Self> {
        let destination = Destination::for_journal(core, &session.id).await?;
        Ok(Self { destination, is_journal: true, ..Self::of_project(core, &session.project_id) })
    }

    /// Like `named`, but the notes that are added also go to memnos, if there is one.
    pub(super) fn for_notes(scope: &Scope, namespace: &str) -> Result<Self> {
        Ok(Self { destination: Destination::for_notes(scope, namespace)?, ..Self::named(scope, namespace) })
    }

    /// The project's own namespaces all mean its collection. Any other namespace has one that all projects share.
    pub(super) fn named(scope: &Scope, namespace: &str) -> Self {
        let project = Self::of_project(&scope.core, &scope.project.id);
        match namespace.is_empty() || namespaces_of_project(scope).contains(&namespace) {
            true => project,
            false => Self { name: format!("{OTHER_NAMESPACE}{namespace}"), ..project },
        }
    }

    /// A namespace may have any name, so only one that holds nothing yet is taken for a typing mistake.
    pub(super) async fn warn_if_misspelt(&self, cx: &Context, scope: &Scope) -> Result<()> {
        if let Some(typed) = self.name.strip_prefix(OTHER_NAMESPACE)
            && let Some(meant) = text::near_miss(typed, namespaces_of_project(scope))
            && self.info(self.core.store.reader()).await?.is_none()
        {
            cx.warn(format!("the namespace {typed:?} is new on this machine; did you mean {meant:?}?"));
        }
        Ok(())
    }

    pub(super) async fn info(&self, db: impl SqliteExecutor<'_>) -> Result<Option<CollectionInfo>> {
        let query = sqlx::query_as("SELECT number, added, terms FROM memory_shelves WHERE name = ?");
        Ok(query.bind(&self.name).fetch_optional(db).await?)
    }

    pub(super) async fn open(&self, tx: &mut Transaction) -> Result<CollectionInfo> {
        if let Some(info) = self.info(&mut **tx).await? {
            return Ok(info);
        }
        let query = sqlx::query_as("INSERT INTO memory_shelves (name) VALUES (?) RETURNING number, added, terms");
        Ok(query.bind(&self.name).fetch_one(&mut **tx).await?)
    }

    /// Adds, in order, the entries whose ids are neither known nor forgotten, and returns them.
    pub(super) async fn add(&self, tx: &mut Transaction, mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let mut info = self.open(tx).await?;
        let mut taken = taken_ids(tx, info.number, &entries).await?;
        entries.retain(|entry| taken.insert(entry.id.clone()));
        let forgotten = forgotten_sessions(tx, info.number, &entries).await?;
        entries.retain(|entry| {
            entry.is_deliberate() || !entry.record.session.as_ref().is_some_and(|it| forgotten.contains(it))
        });
        if entries.is_empty() {
            return Ok(entries);
        }
        let mut threads = open_threads(tx, info.number, &entries).await?;
        for chunk in entries.chunks(ROWS_PER_STATEMENT) {
            insert(tx, &mut info, &mut threads, chunk).await?;
        }
        let counts: Vec<[i64; 2]> = threads.values().map(|thread| [thread.number, thread.turns]).collect();
        let update =
            sqlx::query("UPDATE memory_threads SET turns = value ->> 1 FROM json_each(?) WHERE number = value ->> 0");
        update.bind(Json(counts)).execute(&mut **tx).await?;
        let update = sqlx::query("UPDATE memory_shelves SET added = ?, terms = ? WHERE number = ?");
        update.bind(info.added).bind(info.terms).bind(info.number).execute(&mut **tx).await?;
        for entry in &entries {
            self.queue_for_memnos(tx, entry).await?;
        }
        compact::note_added(&self.core, entries.len());
        Ok(entries)
    }

    async fn queue_for_memnos(&self, tx: &mut Transaction, entry: &Entry) -> Result<()> {
        let Some(destination) = &self.destination else { return Ok(()) };
        let is_current_note = kind::is_note(&entry.kind) && entry.record.replaced_by.is_none();
        if !self.is_journal && !is_current_note {
            return Ok(());
        }
        let record = outbox::Record {
            id: &entry.id,
            kind: &entry.kind,
            text: &entry.record.text,
            session: entry.record.session.as_deref(),
            speaker: entry.record.speaker.as_deref(),
            subject: entry.record.subject.as_deref(),
        };
        outbox::enqueue(&self.core, tx, destination, record).await
    }
}

impl CollectionInfo {
    pub(super) fn statistics(&self) -> Statistics {
        Statistics { memories: self.added as f32, mean_length: self.terms as f32 / self.added.max(1) as f32 }
    }
}

impl Entry {
    /// The record must hold no secrets. What it leaves out is filled in.
    pub(super) fn new(mut record: Record) -> Self {
        let usual_kind = if record.session.is_some() { kind::TURN } else { kind::FACT };
        let kind = record.kind.take().unwrap_or_else(|| usual_kind.into());
        let terms = terms::for_index(&record.text);
        Self {
            id: record.id.take().unwrap_or_else(|| ulid::Ulid::generate().to_string()),
            digest: prose::digest(&record.text),
            length: terms.split_ascii_whitespace().count(),
            is_correction: record.session.is_some() && kind != kind::SUMMARY && prose::is_correction(&record.text),
            kind,
            terms,
            record,
        }
    }

    /// Someone chose to keep it, which still counts in a session that was forgotten.
    fn is_deliberate(&self) -> bool {
        kind::is_note(&self.kind) && !self.record.extra.contains_key("inferred")
    }
}

fn namespaces_of_project(scope: &Scope) -> [&str; 3] {
    [scope.config.shared_namespace(), &scope.config.default_ns, &scope.config.tommy_ns]
}

async fn taken_ids(tx: &mut Transaction, collection: i64, entries: &[Entry]) -> Result<HashSet<String>> {
    let ids: Vec<&str> = entries.iter().map(|entry| &*entry.id).collect();
    let query = sqlx::query_scalar(
        "SELECT value FROM json_each(?2)
         WHERE EXISTS (SELECT 1 FROM memories WHERE shelf = ?1 AND memories.id = value)
            OR EXISTS (SELECT 1 FROM forgotten_ids WHERE shelf = ?1 AND forgotten_ids.id = value)",
    );
    Ok(query.bind(collection).bind(Json(ids)).fetch_all(&mut **tx).await?.into_iter().collect())
}

async fn forgotten_sessions(tx: &mut Transaction, collection: i64, entries: &[Entry]) -> Result<Vec<String>> {
    let sessions: HashSet<&str> = entries.iter().filter_map(|entry| entry.record.session.as_deref()).collect();
    if sessions.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_scalar(
        "SELECT session FROM forgotten_sessions WHERE shelf = ? AND session IN (SELECT value FROM json_each(?))",
    );
    Ok(query.bind(collection).bind(Json(sessions)).fetch_all(&mut **tx).await?)
}

/// The entries' threads by session, in one statement however many there are.
async fn open_threads(tx: &mut Transaction, collection: i64, entries: &[Entry]) -> Result<HashMap<String, Thread>> {
    let sessions: HashMap<&str, Option<bool>> =
        entries.iter().filter_map(|entry| Some((entry.record.session.as_deref()?, entry.record.accepted))).collect();
    if sessions.is_empty() {
        return Ok(HashMap::new());
    }
    let upsert = sqlx::query_as(
        "INSERT INTO memory_threads (shelf, session, accepted) SELECT ?, key, value FROM json_each(?) WHERE true
         ON CONFLICT DO UPDATE SET accepted = ifnull(accepted, excluded.accepted) RETURNING session, number, turns",
    );
    let rows: Vec<(String, i64, i64)> = upsert.bind(collection).bind(Json(sessions)).fetch_all(&mut **tx).await?;
    Ok(rows.into_iter().map(|(session, number, turns)| (session, Thread { number, turns })).collect())
}

/// One statement for many rows, because FTS5 writes out a segment after each statement.
async fn insert(
    tx: &mut Transaction,
    info: &mut CollectionInfo,
    threads: &mut HashMap<String, Thread>,
    entries: &[Entry],
) -> Result<()> {
    let now = store::now();
    let mut insert = QueryBuilder::new(
        "INSERT INTO memories (key, shelf, id, kind, thread, position, is_correction, created_at, source, speaker,
                               subject, replaced_by, digest, files, extra, terms, text) ",
    );
    insert.push_values(entries, |mut row, entry| {
        let record = &entry.record;
        let is_turn = entry.kind == kind::TURN;
        info.added += 1;
        info.terms += entry.length as i64;
        let thread = record.session.as_deref().and_then(|session| threads.get_mut(session));
        let number = thread.as_ref().map(|thread| thread.number);
        let mut position = None;
        if is_turn && let Some(thread) = thread {
            thread.turns += 1;
            position = Some(thread.turns);
        }
        row.push_bind(Key::new(info.number, info.added, is_turn, entry.length).0).push_bind(info.number);
        row.push_bind(&entry.id).push_bind(&entry.kind).push_bind(number).push_bind(position);
        row.push_bind(entry.is_correction).push_bind(record.created_at.map_or(now, |time| time.as_millisecond()));
        row.push_bind(record.source.as_deref().unwrap_or("import")).push_bind(&record.speaker);
        row.push_bind(&record.subject).push_bind(&record.replaced_by).push_bind(entry.digest);
        row.push_bind(record.files.as_ref().map(Json));
        row.push_bind((!record.extra.is_empty()).then_some(Json(&record.extra)));
        row.push_bind(&entry.terms).push_bind(&record.text);
    });
    // Statements of other lengths are rare, and would push useful ones out of the cache.
    let is_usual = matches!(entries.len(), 1 | 2 | ROWS_PER_STATEMENT);
    insert.build().persistent(is_usual).execute(&mut **tx).await?;
    Ok(())
}
