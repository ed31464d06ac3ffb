//! Puts a bundled file where the user can edit it, and tells later whether they have.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use sha2::{Digest, Sha256};
use tommy_proto::{
    IoContext, Result,
    ops::config::{InstallAction, InstalledFile},
};

use super::file::{read_optional, replace_file};

/// The stamp is in the file itself, so it travels with dotfiles to machines where Tommy has no state.
const STAMP: &str = "<!-- Installed by Tommy. It follows upgrades until you edit it. Original: ";

pub struct Asset {
    pub path: PathBuf,
    pub text: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Stamped, so that an unedited copy follows upgrades.
    Markdown,
    /// It may come to hold a token, so only the user can read it.
    Private,
}

impl Asset {
    /// The installed text, if the user wrote or edited it.
    pub fn edited_text(&self) -> Result<Option<String>> {
        Ok(read_optional(&self.path)?.and_then(|installed| edited(&installed)))
    }

    /// `force` replaces an edited file too, and keeps a copy of it.
    pub fn install(&self, force: bool) -> Result<InstalledFile> {
        let (wanted, mode) = match self.kind {
            Kind::Markdown => (format!("{}\n{}\n", self.text, stamp(self.text)), 0o644),
            Kind::Private => (self.text.to_owned(), 0o600),
        };
        let mut backup = None;
        let action = match read_optional(&self.path) {
            Ok(None) => InstallAction::Created,
            Ok(Some(installed)) if installed == wanted => InstallAction::UpToDate,
            Ok(Some(installed)) if edited(&installed).is_none() => InstallAction::Updated,
            _ if force => {
                backup = Some(self.back_up(mode)?.display().to_string());
                InstallAction::Updated
            }
            _ => InstallAction::Kept,
        };
        if matches!(action, InstallAction::Created | InstallAction::Updated) {
            replace_file(&self.path, wanted.as_bytes(), mode)?;
        }
        if self.kind == Kind::Private && fs::metadata(&self.path)?.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(&self.path, Permissions::from_mode(mode)).doing("protect", &self.path)?;
        }
        Ok(InstalledFile { path: self.path.display().to_string(), action, backup })
    }

    fn back_up(&self, mode: u32) -> Result<PathBuf> {
        let mut backup = self.path.with_added_extension("bak");
        let mut count = 1;
        while backup.exists() {
            count += 1;
            backup = self.path.with_added_extension(format!("bak{count}"));
        }
        replace_file(&backup, &fs::read(&self.path).doing("read", &self.path)?, mode)?;
        Ok(backup)
    }
}

fn stamp(text: &str) -> String {
    format!("{STAMP}{} -->", hex::encode(&Sha256::digest(text.trim())[..8]))
}

/// The text without its stamp, unless it is still the text that was stamped.
fn edited(installed: &str) -> Option<String> {
    let (stamps, lines): (Vec<&str>, Vec<&str>) = installed.lines().partition(|line| line.starts_with(STAMP));
    let text = lines.join("\n");
    (stamps != [stamp(&text)]).then_some(text)
}
