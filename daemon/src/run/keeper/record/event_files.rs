//! The files of an event log. Each is named after the offset of its first byte, and ends with a whole line.
//!
//! The keeper begins new ones, and the daemon deletes those that have taken effect.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use crate::base::disk;

/// The first has no number. A keeper of 0.3.0 or earlier writes no other.
const FIRST: &str = "events.jsonl";
/// Limit (sessions): Bytes in one file of a session's event log. A new file is begun, and old ones go once they are read.
pub(super) const FILE_BYTES: u64 = 2 << 20;
/// Limit (sessions): Files of an event log that the daemon has not read. The agent's messages then miss the journal.
const MOST_UNREAD: usize = 16;

pub(super) fn create(session_dir: &Path, offset: u64) -> io::Result<File> {
    let name = if offset == 0 { FIRST.to_owned() } else { format!("events-{offset:016}.jsonl") };
    File::options().create(true).append(true).open(session_dir.join(name))
}

/// The file that has `offset`, or else the oldest, with the offset at which it will be read.
pub(super) fn open_at(session_dir: &Path, offset: u64) -> io::Result<(u64, File)> {
    let first = (0, session_dir.join(FIRST));
    // Most logs never have a second file, and every call to the daemon looks at them all.
    let files = if offset < FILE_BYTES && first.1.exists() { vec![first] } else { list(session_dir) };
    let (start, path) =
        files.iter().rfind(|(start, _)| *start <= offset).or(files.first()).ok_or(io::ErrorKind::NotFound)?;
    let mut file = File::open(path)?;
    let position = file.seek(SeekFrom::Start(offset.saturating_sub(*start)))?;
    Ok((start + position, file))
}

pub(super) fn is_full(session_dir: &Path) -> bool {
    list(session_dir).len() > MOST_UNREAD
}

/// Keeps the file that has `offset` and the one before, since a delegation's answer is read from the log's end.
pub(crate) fn delete_before(session_dir: &Path, offset: u64) {
    if offset < 2 * FILE_BYTES {
        return;
    }
    for (_, path) in list(session_dir).iter().rev().filter(|(start, _)| *start <= offset).skip(2) {
        let _ = fs::remove_file(path);
    }
}

/// Oldest first.
fn list(session_dir: &Path) -> Vec<(u64, PathBuf)> {
    let first = Some((0, session_dir.join(FIRST))).filter(|(_, path)| path.exists());
    first.into_iter().chain(disk::numbered_files(session_dir, "events-", ".jsonl")).collect()
}
