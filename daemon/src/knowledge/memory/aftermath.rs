//! What became of a turn after its session: its work was undone, or its decision was overturned.

use sqlx::types::Json;
use tommy_proto::{
    Result,
    ops::memory::{Hit, Sequel, kind},
    text,
};

use super::{collection::Collection, hits::Row, terms};
use crate::base::{
    store::{Store, Transaction, impl_from_row},
    words,
};

const SUCCESSOR_BYTES: usize = 480;
const MOST_SHOWN: usize = 2;
/// Sharing these does not make a turn one about the decision.
const DECIDING_WORDS: &str = "decid decis agre instead rather went chose choos alway must approv plan user";

/// Says what became of the work of the turns between two times, in milliseconds.
pub(crate) struct Remark {
    pub began: i64,
    pub ended: i64,
    pub text: String,
}

/// Something that came after the turn with this key.
pub(super) struct Aftermath {
    key: i64,
    id: String,
    speaker: Option<String>,
    text: String,
    /// The terms of the decision that it overturned. Without them it is about any turn that it was found for.
    terms: Option<String>,
}

impl_from_row!(Aftermath { key, id, speaker, text, terms });

/// Replaces the remarks on a session's turns.
pub(crate) async fn set_remarks(
    tx: &mut Transaction,
    collection: &Collection,
    session: &str,
    remarks: &[Remark],
) -> Result<()> {
    let number = collection.open(tx).await?.number;
    let thread = sqlx::query_scalar::<_, i64>("SELECT number FROM memory_threads WHERE shelf = ? AND session = ?");
    let Some(thread) = thread.bind(number).bind(session).fetch_optional(&mut **tx).await? else { return Ok(()) };
    sqlx::query("DELETE FROM memory_remarks WHERE thread = ?").bind(thread).execute(&mut **tx).await?;
    for Remark { began, ended, text } in remarks {
        let insert = sqlx::query("INSERT INTO memory_remarks VALUES (?, ?, ?, ?)");
        insert.bind(thread).bind(began).bind(ended).bind(text).execute(&mut **tx).await?;
    }
    Ok(())
}

/// Also for the notes that were written in a session, unless they state a decision or a constraint.
pub(super) async fn of_turns(store: &Store, rows: &[Row]) -> Result<Vec<Aftermath>> {
    let keys: Vec<i64> =
        rows.iter().filter(|row| row.session.is_some() && row.kind != kind::SUMMARY).map(|row| row.key).collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "WITH turn AS MATERIALIZED (
             SELECT m.key, m.id, shelf, thread, position, created_at FROM json_each(?) CROSS JOIN memories AS m ON m.key = value
             WHERE kind NOT IN ('decision', 'constraint') OR extra ->> 'quotation' IS NOT NULL
         )
         SELECT key, id, 'tommy' AS speaker, text, NULL AS terms
         FROM turn CROSS JOIN memory_remarks USING (thread) WHERE created_at BETWEEN began AND ended
         UNION ALL
         SELECT turn.key, new.id, new.kind, new.text, iif(old.extra ->> 'turn' = turn.id, NULL, old.terms)
         FROM turn CROSS JOIN memories AS old INDEXED BY replaced_in_thread
             ON old.thread = turn.thread AND old.replaced_by IS NOT NULL
         CROSS JOIN memories AS new ON new.shelf = turn.shelf AND new.id = old.replaced_by
         WHERE turn.position IS NOT NULL AND old.position IS NULL AND new.digest != old.digest AND new.created_at >= turn.created_at",
    );
    Ok(query.bind(Json(keys)).fetch_all(store.reader()).await?)
}

/// Adds to a turn's hit those of `all` that are about it, or about the turns that are shown after it.
pub(super) fn attach(hit: &mut Hit, key: i64, all: &[Aftermath]) {
    let mut own_terms = None;
    let mut is_about = |decision: &str| {
        let own = own_terms.get_or_insert_with(|| {
            let sequels = hit.followed_by.iter().map(|sequel| &*sequel.text);
            terms::for_index(&sequels.chain([&*hit.text]).collect::<Vec<_>>().join("\n"))
        });
        let is_telling = |term: &&str| !words::is_general(term) && !words::listed(DECIDING_WORDS, term);
        terms::stored(decision).filter(is_telling).any(|term| terms::stored(own).any(|it| it == term))
    };
    let mut about: Vec<&Aftermath> =
        all.iter().filter(|it| it.key == key && it.terms.as_deref().is_none_or(&mut is_about)).collect();
    about.dedup_by_key(|it| it.text.clone());
    hit.followed_by.extend(about.into_iter().take(MOST_SHOWN).map(|it| Sequel {
        id: it.id.clone(),
        text: text::one_line(&it.text, SUCCESSOR_BYTES),
        speaker: it.speaker.clone(),
        is_correction: true,
    }));
}
