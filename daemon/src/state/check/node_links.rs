//! Points the links of a Node workspace at the work, where copying or linking has left them on the user's checkout.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::Place;
use crate::base::disk::entries;

/// `modules` is a node_modules in a copy. Nothing outside the copy is written. It blocks.
pub(crate) fn point_links_at_work(place: &Place, modules: &Path) -> io::Result<()> {
    if !leads_to_checkout(place, modules) {
        return Ok(());
    }
    if modules.is_symlink() {
        // The folder is the user's own, so it is replaced by one that holds a link to each of its entries.
        let real = modules.canonicalize()?;
        fs::remove_file(modules)?;
        fs::create_dir(modules)?;
        for entry in entries(&real) {
            symlink(&entry, modules.join(entry.file_name().unwrap_or_default()))?;
        }
    }
    // The list is taken first, since the loop replaces entries.
    for entry in Vec::from_iter(entries(modules)) {
        if holds_packages(&entry) {
            point_links_at_work(place, &entry)?;
        } else if let Some(source) = source_in_work(place, &entry) {
            fs::remove_file(&entry)?;
            symlink(source, &entry)?;
        }
    }
    Ok(())
}

fn leads_to_checkout(place: &Place, folder: &Path) -> bool {
    entries(folder).any(|entry| match holds_packages(&entry) {
        true => entries(&entry).any(|package| source_in_work(place, &package).is_some()),
        false => source_in_work(place, &entry).is_some(),
    })
}

fn source_in_work(place: &Place, link: &Path) -> Option<PathBuf> {
    let source = if link.is_symlink() { place.counterpart(link)? } else { return None };
    (!source.strip_prefix(&place.work).ok()?.iter().any(|part| part == "node_modules")).then_some(source)
}

fn holds_packages(entry: &Path) -> bool {
    entry.file_name().and_then(|name| name.to_str()).is_some_and(|name| name.starts_with('@') || name == ".bin")
}
