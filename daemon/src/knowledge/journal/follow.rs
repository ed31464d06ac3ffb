//! Brings a running session's journal and usage up to date with its transcripts.

use std::{path::Path, sync::Arc, time::UNIX_EPOCH};

use tommy_proto::{Result, ops::session::Mode, text};

use super::{
    Format, Run,
    filing::Filing,
    find,
    recorder::Recorder,
    records::{self, Progress},
    rollouts,
    transcript::{Item, Transcript},
};
use crate::{
    base::{agent::Usage, disk, store},
    state::spend::{self, Reading, Witness},
};

/// A keeper notes a harness's start a moment after the fact.
const START_SLACK_MS: i64 = 5000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    AfterTurn,
    /// Also does the searches that are too slow for every turn.
    OnDetach,
    /// Also reads what would otherwise be taken for unfinished.
    AtEnd,
}

pub(super) struct Follower<'a> {
    pub run: &'a Run<'a>,
    pub recorder: Arc<Recorder>,
    pub progress: Progress,
    pub pass: Pass,
}

impl Follower<'_> {
    /// A transcript that cannot be read is noted in the progress, and the rest goes on.
    pub(super) async fn catch_up(&mut self) -> Result<()> {
        let before = self.progress.clone();
        self.progress.problem = None;
        let found = self.find().await;
        self.note(found)?;
        for transcript in self.progress.transcripts.clone() {
            let read = self.read_conversation(&transcript).await;
            self.note(read)?;
        }
        if self.progress != before {
            records::save_progress(self.run.core.store.writer(), &self.run.session.id, &self.progress).await?;
        }
        Ok(())
    }

    /// Notes a failure in the progress. A full disk is returned instead, so that the caller tries again later.
    fn note(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if !store::is_disk_full(&error) => {
                tracing::warn!("session {}: {}", self.run.session.id, error.message);
                self.progress.problem = Some(error.message);
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn find(&mut self) -> Result<()> {
        let session = self.run.session;
        let progress = &mut self.progress;
        if self.pass != Pass::AfterTurn && progress.native_id.is_none() && progress.transcripts.is_empty() {
            let started = session.started_at.map_or(0, |time| time.as_millisecond() - START_SLACK_MS);
            let began = started.max(session.created_at.as_millisecond());
            progress.native_id = find::unreported_id(self.run, &progress.source, began).await?;
            progress.pending_ids.extend(progress.native_id.clone());
        }
        for id in progress.pending_ids.clone() {
            let store = progress.source.path.clone().unwrap_or_default();
            let source = progress.source.clone();
            let wanted = id.clone();
            for transcript in disk::read(&store, move || Ok(find::by_id(&source, &wanted)))? {
                progress.pending_ids.retain(|other| *other != id);
                progress.follow(transcript);
            }
        }
        // After a rewind, Codex goes on in a new file.
        if let Some(Transcript { format, path, .. }) = progress.transcripts.last().cloned()
            && rollouts::thread_of(&path).is_some()
        {
            for later in disk::read(&path.clone(), move || Ok(rollouts::continuations(&path)))? {
                progress.follow(Transcript::file(format, later));
            }
        }
        Ok(())
    }

    async fn read_conversation(&mut self, main: &Transcript) -> Result<()> {
        let format = self.read(main, main).await?;
        if self.pass != Pass::AfterTurn {
            let path = main.path.clone();
            for path in disk::read(&main.path, move || Ok(find::subagents(&path, format)))? {
                self.read(&Transcript::file(format, path), main).await?;
            }
        }
        Ok(())
    }

    /// Reads `transcript`, which is `main` or one of its subagents', and gives the format that it has.
    async fn read(&mut self, transcript: &Transcript, main: &Transcript) -> Result<Option<Format>> {
        let store = &self.run.core.store;
        let session = self.run.session;
        let name = transcript.name();
        loop {
            let before = records::cursor(store.reader(), &session.project_id, &name).await?;
            let mut batch = transcript.read(before.clone().unwrap_or_default(), self.pass == Pass::AtEnd).await?;
            if batch.items.is_empty() && (before.as_ref() == Some(&batch.cursor) || !transcript.path.exists()) {
                return Ok(batch.cursor.format);
            }
            if transcript != main {
                batch.items.retain(|it| !it.is_speech() && !matches!(it, Item::Used { witness: Witness::Totals, .. }));
            }
            let folder = before.as_ref().map_or("", |cursor| &cursor.folder);
            let filing = Filing::of(self.run.core, &self.recorder, folder, &batch.items).await?;

            let mut tx = store.begin().await?;
            // Two sessions may have resumed one conversation.
            if records::cursor(&mut *tx, &session.project_id, &name).await? != before {
                continue;
            }
            let mut progress = self.progress.clone();
            progress.is_transcribed |= filing.turns().next().is_some();
            progress.has_spoken |= filing.turns().any(|turn| turn.speaker == "assistant");
            progress.skipped += batch.skipped;
            let filed = filing.store(&mut tx).await?;
            self.record_usage(&mut tx, main, &batch.items).await?;
            records::save_cursor(&mut tx, &session.project_id, &name, &batch.cursor).await?;
            records::save_progress(&mut *tx, &session.id, &progress).await?;
            tx.commit().await?;
            self.progress = progress;
            filed.update_records(self.run.core).await?;
            if batch.skipped > 0 {
                tracing::warn!("session {}: skipped {} unreadable lines of {name}", session.id, batch.skipped);
            }
            if !batch.has_more {
                return Ok(batch.cursor.format);
            }
        }
    }

    /// Leaves out what a resumed or forked conversation used before this session.
    async fn record_usage(&self, db: &mut sqlx::SqliteConnection, main: &Transcript, items: &[Item]) -> Result<()> {
        let session = self.run.session;
        let attempt = self.progress.attempt;
        // Some stores count in whole seconds.
        let began = session.created_at.as_second() * 1000;
        let mut is_continued = is_older(&main.path, session.created_at.as_millisecond());
        // aider counts for itself when it streams, which it does for a person.
        let estimated = main.format == Some(Format::Aider) && session.mode == Mode::Interactive;
        let mut has_usage = false;
        for item in items {
            let Item::Used { witness, key, usage, terms, at } = item.clone() else { continue };
            let model = usage.model.as_ref().map(|model| text::one_line(&self.run.redactor.redact(model), 100));
            let usage = Usage { model, estimated, ..usage };
            let reading = Reading { conversation: main.name(), witness, key, usage, at };
            spend::record_on(db, session.id.as_str(), attempt, &reading, terms).await?;
            is_continued |= at.is_some_and(|at| at >= began);
            has_usage = true;
        }
        if has_usage && is_continued {
            spend::drop_inherited(db, session.id.as_str(), attempt, began).await?;
        }
        Ok(())
    }
}

fn is_older(path: &Path, than: i64) -> bool {
    // File times come from a coarser clock, which may be a tick behind.
    const TICK_MS: i64 = 20;
    let created =
        path.metadata().and_then(|file| file.created()).ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    created.is_some_and(|created| created.as_millis() as i64 + TICK_MS < than)
}
