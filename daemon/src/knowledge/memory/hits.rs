//! Makes hits of stored rows: with what followed them, and with whether their files are still there.

use std::{cmp::Reverse, collections::HashSet, path::Path};

use sqlx::types::Json;
use tommy_proto::{
    Result,
    ops::memory::{Hit, Sequel, kind},
};

use super::{aftermath, freshness, prose, query::Query, search::Found, terms};
use crate::{
    base::{
        store::{self, Store, impl_from_row},
        words,
    },
    state::config::Scope,
};

const NEXT_TURNS: i64 = 2;
/// Of the session's next `CORRECTIONS_READ` corrections, those most like the hit are shown.
const CORRECTIONS_READ: i64 = 24;
const CORRECTIONS_SHOWN: usize = 3;
const SEQUEL_BYTES: usize = 240;
/// Beyond this much text in all, hits are cut, so that a reply fits in a frame however it is escaped.
/// Limit (memory): Bytes in all hits together. Later hits are excerpts, marked `truncated`.
const WHOLE_TEXT_BYTES: usize = 1 << 20;
const CUT_TEXT_BYTES: usize = 600;

#[derive(Debug)]
pub(super) struct Row {
    pub key: i64,
    pub id: String,
    pub kind: String,
    pub session: Option<String>,
    pub created_at: i64,
    pub source: String,
    pub text: String,
    position: Option<i64>,
    speaker: Option<String>,
    files: Option<Json<Vec<String>>>,
    terms: String,
}

impl_from_row!(Row { key, id, kind, session, created_at, source, text, position, speaker, files, terms });

/// A later memory of the same session as a hit.
struct LaterMemory {
    /// The key of what it follows.
    hit: i64,
    key: i64,
    id: String,
    speaker: Option<String>,
    is_correction: bool,
    /// It is one of the next turns or the last related one, so it is shown even if it is no correction.
    is_close: bool,
    terms: String,
    text: String,
}

impl_from_row!(LaterMemory { hit, key, id, speaker, is_correction, is_close, terms, text });

/// In the order of `keys`.
pub(super) async fn rows(store: &Store, keys: &[i64]) -> Result<Vec<Row>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "SELECT m.key, m.id, kind, session, created_at, source, text, position, speaker, files, terms
         FROM json_each(?) CROSS JOIN memories AS m ON m.key = value LEFT JOIN memory_threads ON number = thread",
    );
    Ok(query.bind(Json(keys)).fetch_all(store.reader()).await?)
}

/// In the order of `found`.
pub(super) async fn hits(scope: &Scope, found: &[Found], query: &Query) -> Result<Vec<Hit>> {
    let store = &scope.core.store;
    let keys: Vec<i64> = found.iter().map(|found| found.key).collect();
    let mut hits = Vec::new();
    let mut room = WHOLE_TEXT_BYTES;
    let mut later = later(store, found).await?;
    let rows = rows(store, &keys).await?;
    let aftermath = aftermath::of_turns(store, &rows).await?;
    for row in rows {
        let key = row.key;
        let files = row.watched_files(&scope.project.root);
        let followed_by = sequels(&row, later.extract_if(.., |later| later.hit == row.key).collect());
        let mut hit = Hit { followed_by, ..row.into_hit(&scope.project.root) };
        aftermath::attach(&mut hit, key, &aftermath);
        freshness::attach(scope, &mut hit, key, files).await?;
        if hit.text.len() > room.max(CUT_TEXT_BYTES) {
            hit.text = prose::excerpt(&hit.text, query, CUT_TEXT_BYTES);
            hit.truncated = true;
        }
        room = room.saturating_sub(hit.text.len());
        hits.push(hit);
    }
    Ok(hits)
}

impl Row {
    fn into_hit(self, root: &Path) -> Hit {
        let missing_files = self.missing_files(root);
        Hit {
            stale: !missing_files.is_empty(),
            missing_files,
            id: self.id,
            text: self.text,
            kind: self.kind,
            source: self.source,
            session: self.session,
            speaker: self.speaker,
            created_at: Some(store::timestamp(self.created_at)),
            ..Hit::default()
        }
    }

