//! Reads and replaces the user's settings files, and leaves alone any that cannot be changed safely.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use tommy_proto::{Code, Error, IoContext, Result, ops::setup::FileAction, text::clip};

use super::{documents::Problem, registration::EMPTY_CONTINUE_CONFIG};
use crate::{base::redact::Redactor, state::config::replace_file};

const BOM: &str = "\u{feff}";

/// A settings file as it is, and as it is to be.
pub(super) struct Draft {
    pub path: PathBuf,
    bom: &'static str,
    before: Option<String>,
    pub after: String,
}

impl Draft {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path)?;
        let text = bytes.map(String::from_utf8).transpose().map_err(|_| unusable(path, "it is not UTF-8 text"))?;
        let bom = if text.as_ref().is_some_and(|text| text.starts_with(BOM)) { BOM } else { "" };
        let before = text.map(|text| text[bom.len()..].to_owned());
        Ok(Self { path: path.to_owned(), bom, after: before.clone().unwrap_or_default(), before })
    }

    pub(super) fn edit(&mut self, change: impl FnOnce(&str) -> Result<String, Problem>) -> Result<()> {
        self.after = change(&self.after).map_err(|problem| unusable(&self.path, &problem))?;
        Ok(())
    }

    pub(super) fn is_changed(&self) -> bool {
        self.before.as_deref().unwrap_or_default() != self.after
    }

    pub(super) fn action(&self, is_removal: bool) -> Option<FileAction> {
        let is_left_empty =
            self.after == EMPTY_CONTINUE_CONFIG || self.after.trim_matches(['{', '}', ' ', '\n']).is_empty();
        match (&self.before, self.is_changed()) {
            (_, false) => (!is_removal).then_some(FileAction::UpToDate),
            (None, true) => Some(FileAction::Created),
            (Some(_), true) if is_left_empty && !self.path.is_symlink() => Some(FileAction::Removed),
            (Some(_), true) => Some(FileAction::Updated),
        }
    }

    pub(super) fn write(&self, action: FileAction) -> Result<()> {
        if action == FileAction::UpToDate {
            return Ok(());
        }
        // A running Claude Code rewrites its file often.
        if Self::read(&self.path)?.before != self.before {
            let problem = format!("{} changed while it was being edited, and was left alone", self.path.display());
            return Err(Error::new(Code::Conflict, problem).next("run `tommy setup` again"));
        }
        refuse_read_only(&self.path)?;
        match action {
            FileAction::Removed => fs::remove_file(&self.path).doing("remove", &self.path),
            _ => replace_file(&self.path, format!("{}{}", self.bom, self.after).as_bytes(), 0o600),
        }
    }

    /// The diff has no lines of context, since other servers' entries hold their keys.
    pub(super) fn diff(&self, redactor: &Redactor) -> String {
        let lines = changed_lines(self.before.as_deref().unwrap_or_default(), &self.after);
        lines.iter().map(|line| clip(&redactor.redact(line), 300) + "\n").collect()
    }
}

/// The lines that differ, each starting with `+` or `-`.
pub(super) fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let patch = diffy::DiffOptions::new().set_context_len(0).create_patch(before, after).to_string();
    patch.lines().skip(2).filter(|line| line.starts_with(['+', '-'])).map(str::to_owned).collect()
}

/// `None` if there is no such file. A link that leads nowhere is an error, since writing would replace the link.
pub(super) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Ok(found) if !found.is_file() => Err(unusable(path, "it is not a regular file")),
        _ => fs::read(path).doing("read", path).map(Some),
    }
}

pub(super) fn refuse_read_only(path: &Path) -> Result<()> {
    if fs::metadata(path).is_ok_and(|found| found.permissions().readonly()) {
        return Err(unusable(path, "it is read-only").next("the same command with --dry-run shows the lines to add"));
    }
    Ok(())
}

pub(super) fn unusable(path: &Path, problem: &str) -> Error {
    Error::new(Code::Config, format!("{} was left alone: {problem}", path.display()))
        .next("correct the file, then run `tommy setup` again")
}
