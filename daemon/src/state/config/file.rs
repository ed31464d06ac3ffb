//! Reads files as people save them, and finds the files that settings and repositories name.

use std::{
    fmt::Display,
    fs::{self, File, Permissions},
    io::{ErrorKind, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use encoding_rs::{UTF_8, WINDOWS_1252};
use tommy_proto::{Code, Error, IoContext, Result};

use crate::base::disk;

/// Limit (settings): Bytes in a file of settings, a prompt or a document. It is refused or left out, by name.
const LARGEST_FILE: u64 = 16 << 20;

/// The text of a file, with `\n` line ends and no byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    read_optional(path)?.ok_or_else(|| Error::new(Code::NotFound, format!("{} does not exist", path.display())))
}

/// `read_text`, for a file that need not exist.
pub fn read_optional(path: &Path) -> Result<Option<String>> {
    let file = path.to_owned();
    disk::read(path, move || read_if_present(&file))
}

fn read_if_present(path: &Path) -> Result<Option<String>> {
    let found = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        found => found.doing("read", path)?,
    };
    // A pipe may never open, and a device may never end.
    if !found.is_file() {
        return Err(Error::new(Code::Config, format!("{} is not a regular file", path.display())));
    }
    if found.len() > LARGEST_FILE {
        return Err(Error::new(Code::TooLarge, format!("{} is larger than 16 MiB", path.display())));
    }
    let mut bytes = Vec::with_capacity(found.len() as usize);
    File::open(path).and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes)).doing("read", path)?;
    let text = decode(&bytes);
    match text.find('\0') {
        None => Ok(Some(text)),
        Some(at) => Err(problem_at(path, text[..at].matches('\n').count() + 1, "this is not text (it has a NUL byte)")
            .next("save the file as UTF-8")),
    }
}

/// Reads settings and documents, with `\n` line ends. Anything else uses `text::decode`, which does not read Latin-1.
///
/// Released versions do read it here, and a user's names, paths and trusted digests depend on the exact text.
pub fn decode(bytes: &[u8]) -> String {
    let encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, ..) = encoding.decode(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

/// Writes all of a file or none of it. A symlink is followed, and an existing file keeps its mode.
pub fn replace_file(path: &Path, content: &[u8], mode_if_new: u32) -> Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let dir = path.parent().unwrap_or(path);
    let mode = fs::metadata(path).map_or(Permissions::from_mode(mode_if_new), |found| found.permissions());
    let write = || {
        fs::create_dir_all(dir)?;
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        draft.write_all(content)?;
        draft.as_file().set_permissions(mode)?;
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().doing("write", path)
}

pub fn problem_at(path: &Path, line: usize, problem: impl Display) -> Error {
    Error::new(Code::Config, format!("{}:{line}: {problem}", path.display()))
}

/// The real path of a file that a repository names, which no `..` or symlink may lead out of `root`.
pub fn inside(root: &Path, path: &Path) -> Result<PathBuf> {
    let path = root.join(path);
    let real = path.canonicalize().doing("read", &path)?;
    if real.starts_with(root) {
        return Ok(real);
    }
    Err(Error::new(Code::Refused, format!("{} leads outside {}", path.display(), root.display()))
        .next("copy the file into the project"))
}

pub fn expand_home(path: &str, home: &Path) -> PathBuf {
    match path.strip_prefix('~') {
        Some("") => home.to_owned(),
        Some(rest) if rest.starts_with('/') => home.join(rest.trim_start_matches('/')),
        _ => path.into(),
    }
}

/// Fills in `$VAR` and `${VAR}`. An unset one stays as written, so that an error about the path shows it.
pub(super) fn expand_variables<'a>(text: &str, lookup: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or_else(|| {
            piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()))
        });
        expanded.extend(lookup(name).map_or(["$", piece], |value| [value, rest]));
    }
    expanded
}
