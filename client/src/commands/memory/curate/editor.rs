//! Edits a memory in the user's own editor.

use std::{env, fs, process::Command};

use tommy_proto::{
    Code, Error, IoContext, Result,
    ops::curate::{EditMemory, Memory, ShowMemory},
    text,
};

use crate::cli::{Cli, can_ask};

/// Gives the memory as it is afterwards, and whether it changed.
pub(super) fn edit(cli: &Cli, id: String) -> Result<(Memory, bool)> {
    let shown = cli.call(&ShowMemory { id })?.into_iter().next();
    let memory = shown.ok_or_else(|| Error::new(Code::NotFound, "the memory has just been forgotten"))?;
    let without_editor = format!("give the new text, as in `tommy memory edit {} TEXT`", memory.added.short_id);
    if memory.truncated {
        return Err(Error::new(Code::TooLarge, "this memory is too long to open in an editor").next(without_editor));
    }
    let chosen =
        ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env::var(name).ok()).find(|it| !it.trim().is_empty());
    let editor = chosen.or_else(|| can_ask().then(|| "vi".into()));
    let editor =
        editor.ok_or_else(|| Error::new(Code::Usage, "there is no terminal or $EDITOR").next(without_editor))?;

    let file = tempfile::Builder::new().prefix("tommy-memory-").suffix(".md").tempfile()?.into_temp_path();
    fs::write(&file, format!("{}\n", memory.text)).doing("write to", &*file)?;
    // As in git, the setting is a shell command, which may have arguments of its own.
    let status = Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(&file).status()?;
    if !status.success() {
        return Err(Error::new(Code::Cancelled, format!("`{editor}` ended with {status}, so nothing was changed")));
    }
    let text = text::decode(&fs::read(&file).doing("read", &*file)?).replace("\r\n", "\n");
    if text.trim() == memory.text.replace("\r\n", "\n").trim() {
        return Ok((memory, false));
    }
    if text.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the text is empty, so nothing was changed")
            .next(format!("`tommy forget {}` deletes the memory", memory.added.short_id)));
    }
    match cli.call(&EditMemory { id: memory.released.id, text }) {
        Ok(edited) => Ok((edited, true)),
        Err(mut error) => {
            if let Ok(kept) = file.keep() {
                error.message += &format!("; your text is in {}", kept.display());
            }
            Err(error)
        }
    }
}