    fn missing_files(&self, root: &Path) -> Vec<String> {
        self.watched_files(root).into_iter().filter(|file| root.join(file).symlink_metadata().is_err()).collect()
    }

    fn watched_files(&self, root: &Path) -> Vec<String> {
        // Nobody saw which files an imported note meant, so only a path into a folder of this project counts.
        let is_ours = |path: &&str| {
            let folder = path.split_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
            Path::new(path).extension().is_some() && folder.is_some_and(|folder| root.join(folder).is_dir())
        };
        match &self.files {
            Some(files) => files.0.clone(),
            None if kind::is_note(&self.kind) => {
                prose::possible_paths(&self.text).filter(is_ours).map(Into::into).collect()
            }
            None => Vec::new(),
        }
    }
}

/// What followed each of `found`. One query serves all, since the trip to SQLite's thread costs more than the reading.
async fn later(store: &Store, found: &[Found]) -> Result<Vec<LaterMemory>> {
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "WITH hit AS MATERIALIZED (
             SELECT m.key, thread, position, value ->> 1 AS last_word
             FROM json_each(?1) CROSS JOIN memories AS m ON m.key = value ->> 0
             WHERE thread IS NOT NULL AND kind != 'summary'
         ), sequel AS (
             SELECT hit.key AS hit, m.key, TRUE AS is_close FROM hit CROSS JOIN memories AS m ON m.key IN (
                 SELECT key FROM memories WHERE thread = hit.thread AND position > hit.position ORDER BY position LIMIT ?2 + 0
             )
             UNION ALL SELECT key, last_word, TRUE FROM hit
             UNION ALL SELECT hit.key, m.key, FALSE FROM hit CROSS JOIN memories AS m ON m.key IN (
                 SELECT key FROM memories WHERE thread = hit.thread AND is_correction AND key > hit.key ORDER BY key LIMIT ?3 + 0
             )
         )
         SELECT hit, key, id, speaker, is_correction, is_close, terms, text
         FROM (SELECT hit, key, max(is_close) AS is_close FROM sequel GROUP BY hit, key) CROSS JOIN memories USING (key)
         WHERE replaced_by IS NULL ORDER BY key",
    );
    let hits: Vec<_> = found.iter().map(|found| (found.key, found.last_related_turn)).collect();
    Ok(query.bind(Json(hits)).bind(NEXT_TURNS).bind(CORRECTIONS_READ).fetch_all(store.reader()).await?)
}

/// Chooses the later memories to show with a hit. Any correction may be about a turn, but a note stands alone, so
/// only a correction that shares a term with it is shown.
fn sequels(row: &Row, later: Vec<LaterMemory>) -> Vec<Sequel> {
    let (mut shown, mut corrections): (Vec<_>, Vec<_>) = later.into_iter().partition(|later| later.is_close);
    if !corrections.is_empty() {
        let subject: HashSet<&str> = terms::stored(&row.terms).filter(|term| !words::is_general(term)).collect();
        let shared = |later: &LaterMemory| {
            terms::stored(&later.terms).filter(|term| subject.contains(term)).collect::<HashSet<_>>().len()
        };
        corrections.retain(|later| row.position.is_some() || shared(later) > 0);
        corrections.sort_by_key(|later| later.key);
        // The nearest is always shown: "scratch that" shares no words with anything.
        if let Some((_nearest, others)) = corrections.split_first_mut() {
            others.sort_by_cached_key(|later| Reverse(shared(later)));
        }
        shown.extend(corrections.into_iter().take(CORRECTIONS_SHOWN));
    }
    shown.sort_by_key(|later| later.key);
    let sequel = |LaterMemory { id, speaker, is_correction, text, .. }| {
        let room = if is_correction { 2 * SEQUEL_BYTES } else { SEQUEL_BYTES };
        Sequel { text: prose::clip_keeping_correction(&text, room), id, speaker, is_correction }
    };
    shown.into_iter().map(sequel).collect()
}
