//! Brings the logs up to date, by reading only the bytes that are new and parsing only the lines that may hold usage.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    sync::Mutex,
    thread,
    time::Duration,
};

use memchr::memmem::Finder;
use serde::de::IgnoredAny;
use tommy_proto::Result;

use super::{
    claude, codex,
    files::{self, Found},
    log::{self, Log},
};
use crate::{
    base::{
        service::{Context, Core, lock},
        store,
    },
    knowledge::journal::{Format, transcript},
    state::quota,
};

/// Limit (spend): Bytes in a line of a transcript. It is not counted.
const LONGEST_LINE: u64 = 64 << 20;
/// Limit (spend): Time that the usage of a deleted transcript is kept. It is forgotten.
const DELETED_LIFE: Duration = Duration::from_secs(1100 * 86_400);
/// Small enough to stay in the processor's cache between being read and being searched.
const BUFFER_BYTES: usize = 128 << 10;
const TAIL_BYTES: u64 = 256;
const MOST_THREADS: usize = 8;
/// The newest few readings are enough to know a window and its pace.
const MOST_QUOTA_READINGS: usize = 20;

/// Every log, after reading what is new in the caller's home.
pub(super) async fn update_all(cx: &Context) -> Result<Vec<Log>> {
    let caller = cx.caller.clone();
    let list = move || [Format::Claude, Format::Codex].map(|format| files::of_harness(format, &caller.process.env));
    let found = tokio::task::spawn_blocking(list);
    let stored = log::all(&cx.core).await?;
    let found = cx.unless_cancelled(found).await??.into_iter().flatten().collect();
    let Update { mut logs, deleted, problems } = update(&cx.core, stored, found).await?;
    problems.into_iter().for_each(|problem| cx.warn(problem));
    for log in deleted {
        if log.modified < store::now() - DELETED_LIFE.as_millis() as i64 {
            log::delete(&cx.core, &log.name).await?;
        } else {
            logs.push(log);
        }
    }
    Ok(logs)
}

pub(super) async fn update_some(core: &Core, found: Vec<Found>) -> Result<()> {
    if found.is_empty() {
        return Ok(());
    }
    let names: Vec<&str> = found.iter().map(|file| file.name.as_str()).collect();
    let stored = log::named(core, &names).await?;
    update(core, stored, found).await.map(drop)
}

struct Update {
    logs: Vec<Log>,
    /// The stored logs whose files were not among those found.
    deleted: Vec<Log>,
    problems: Vec<String>,
}

async fn update(core: &Core, stored: Vec<Log>, found: Vec<Found>) -> Result<Update> {
    let mut stored: HashMap<String, Log> = stored.into_iter().map(|log| (log.name.clone(), log)).collect();
    let mut logs = Vec::new();
    let mut changed = Vec::new();
    for file in found {
        match stored.remove(&file.name) {
            Some(log) if log.size == file.size && log.modified == file.modified => logs.push(log),
            log => changed.push((log.unwrap_or_else(|| Log::new(&file)), file)),
        }
    }
    let (mut read, problems) = tokio::task::spawn_blocking(move || read_in_parallel(changed)).await?;
    let mut readings: Vec<_> = read.iter_mut().flat_map(|log| std::mem::take(&mut log.quota)).collect();
    readings.sort_by_key(|(at, _)| *at);
    for (at, window) in readings.split_off(readings.len().saturating_sub(MOST_QUOTA_READINGS)) {
        quota::record(core, "codex", &[window], at).await?;
    }
    log::save(core, &read).await?;
    logs.append(&mut read);
    Ok(Update { logs, deleted: stored.into_values().collect(), problems })
}

/// The logs, and a sentence for each file that could not be read to its end.
fn read_in_parallel(mut changed: Vec<(Log, Found)>) -> (Vec<Log>, Vec<String>) {
    // With the largest first, the threads end at about the same time.
    changed.sort_by_key(|(_, file)| std::cmp::Reverse(file.size));
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(changed.len());
    let problems = Mutex::new(Vec::new());
    let queue = Mutex::new(changed.iter_mut());
    let next = || lock(&queue).next();
    let work = || {
        while let Some((log, file)) = next() {
            if let Err(error) = read(log, file) {
                // No file has this size, so it is tried again.
                log.size = u64::MAX;
                lock(&problems).push(format!("{} is not fully counted: {error}", file.path.display()));
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    (changed.into_iter().map(|(log, _)| log).collect(), problems.into_inner().unwrap_or_default())
}

fn read(log: &mut Log, found: &Found) -> io::Result<()> {
    let path = &found.path;
    let is_compressed = transcript::is_compressed(path);
    if log.offset > 0 && (is_compressed || tail_digest(path, log.offset)? != log.tail_digest) {
        *log = Log::new(found);
    }
    log.size = found.size;
    log.modified = found.modified;
    read_lines(log, found, transcript::content_from(path, log.offset)?)?;
    if !is_compressed {
        log.tail_digest = tail_digest(path, log.offset)?;
    }
    Ok(())
}

fn read_lines(log: &mut Log, found: &Found, text: impl Read) -> io::Result<()> {
    let is_codex = found.format == Format::Codex;
    let finders: Vec<Finder> =
        if is_codex { codex::MARKERS } else { claude::MARKERS }.iter().map(Finder::new).collect();
    let take = |log: &mut Log, line: &[u8]| {
        log.offset += line.len() as u64;
        if finders.iter().any(|finder| finder.find(line).is_some()) {
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            if is_codex { codex::parse(line, log) } else { claude::parse(line, log) }
        }
    };
    let mut text = BufReader::with_capacity(BUFFER_BYTES, text);
    // The start of a line that goes on in the next buffer.
    let mut begun = Vec::new();
    loop {
        let buffer = text.fill_buf()?;
        if buffer.is_empty() {
            break;
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', buffer) {
            if begun.is_empty() {
                take(log, &buffer[start..=end]);
            } else {
                begun.extend_from_slice(&buffer[..=end]);
                take(log, &begun);
                begun.clear();
            }
            start = end + 1;
        }
        begun.extend_from_slice(&buffer[start..]);
        if begun.len() as u64 > LONGEST_LINE {
            log.offset += std::mem::take(&mut begun).len() as u64;
        }
        let length = buffer.len();
        text.consume(length);
    }
    // Anything else at the end is a record that the harness is still writing.
    if serde_json::from_slice::<IgnoredAny>(&begun).is_ok() {
        take(log, &begun);
    }
    Ok(())
}

fn tail_digest(path: &Path, offset: u64) -> io::Result<u64> {
    let length = offset.min(TAIL_BYTES);
    let mut bytes = Vec::new();
    transcript::content_from(path, offset - length)?.take(length).read_to_end(&mut bytes)?;
    Ok(log::digest(&bytes))
}
