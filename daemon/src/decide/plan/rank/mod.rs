//! Ranks the repository's files for a task, with no model.
//!
//! The index gives every file a first score. The best few are then read and parsed, and scored again.

mod history;
mod index;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod mentions;
mod query;
mod reading;
mod score;
mod terms;

use std::time::Duration;

use tommy_proto::{
    Code, Error, Result,
    ops::plan::{LikelyFile, LikelyFiles, RankFiles},
    text::one_line,
};

use self::{
    history::History,
    index::{FileTerms, Index},
    query::Query,
    score::Scores,
    terms::Vocabulary,
};
use super::{listing::Listing, parallel};
use crate::{base::service::Context, state::config::Scope};

/// Limit (plans): Files that are read and parsed to rank them, and the most that can be asked for. The rest are left out.
const MAX_READ: usize = 30;
/// Limit (plans): Files in a plan's `likely_files`, and in an agent's hints. The rest are left out.
pub(super) const MAX_LIKELY: usize = 8;
/// Limit (plans): Bytes of a task that rank files. The rest do not count.
const MAX_TASK_BYTES: usize = 40_000;
/// Limit (sessions): Time that a run waits for its likely files. It starts without them, and the indexing goes on.
const HINT_TIME: Duration = Duration::from_secs(5);

pub(super) struct Ranking {
    pub listing: Listing,
    /// The best first.
    pub likely: Vec<LikelyFile>,
    query: Query,
    indexed: Vec<FileTerms>,
}

impl Ranking {
    pub(super) async fn of(scope: &Scope, task: &str) -> Result<Self> {
        let env = &scope.caller.process.env;
        let index = Index::of(&scope.core.paths.state(), &scope.project.root);
        let (listing, history) =
            tokio::join!(Listing::of(env, &scope.project), History::load(env, &scope.project, &index));
        let listing = listing?;
        // A shallow or damaged history still leaves the files to rank.
        let history = history.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        // Reasons quote the task's words, and are stored with a plan.
        let task = scope.redactor().redact(&task[..task.floor_char_boundary(MAX_TASK_BYTES)]).into_owned();
        Ok(tokio::task::spawn_blocking(move || Self::rank(listing, &index, &history, Query::of(&task))).await?)
    }

    fn rank(listing: Listing, index: &Index, history: &History, query: Query) -> Self {
        let indexed = index.search(&listing, &query);
        let mut scores = Scores::new(&listing, &query, &indexed);
        scores.add_mentions();
        scores.add_similar_commits(history);
        let best = scores.best(MAX_READ);
        let worth = scores.worth();
        let readings = parallel::map(&best, |vocabulary: &mut Vocabulary, &file| {
            let path = &listing.files[file];
            reading::read(path, &listing.text(path), &query, &worth, vocabulary)
        });
        scores.add_readings(&best, &readings);
        scores.add_companions(history);
        let likely = scores.likely_files(MAX_READ);
        Self { listing, likely, query, indexed }
    }

    /// Every file that has this word of the task, and perhaps some that only have its parts.
    pub(super) fn files_that_may_have(&self, word: &str) -> Vec<&String> {
        let terms = self.query.places_of(word);
        let has_all =
            |file: &&FileTerms| terms.iter().all(|&term| file.found.iter().any(|it| usize::from(it.term) == term));
        self.indexed.iter().filter(has_all).map(|file| &self.listing.files[file.file]).collect()
    }
}

/// A layer for the prompt of a run with this task. `None` if no file stands out in time, which never stops the run.
pub(crate) async fn hints_for(scope: &Scope, task: &str) -> Option<String> {
    if !scope.project.is_repository {
        return None;
    }
    let scope = scope.clone();
    let task = task.to_owned();
    let ranking = tokio::spawn(async move { Ranking::of(&scope, &task).await.map(|ranking| ranking.likely) });
    let likely = tokio::time::timeout(HINT_TIME, ranking).await.ok()?.ok()?;
    as_hints("your task", &likely.inspect_err(|error| tracing::warn!("cannot rank files: {error}")).ok()?)
}

pub(crate) fn as_hints(subject: &str, likely: &[LikelyFile]) -> Option<String> {
    const CAUTION: &str = "A search found them, so take them as hints of where to start, and not as a list of what to \
        change:";
    let line = |file: &LikelyFile| format!("\n- {} ({})", one_line(&file.path, 300), one_line(&file.reason, 300));
    let lines: String = likely.iter().take(MAX_LIKELY).map(line).collect();
    (!lines.is_empty()).then(|| format!("Likely files for {subject}, from the repository's top. {CAUTION}{lines}"))
}

pub(super) async fn handle_rank(cx: Context, op: RankFiles) -> Result<LikelyFiles> {
    let limit = op.limit.unwrap_or(MAX_LIKELY);
    if op.task.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the task is empty").next("say what is to be done"));
    }
    if !(1..=MAX_READ).contains(&limit) {
        return Err(Error::new(Code::Usage, format!("the limit must be from 1 to {MAX_READ}")));
    }
    let scope = Scope::at(&cx, &op.cwd).await?;
    let mut reply = LikelyFiles::default();
    reply.likely_files = cx.unless_cancelled(Ranking::of(&scope, &op.task)).await??.likely;
    reply.likely_files.truncate(limit);
    Ok(reply)
}
