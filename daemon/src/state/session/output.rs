//! A session's stored output: numbered segments, of which only the newest few are kept.
//!
//! A segment is named after the offset of its first byte, so a reader's position survives the loss of older ones.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tommy_proto::{Empty, IoContext, Result, op, ops::session::Session};

use super::Link;
use crate::base::{
    disk,
    service::{Context, Core},
};

/// Limit (sessions): Bytes in one file of a session's stored output. A new file is begun.
const SEGMENT_BYTES: u64 = 2 << 20;
/// Limit (sessions): Files of a session's stored output. The oldest is dropped, and `tommy logs` says so.
const SEGMENTS_KEPT: usize = 4;
/// Limit (sessions): Bytes of output in one `tommy_status`. The end is returned.
const TAIL_BYTES: u64 = 4 << 20;
const CHUNK_BYTES: u64 = 64 << 10;

/// What a keeper holds that is not stored yet: an unfinished line, or the terminal's screen.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pending {}
op!(Pending, "keeper.pending" => PendingOutput);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PendingOutput {
    /// Where the stored output ended at that moment.
    pub stored: u64,
    pub text: String,
}

/// Replies once the stored output is longer than this, or complete.
#[derive(Debug, Serialize, Deserialize)]
pub struct AwaitOutput {
    pub beyond: u64,
}
op!(AwaitOutput, "keeper.await_output" => Empty);

pub(crate) fn delete(session_dir: &Path) {
    for (_, segment) in segments(session_dir) {
        let _ = fs::remove_file(segment);
    }
}

/// Appends to the stored output. Only the session's keeper has one.
pub struct Writer {
    dir: PathBuf,
    segment: Option<(u64, File)>,
    length: u64,
}

impl Writer {
    pub fn new(session_dir: &Path) -> Self {
        Self { dir: session_dir.to_owned(), segment: None, length: 0 }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn append(&mut self, text: &str) -> io::Result<()> {
        let file = match &mut self.segment {
            Some((start, file)) if self.length - *start < SEGMENT_BYTES => file,
            segment => {
                for (_, old) in segments(&self.dir).iter().rev().skip(SEGMENTS_KEPT - 1) {
                    fs::remove_file(old)?;
                }
                let file = File::create(self.dir.join(format!("output-{:016}.log", self.length)))?;
                &mut segment.insert((self.length, file)).1
            }
        };
        let written = file.write_all(text.as_bytes());
        self.length += text.len() as u64;
        // After a short write, offsets in this segment would no longer match.
        written.inspect_err(|_| self.segment = None)
    }
}

/// The last `lines` lines, or for 0 as many as fit one reply.
pub async fn tail(core: &Core, session: &Session, lines: usize) -> Result<String> {
    let dir = core.paths.session(&session.id);
    let pending = pending(core, session).await;
    let end = pending.as_ref().map_or_else(|| stored_length(&dir), |pending| pending.stored);
    let wanted =
        if lines == 0 { TAIL_BYTES } else { TAIL_BYTES.min((lines as u64).saturating_mul(4096).max(CHUNK_BYTES)) };
    let mut offset = end.saturating_sub(wanted);
    let mut bytes = Vec::new();
    while let Some((start, chunk)) = read(&dir, offset, end).doing("read the output in", &dir)? {
        offset = start + chunk.len() as u64;
        bytes.extend(chunk);
    }
    bytes.extend(pending.unwrap_or_default().text.bytes());
    let text = String::from_utf8_lossy(&bytes);
    let all: Vec<&str> = text.lines().map(str::trim_end).collect();
    Ok(all[if lines == 0 { 0 } else { all.len().saturating_sub(lines) }..].join("\n"))
}

pub(super) async fn stream(cx: &Context, session: &Session, follow: bool, mut offset: u64) -> Result<()> {
    let dir = cx.core.paths.session(&session.id);
    let link = Link::new(&cx.core, &session.id);
    let pending = if follow { None } else { pending(&cx.core, session).await };
    let end = pending.as_ref().map_or(u64::MAX, |pending| pending.stored);
    let mut is_last_pass = !follow || session.state.is_final();
    loop {
        while let Some((start, chunk)) = read(&dir, offset, end).doing("read the output in", &dir)? {
            if start > offset {
                cx.warn(format!("{} bytes of output were dropped here to keep the size capped", start - offset));
                cx.progress("skipped", start, None);
            }
            offset = start + chunk.len() as u64;
            cx.send_bytes(chunk).await?;
        }
        if is_last_pass {
            return cx.send_bytes(pending.unwrap_or_default().text.into_bytes()).await;
        }
        let more = async { link.connect().await?.call(&AwaitOutput { beyond: offset }).await };
        is_last_pass = cx.unless_cancelled(more).await?.is_err() || stored_length(&dir) <= offset;
    }
}

async fn pending(core: &Core, session: &Session) -> Option<PendingOutput> {
    if session.state.is_final() { None } else { Link::new(core, &session.id).call(&Pending {}).await.ok() }
}

/// The next stored bytes at or after `offset` and before `end`, and where they start.
fn read(dir: &Path, offset: u64, end: u64) -> io::Result<Option<(u64, Vec<u8>)>> {
    for (first, path) in segments(dir) {
        // The keeper may have dropped the segment since the listing.
        let Ok(file) = File::open(path) else { continue };
        let start = offset.max(first);
        let available = (first + file.metadata()?.len()).min(end).saturating_sub(start);
        if available > 0 {
            let mut chunk = vec![0; available.min(CHUNK_BYTES) as usize];
            file.read_exact_at(&mut chunk, start - first)?;
            return Ok(Some((start, chunk)));
        }
    }
    Ok(None)
}

fn stored_length(dir: &Path) -> u64 {
    segments(dir).pop().map_or(0, |(first, path)| first + fs::metadata(path).map_or(0, |file| file.len()))
}

/// Oldest first.
fn segments(dir: &Path) -> Vec<(u64, PathBuf)> {
    disk::numbered_files(dir, "output-", ".log")
}
