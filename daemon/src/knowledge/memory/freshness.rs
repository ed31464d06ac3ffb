//! Tells when the files that a note names have changed much since it was written.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::Path,
    time::UNIX_EPOCH,
};

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use tommy_proto::{
    Result,
    ops::memory::{Hit, Sequel},
    text,
};

use super::collection::Collection;
use crate::{
    base::{git, store},
    state::config::Scope,
};

/// Limit (memory): Bytes of a file that is watched for a note. A larger one is only missed when it is gone.
const LARGEST_FILE: u64 = 1 << 20;
const SAMPLED_LINES: usize = 64;
/// A short file doubles with a small addition.
const LEAST_GROWTH: usize = 20;
/// File times come from a coarser clock, which may be a tick behind.
const TICK_MS: i64 = 20;

/// A file's distinct lines. It keeps the lowest hashes, which are spread evenly over the file.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Sample {
    lines: usize,
    hashes: Vec<u32>,
}

/// Notes what the files of a note hold now.
pub(super) async fn take_baseline(scope: &Scope, collection: &Collection, id: &str, files: &[String]) -> Result<()> {
    for path in files {
        let Some(content) = content(&scope.project.root.join(path)) else { continue };
        let insert = sqlx::query(
            "INSERT OR REPLACE INTO memory_baselines
             SELECT key, ?, ? FROM memory_shelves AS s CROSS JOIN memories ON shelf = s.number WHERE s.name = ? AND id = ?",
        );
        let insert = insert.bind(path).bind(Json(Sample::of(&content))).bind(&collection.name).bind(id);
        insert.execute(scope.core.store.writer()).await?;
    }
    Ok(())
}

/// Says after the note which of its `files` have changed much.
pub(super) async fn attach(scope: &Scope, hit: &mut Hit, key: i64, mut files: Vec<String>) -> Result<()> {
    let root = &scope.project.root;
    let written = hit.created_at.map_or(0, |time| time.as_millisecond());
    files.retain(|path| modified(&root.join(path)).is_some_and(|at| at + TICK_MS >= written));
    if files.is_empty() {
        return Ok(());
    }
    let query = sqlx::query_as("SELECT path, sample FROM memory_baselines WHERE key = ?").bind(key);
    let mut baselines: HashMap<String, Json<Sample>> =
        query.fetch_all(scope.core.store.reader()).await?.into_iter().collect();
    let mut changed = Vec::new();
    for path in files {
        let Some(now) = content(&root.join(&path)) else { continue };
        let baseline = match baselines.remove(&path) {
            Some(Json(baseline)) => baseline,
            None => late_baseline(scope, key, &path, written, &now).await?,
        };
        if baseline.differs_much_from(&now) {
            changed.push(path);
        }
    }
    if !changed.is_empty() {
        let have = if changed.len() == 1 { "has" } else { "have" };
        let names = text::clip(&changed.join(", "), 200);
        let text = format!("{names} {have} changed much since this note, so it may be stale.");
        hit.followed_by.push(Sequel { id: hit.id.clone(), text, speaker: Some("tommy".into()), is_correction: true });
    }
    Ok(())
}

/// For a note that was imported, or written by an earlier release: the file as git had it then, or else as it is now.
async fn late_baseline(scope: &Scope, key: i64, path: &str, written: i64, now: &[u8]) -> Result<Sample> {
    let git = |args: &[&str]| {
        let mut git = git::unattended(&scope.caller.process.env, &scope.project.root, &[], args);
        git.env("GIT_NO_LAZY_FETCH", "1");
        git
    };
    let committed = async {
        let before = format!("--before={}", store::timestamp(written).strftime("%FT%TZ"));
        let commit = git::text(&mut git(&["rev-list", "-1", &before, "HEAD", "--"])).await.ok();
        let commit = commit.filter(|commit| !commit.is_empty())?;
        git::output(&mut git(&["cat-file", "blob", &format!("{commit}:{path}")])).await.ok()
    };
    let sample = Sample::of(committed.await.as_deref().unwrap_or(now));
    let insert = sqlx::query("INSERT OR IGNORE INTO memory_baselines SELECT key, ?, ? FROM memories WHERE key = ?");
    insert.bind(path).bind(Json(&sample)).bind(key).execute(scope.core.store.writer()).await?;
    Ok(sample)
}

impl Sample {
    fn of(content: &[u8]) -> Self {
        let hashes = line_hashes(content);
        Self { lines: hashes.len(), hashes: hashes.into_iter().take(SAMPLED_LINES).collect() }
    }

    /// Half of its lines are gone, or it has doubled.
    fn differs_much_from(&self, content: &[u8]) -> bool {
        let now = line_hashes(content);
        let gone = self.hashes.iter().filter(|hash| !now.contains(hash)).count();
        (gone > 0 && gone * 2 >= self.hashes.len()) || now.len() >= self.lines + self.lines.max(LEAST_GROWTH)
    }
}

/// Spacing and line ends are ignored. The hashes are stored, so they are FNV-1a, which no library can change.
fn line_hashes(content: &[u8]) -> BTreeSet<u32> {
    let hash = |line: &[u8]| {
        let bytes = line.iter().filter(|byte| !byte.is_ascii_whitespace());
        bytes.fold(0x811c_9dc5, |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    };
    content.split(|&byte| byte == b'\n').filter(|line| line.iter().any(u8::is_ascii_alphanumeric)).map(hash).collect()
}

/// `None` for anything but a text file of ordinary size.
fn content(path: &Path) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    fs::read(path).ok().filter(|content| !content.contains(&0))
}

fn modified(path: &Path) -> Option<i64> {
    Some(fs::metadata(path).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)
}
