//! Remembering a note, and retiring the ones that it supersedes.

use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result, Via,
    ops::memory::{MAX_RECORD_BYTES, Record, Remember, Remembered, kind},
    text,
};
use unicode_normalization::UnicodeNormalization;

use super::{
    collection::{Collection, Entry},
    decisions,
    frame::strip_recalled,
    freshness, ids, prose,
};
use crate::{
    base::{service::Context, store::Transaction},
    knowledge::journal,
    state::{config::Scope, session},
    team::{memnos, secret},
};

/// Limit (memory): Bytes in a note's kind or subject. It is cut.
const MAX_LABEL_BYTES: usize = 200;
/// The source of a note that a person wrote.
const USER: &str = "user";
const USUAL_KINDS: [&str; 4] = [kind::FACT, kind::DECISION, kind::CONSTRAINT, "learning"];

pub(super) async fn remember(cx: Context, op: Remember) -> Result<Remembered> {
    if session::is_caller_off_record(&cx).await? {
        return Err(Error::new(Code::Refused, "this session is off the record (--no-memory), so nothing was saved")
            .next("the user can run `tommy remember` outside it"));
    }
    let scope = Scope::of(&cx).await?;
    let namespace = op.namespace.trim();
    let collection = Collection::for_notes(&scope, namespace)?;
    let record = note(&cx, &scope, &op).await?;
    let mut entry = tokio::task::spawn_blocking(|| Entry::new(record)).await?;
    let kind = entry.kind.clone();
    let subject = entry.record.subject.clone();
    let text = entry.record.text.clone();
    let files = entry.record.files.clone().unwrap_or_default();

    collection.warn_if_misspelt(&cx, &scope).await?;
    let mut tx = cx.core.store.begin().await?;
    let number = collection.open(&mut tx).await?.number;
    let known = same_note(&mut tx, number, &entry).await?;
    let id = known.clone().unwrap_or_else(|| entry.id.clone());
    let mut replaced = Vec::new();
    let given = ids::bare(op.replaces.as_deref().unwrap_or_default());
    let whole = ids::resolve(&mut tx, &[number], given).await?;
    let old = whole.as_ref().map_or(given, |(_, whole)| whole.as_str());
    if !old.is_empty() && old != id {
        // The new note takes over the subject, so that the next note on it supersedes this one.
        let inherited = retire(&mut tx, number, old, &id).await?;
        entry.record.subject = subject.clone().or(inherited);
        replaced.push(old.to_owned());
    }
    if let Some(subject) = &subject {
        replaced.extend(retire_subject(&mut tx, number, subject, &id).await?);
    }
    if known.is_none() {
        collection.add(&mut tx, vec![entry]).await?;
    } else if entry.record.source.as_deref() == Some(USER) {
        decisions::confirm(&mut *tx, number, &id).await?;
    }
    let has_unpinned = kind != kind::CONSTRAINT && has_constraint(&mut tx, number, &replaced).await?;
    let outdated = decisions::sessions_of(&mut tx, number, &replaced).await?;
    tx.commit().await?;

    freshness::take_baseline(&scope, &collection, &id, &files).await?;
    if collection.name == Collection::named(&scope, "").name {
        journal::rewrite_all(&cx.core, &scope.project.id, outdated).await?;
        journal::on_note(&cx.core, &scope.project.id, &id, &text).await?;
    }
    for old in &replaced {
        memnos::forget(&cx.core, old).await?;
    }
    if let Some(destination) = &collection.destination {
        memnos::warn_if_parked(&cx, destination).await;
    }
    if has_unpinned {
        cx.warn(format!(
            "it supersedes a constraint, but as a {kind} it is not in every briefing\n  \
             next: to keep it there, remember it again with `--kind constraint --replaces {id}`"
        ));
    }
    if let Some(warning) = misspelt_kind(&kind) {
        cx.warn(format!("{warning}\n  next: to correct it, remember it again with that kind and `--replaces {id}`"));
    }
    let namespace = match collection.destination {
        Some(destination) => destination.namespace,
        None if namespace.is_empty() => scope.config.shared_namespace().to_owned(),
        None => namespace.to_owned(),
    };
    Ok(Remembered { id, kind, namespace, replaced, already_known: known.is_some() })
}

/// A kind or subject in the one spelling that is stored. None if it is blank.
pub(super) fn label(given: &str) -> Option<String> {
    let plain = given.nfkc().collect::<String>().to_lowercase();
    Some(text::one_line(plain.trim_end().trim_end_matches(['.', ':']), MAX_LABEL_BYTES))
        .filter(|label| !label.is_empty())
}

/// A note may have any kind, but a misspelt constraint would silently be left out of every briefing.
pub(super) fn misspelt_kind(kind: &str) -> Option<String> {
    let meant = text::near_miss(kind, USUAL_KINDS)?;
    Some(format!("the kind {kind:?} means nothing to Tommy; did you mean {meant:?}?"))
}

