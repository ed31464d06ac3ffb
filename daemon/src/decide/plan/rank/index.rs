//! Each file's terms, kept on disk so that only the files that changed are read again.
//!
//! An index is a cache: whatever is missing or damaged is made anew. It is cut into shards by path, so that an edit
//! rewrites a small part of it, and so that little of it is in memory at a time.

use std::{
    borrow::Cow,
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use bincode::{BorrowDecode, Encode, config};
use sha2::{Digest, Sha256};

use super::{
    query::Query,
    terms::{self, Term, Vocabulary},
};
use crate::{
    base::disk,
    decide::plan::{file_kind, listing::Listing, parallel, paths},
};

const FORMAT: u32 = 1;
const SHARDS: usize = 16;
/// Limit (plans): Bytes of terms in the index of one checkout. Further files are ranked by their paths alone.
const MAX_INDEX_BYTES: usize = 256 << 20;
/// Limit (plans): Checkouts that have an index. The one that was used longest ago is deleted.
const MAX_INDEXES: usize = 16;
/// A term, its count and its `Place`.
const POSTING_BYTES: usize = 6;

/// A path, when it last changed, its length in terms, the number of terms in its name, and its postings.
type Entry<'a> = (&'a str, Stamp, usize, usize, Cow<'a, [u8]>);
type Stamp = (i64, i64, u64);

/// What one file has of a query.
pub(super) struct FileTerms {
    /// Its index in the listing.
    pub file: usize,
    pub length: usize,
    pub name_length: usize,
    pub found: Vec<Found>,
}

pub(super) struct Found {
    /// Its index in the query.
    pub term: u16,
    pub count: u8,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Text,
    Name,
    Folder,
}

/// The index of one checkout. Every method blocks.
pub(super) struct Index {
    folder: PathBuf,
}

impl Index {
    pub(super) fn of(state: &Path, root: &Path) -> Self {
        let name = hex::encode(&Sha256::digest(root.as_os_str().as_bytes())[..8]);
        Self { folder: state.join("index").join(format!("{FORMAT}-{name}")) }
    }

    /// Brings the index up to date, and gives what each searchable file has of the query, in the listing's order.
    pub(super) fn search(&self, listing: &Listing, query: &Query) -> Vec<FileTerms> {
        let _lock = self.lock().inspect_err(|error| tracing::warn!("cannot keep an index of files: {error}"));
        let mut shards: Vec<(usize, Vec<usize>)> = (0..SHARDS).map(|shard| (shard, Vec::new())).collect();
        for (file, path) in listing.files.iter().enumerate().filter(|(_, path)| file_kind::is_searchable(path)) {
            shards[terms::hash(path) as usize % SHARDS].1.push(file);
        }
        // Few of the millions of postings are wanted, and this finds that out faster than a hash table.
        let mut may_be_wanted = vec![false; 1 << 16];
        query.terms.iter().for_each(|it| may_be_wanted[it.term as usize & 0xffff] = true);
        let wanted = |&[a, b, c, d, count, place]: &[u8; POSTING_BYTES]| {
            if !may_be_wanted[usize::from(a) | usize::from(b) << 8] {
                return None;
            }
            let term = *query.places.get(&Term::from_le_bytes([a, b, c, d]))? as u16;
            Some(Found { term, count, place: *[Place::Text, Place::Name, Place::Folder].get(usize::from(place))? })
        };
        let search_shard = |vocabulary: &mut Vocabulary, (shard, files): &(usize, Vec<usize>)| {
            let name = shard.to_string();
            let stored = self.read(&name);
            let entries = self.refresh(&name, decode(&stored), listing, files, vocabulary);
            let search_file = |(file, (_, _, length, name_length, postings)): (usize, Entry)| {
                let found = postings.as_chunks().0.iter().filter_map(wanted).collect();
                FileTerms { file, length, name_length, found }
            };
            entries.into_iter().map(search_file).collect::<Vec<_>>()
        };
        let mut all: Vec<FileTerms> = parallel::map(&shards, search_shard).into_iter().flatten().collect();
        all.sort_unstable_by_key(|it| it.file);
        all
    }

    /// Gives the entries of those `files` that exist, and saves them if any differs from what was stored.
    fn refresh<'a>(
        &self,
        name: &str,
        stored: Vec<Entry<'a>>,
        listing: &'a Listing,
        files: &[usize],
        vocabulary: &mut Vocabulary,
    ) -> Vec<(usize, Entry<'a>)> {
        let mut stored: HashMap<&str, Entry> = stored.into_iter().map(|entry| (entry.0, entry)).collect();
        let mut entries = Vec::new();
        let mut has_changed = false;
        let mut bytes = 0;
        for &file in files {
            let path = listing.files[file].as_str();
            let Some(stamp) = stamp(&listing.root.join(path)) else { continue };
            let entry = stored.remove(path).filter(|entry| entry.1 == stamp).unwrap_or_else(|| {
                has_changed = true;
                let text = if bytes < MAX_INDEX_BYTES / SHARDS { listing.text(path) } else { String::new() };
                new_entry(path, stamp, &text, vocabulary)
            });
            bytes += entry.4.len();
            entries.push((file, entry));
        }
        if has_changed || !stored.is_empty() {
            self.write(name, entries.iter().map(|(_, entry)| entry).collect::<Vec<_>>());
        }
        entries
    }

    /// Empty if there is no such part yet.
    pub(super) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.join(name)).unwrap_or_default()
    }

    /// A failure costs only time, so it is just logged.
    pub(super) fn write(&self, name: &str, content: impl Encode) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&bincode::encode_to_vec(content, config::standard()).map_err(io::Error::other)?)?;
            file.persist(self.folder.join(name))?;
            Ok(())
        };
        write().unwrap_or_else(|error| tracing::warn!("cannot save an index of files: {error}"));
    }

    /// Makes other searches of this checkout wait, so that they do not repeat the work, and drops old indexes.
    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let folder = File::open(&self.folder)?;
        folder.lock()?;
        folder.set_modified(SystemTime::now())?;
        let mut all: Vec<PathBuf> = self.folder.parent().into_iter().flat_map(disk::entries).collect();
        all.sort_by_cached_key(|other| other.metadata().and_then(|found| found.modified()).ok());
        for old in all.iter().rev().skip(MAX_INDEXES) {
            let _ = fs::remove_dir_all(old);
        }
        Ok(folder)
    }
}

