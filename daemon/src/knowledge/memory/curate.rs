//! The owner's changes to a memory. Each gives it a person's authority, so no agent may make one.

use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::{
        curate::{ConfirmMemory, EditMemory, Memory, PinMemory},
        memory::kind,
    },
};

use super::{
    collection::Collection,
    decisions, forget, freshness, ids,
    list::{Located, described, locate},
    marks, notes, prose, terms,
};
use crate::{
    base::{service::Context, store::impl_from_row},
    knowledge::journal,
    state::{config::Scope, session},
    team::memnos::{Destination, outbox},
};

/// A memory before it is edited.
struct Earlier {
    kind: String,
    text: String,
    subject: Option<String>,
    session: Option<String>,
    /// Tommy took it from a conversation or from git, and so never gave it to the team.
    is_derived: bool,
}

impl_from_row!(Earlier { kind, text, subject, session, is_derived });

pub(super) async fn pin(cx: Context, op: PinMemory) -> Result<Memory> {
    let (scope, located) = changeable(&cx, &op.id, "pin or unpin a memory").await?;
    let memory = current(&scope, &located).await?;
    if !op.pinned && memory.kind == kind::CONSTRAINT {
        return Err(Error::new(Code::Refused, "a constraint is in every briefing, so it cannot be unpinned").next(
            format!("forget it, or replace it with `tommy remember --replaces {} TEXT`", memory.added.short_id),
        ));
    }
    marks::set_pinned(cx.core.store.writer(), located.collection, &located.id, op.pinned).await?;
    if op.pinned {
        decisions::confirm(cx.core.store.writer(), located.collection, &located.id).await?;
    }
    current(&scope, &located).await
}

pub(super) async fn confirm(cx: Context, op: ConfirmMemory) -> Result<Memory> {
    let (scope, located) = changeable(&cx, &op.id, "confirm a memory").await?;
    decisions::confirm(cx.core.store.writer(), located.collection, &located.id).await?;
    current(&scope, &located).await
}

/// The sentences that the edit removes are forgotten, so that no summary goes on saying them.
pub(super) async fn edit(cx: Context, op: EditMemory) -> Result<Memory> {
    let (scope, located) = changeable(&cx, &op.id, "edit a memory").await?;
    let text = notes::storable_text(&cx, &scope, &op.text).await?;
    let terms = terms::for_index(&text);
    let files = notes::existing_files(&scope, &text);
    let destination = Destination::for_notes(&scope, "")?;

    let mut tx = cx.core.store.begin().await?;
    let query = sqlx::query_as(
        "SELECT kind, text, subject, session, kind = 'commit' OR coalesce(extra ->> 'turn', extra ->> 'inferred') IS NOT NULL AS is_derived
         FROM memories LEFT JOIN memory_threads ON number = thread WHERE key = ?",
    );
    let earlier: Earlier =
        query.bind(located.key).fetch_optional(&mut *tx).await?.ok_or_else(|| ids::not_found(&op.id))?;
    if earlier.text == text {
        tx.rollback().await?;
        return current(&scope, &located).await;
    }
    let is_note = kind::is_note(&earlier.kind);
    let mut subject = earlier.subject;
    if is_note
        && !earlier.is_derived
        && let Some(destination) = destination
    {
        if earlier.kind == kind::CONSTRAINT {
            // memnos retires the earlier wording only for a constraint with the same subject.
            subject.get_or_insert_with(|| outbox::implied_subject(&earlier.text));
        }
        let record = outbox::Record {
            id: &located.id,
            kind: &earlier.kind,
            text: &text,
            session: earlier.session.as_deref(),
            speaker: None,
            subject: subject.as_deref(),
        };
        if outbox::revise(&cx.core, &mut tx, &destination, record).await? {
            cx.warn(
                "memnos cannot delete the earlier wording if it has received it, so other people may still find that",
            );
        }
    }
    let update = sqlx::query(
        "UPDATE memories SET text = ?, terms = ?, digest = ?, files = ?, subject = ?,
             extra = json_patch(ifnull(extra, '{}'), '{\"inferred\": null, \"edited\": true}')
         WHERE key = ?",
    );
    let update = update.bind(&text).bind(terms).bind(prose::digest(&text)).bind(is_note.then_some(Json(&files)));
    update.bind(subject).bind(located.key).execute(&mut *tx).await?;
    let kept = prose::sentence_digests(&text);
    let mut removed = prose::sentence_digests(&earlier.text);
    removed.retain(|digest| !kept.contains(digest));
    let is_summary = earlier.kind == kind::SUMMARY;
    if !is_summary {
        forget::record_digests(&mut tx, located.collection, &removed).await?;
    }
    let outdated = decisions::sessions_of(&mut tx, located.collection, std::slice::from_ref(&located.id)).await?;
    tx.commit().await?;

    journal::rewrite_all(&cx.core, &scope.project.id, outdated).await?;
    if is_note {
        freshness::take_baseline(&scope, &Collection::named(&scope, ""), &located.id, &files).await?;
    }
    let erased = forget::Erased { text: earlier.text, sentences: removed, session: earlier.session, is_summary };
    forget::remove_from_summaries(&scope, &Collection::named(&scope, ""), &erased).await?;
    forget::clear_log(&cx.core).await?;
    current(&scope, &located).await
}

async fn changeable(cx: &Context, id: &str, action: &str) -> Result<(Scope, Located)> {
    session::refuse_inside_session(cx, action).await?;
    let scope = Scope::of(cx).await?;
    let located = locate(&scope, id).await?;
    let Some(newer) = current(&scope, &located).await?.added.replaced_by else { return Ok((scope, located)) };
    let next = match locate(&scope, &newer).await {
        Ok(_) => format!("`tommy memory show {newer}` shows that one"),
        Err(_) => "that one is gone; `tommy remember` saves a new note".to_owned(),
    };
    Err(Error::new(Code::Conflict, format!("{} was replaced by {newer}", located.id)).next(next))
}

async fn current(scope: &Scope, located: &Located) -> Result<Memory> {
    described(scope, &[located.key]).await?.pop().ok_or_else(|| ids::not_found(&located.id))
}