/// A note's text without secrets or repeated memories.
pub(super) async fn storable_text(cx: &Context, scope: &Scope, given: &str) -> Result<String> {
    let redactor = secret::redactor(scope).await;
    let own_words = strip_recalled(given.trim());
    if own_words.is_empty() {
        let cause = if given.trim().is_empty() { "is empty" } else { "only repeats recalled memories" };
        return Err(Error::new(Code::Usage, format!("the note {cause}")).next("say what should be remembered"));
    }
    let text = redactor.redact(&own_words).into_owned();
    if serde_json::to_string(&text)?.len() > MAX_RECORD_BYTES - 4096 {
        return Err(Error::new(Code::TooLarge, format!("a note can hold {} MiB at most", MAX_RECORD_BYTES >> 20))
            .next("keep it in a file, and remember where that is"));
    }
    if text != own_words {
        cx.warn("something that looks like a secret was removed from the note");
    }
    Ok(text)
}

async fn note(cx: &Context, scope: &Scope, op: &Remember) -> Result<Record> {
    let redactor = secret::redactor(scope).await;
    let text = storable_text(cx, scope, &op.content).await?;
    let kind = label(&redactor.redact(&op.kind)).unwrap_or_else(|| kind::FACT.into());
    if !kind::is_note(&kind) {
        return Err(Error::new(Code::Usage, format!("the kind {kind:?} is kept for journals"))
            .next("use fact, decision, constraint or learning"));
    }
    let session = cx.caller.session();
    let running = match &session {
        Some(id) => session::get(&cx.core, id).await?,
        None => None,
    };
    let source = match (running, &cx.caller.via) {
        (Some(running), _) => running.harness,
        (_, Via::Mcp { host, .. }) if !host.is_empty() => text::one_line(&redactor.redact(host), 40),
        (_, Via::Cli) if session.is_none() => USER.into(),
        _ => "agent".into(),
    };
    Ok(Record {
        files: Some(existing_files(scope, &text)),
        subject: op.subject.as_deref().and_then(|subject| label(&redactor.redact(subject))),
        session: session.map(|id| id.to_string()),
        kind: Some(kind),
        source: Some(source),
        text,
        ..Record::default()
    })
}

/// Relative to the project's root, so that they mean the same in every worktree.
pub(super) fn existing_files(scope: &Scope, text: &str) -> Vec<String> {
    let root = &scope.project.root;
    let inside = |word: &str| {
        let path = [root.join(word), scope.dir.join(word)].into_iter().find(|path| path.exists())?;
        Some(path.strip_prefix(root).ok()?.to_str()?.to_owned()).filter(|relative| !relative.is_empty())
    };
    let mut files: Vec<String> = prose::possible_paths(text).filter_map(inside).collect();
    files.sort();
    files.dedup();
    files
}

async fn same_note(tx: &mut Transaction, collection: i64, entry: &Entry) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM memories INDEXED BY notes_by_digest
         WHERE shelf = ?1 AND digest = ?2 AND kind != 'turn' AND replaced_by IS NULL
           AND kind = ?3 AND (?4 IS NULL OR subject = ?4)",
    );
    let query = query.bind(collection).bind(entry.digest).bind(&entry.kind).bind(&entry.record.subject);
    Ok(query.fetch_optional(&mut **tx).await?)
}

async fn has_constraint(tx: &mut Transaction, collection: i64, ids: &[String]) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (SELECT 1 FROM json_each(?2) CROSS JOIN memories AS m
                        ON shelf = ?1 AND m.id = value WHERE kind = 'constraint')",
    );
    Ok(query.bind(collection).bind(Json(ids)).fetch_one(&mut **tx).await?)
}

/// Gives the old note's subject.
async fn retire(tx: &mut Transaction, collection: i64, old: &str, successor: &str) -> Result<Option<String>> {
    // A note whose successor has been forgotten can be given another.
    let query = sqlx::query_as(
        "SELECT new.id, old.subject FROM memories AS old
         LEFT JOIN memories AS new ON new.shelf = old.shelf AND new.id = old.replaced_by
         WHERE old.shelf = ? AND old.id = ?",
    );
    let found: Option<(Option<String>, Option<String>)> =
        query.bind(collection).bind(old).fetch_optional(&mut **tx).await?;
    let shown = text::one_line(old, 80);
    match found {
        None => {
            Err(Error::new(Code::NotFound, format!("there is no note {shown:?} here to replace, so nothing was saved"))
                .next("`tommy recall` shows ids; a note that is only in memnos can be hidden with `tommy forget`"))
        }
        Some((Some(newer), _)) if newer != successor => {
            Err(Error::new(Code::Conflict, format!("{shown} was already replaced by {newer}, so nothing was saved"))
                .next(format!("replace {newer} instead")))
        }
        Some((_, subject)) => {
            let update = sqlx::query("UPDATE memories SET replaced_by = ? WHERE shelf = ? AND id = ?");
            update.bind(successor).bind(collection).bind(old).execute(&mut **tx).await?;
            Ok(subject)
        }
    }
}

/// Retires every other note on the subject, and gives their ids.
pub(super) async fn retire_subject(
    tx: &mut Transaction,
    collection: i64,
    subject: &str,
    successor: &str,
) -> Result<Vec<String>> {
    let update = sqlx::query_scalar(
        "UPDATE memories INDEXED BY memories_by_subject SET replaced_by = ?1
         WHERE shelf = ?2 AND subject = ?3 AND replaced_by IS NULL AND id != ?1 RETURNING id",
    );
    Ok(update.bind(successor).bind(collection).bind(subject).fetch_all(&mut **tx).await?)
}