/// The list that `Index::write` saved. It is empty if the bytes are damaged.
pub(super) fn decode<'a, Item: BorrowDecode<'a, ()>>(bytes: &'a [u8]) -> Vec<Item> {
    let decoded = bincode::borrow_decode_from_slice(bytes, config::standard().with_limit::<MAX_INDEX_BYTES>());
    decoded.map(|(items, _)| items).unwrap_or_default()
}

/// `None` unless it is a regular file. The time of the last change of status cannot be set back, as that of writing can.
fn stamp(path: &Path) -> Option<Stamp> {
    let found = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((found.ctime(), found.ctime_nsec(), found.len()))
}

fn new_entry<'a>(path: &'a str, stamp: Stamp, text: &str, vocabulary: &mut Vocabulary) -> Entry<'a> {
    let folder = paths::split(paths::split(path).0).1;
    let (name, folder) = if file_kind::is_entry_point(path) { (folder, "") } else { (file_kind::stem(path), folder) };
    let in_text = vocabulary.sorted_terms(text);
    let in_name = vocabulary.sorted_terms(name);
    let mut in_folder = vocabulary.sorted_terms(folder);
    in_folder.retain(|term| !in_name.contains(term));
    let mut postings = Vec::new();
    for (terms, place) in [(&in_text, Place::Text), (&in_name, Place::Name), (&in_folder, Place::Folder)] {
        for uses in terms.chunk_by(|a, b| a == b) {
            postings.extend(uses[0].to_le_bytes());
            postings.extend([u8::try_from(uses.len()).unwrap_or(u8::MAX), place as u8]);
        }
    }
    (path, stamp, in_text.len(), in_name.len(), postings.into())
}
