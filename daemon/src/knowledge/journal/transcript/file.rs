//! Opens a transcript, compressed or not, and cuts it into lines of bounded length.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use ruzstd::decoding::StreamingDecoder;
use serde_json::Value;

/// Enough for a prompt with a pasted image.
/// Limit (journal): Bytes in a line of a transcript. It is skipped, and the record's `Skipped:` line says so.
const LONGEST_LINE: usize = 12 << 20;

/// Every record of a file of JSON lines. One that cannot be read is null.
pub(crate) fn records(path: &Path) -> impl Iterator<Item = Value> + use<> {
    lines(path).map(|(_, line)| line.parse().unwrap_or_default())
}

/// The first records of a file, which say whose it is.
pub(crate) fn first_records(path: &Path) -> impl Iterator<Item = Value> + use<> {
    records(path).take(100)
}

/// Each line with the offset at which it starts, as far as the file can be read.
pub(super) fn lines(path: &Path) -> impl Iterator<Item = (u64, String)> + use<> {
    let mut content = content_from(path, 0).ok().map(BufReader::new);
    let mut line = Vec::new();
    let mut end = 0;
    std::iter::from_fn(move || {
        let (length, _) = next_line(content.as_mut()?, &mut line).ok()?;
        end += length;
        (length > 0).then(|| (end - length, tommy_proto::text::decode(&line).into_owned()))
    })
}

/// Codex compresses conversations that have not been used for a while.
pub(crate) fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

/// What the file holds now, less the first `offset` bytes of its uncompressed content.
pub(crate) fn content_from(path: &Path, offset: u64) -> io::Result<Box<dyn Read>> {
    let mut file = open(path)?;
    if is_compressed(path) {
        let mut content = StreamingDecoder::new(BufReader::new(file)).map_err(io::Error::other)?;
        io::copy(&mut content.by_ref().take(offset), &mut io::sink())?;
        return Ok(Box::new(content));
    }
    file.seek(SeekFrom::Start(offset))?;
    // A harness that writes faster than this reads cannot keep one pass going for ever.
    let unread = file.metadata()?.len().saturating_sub(offset);
    Ok(Box::new(file.take(unread)))
}

/// Opens only a regular file. The path comes from a harness, and reading a pipe or a device might never end.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// The line's length and whether it has its end. `line` is left empty if it is too long.
pub(super) fn next_line(from: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<(u64, bool)> {
    line.clear();
    let length = from.take(LONGEST_LINE as u64).read_until(b'\n', line)?;
    if length < LONGEST_LINE || line.ends_with(b"\n") {
        return Ok((length as u64, line.ends_with(b"\n")));
    }
    let mut length = length as u64;
    loop {
        line.clear();
        let more = from.take(1 << 20).read_until(b'\n', line)?;
        length += more as u64;
        if more == 0 || line.ends_with(b"\n") {
            *line = Vec::new();
            return Ok((length, more > 0));
        }
    }
}
