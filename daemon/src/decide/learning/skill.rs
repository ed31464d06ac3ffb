//! An approved agent as a skill in its project, for hosts that run without Tommy.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use tommy_proto::{Code, Error, IoContext, Result, ops::learning::Agent, text};

/// Never overwrites a file, and never follows a link out of the project.
pub(super) fn write(root: &Path, agent: &Agent) -> Result<PathBuf> {
    let folder = root.join(".claude/skills").join(&agent.name);
    let existing = folder.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(root);
    if !existing.canonicalize().is_ok_and(|real| real.starts_with(root)) {
        return Err(Error::new(Code::Refused, format!("{} leads outside the project", existing.display())));
    }
    fs::create_dir_all(&folder).doing("create", &folder)?;
    let path = folder.join("SKILL.md");
    fs::File::create_new(&path).and_then(|mut file| file.write_all(content(agent).as_bytes())).doing("write", &path)?;
    Ok(path)
}

/// A file that someone has edited is theirs, and stays.
pub(super) fn remove(path: &Path, agent: &Agent) -> Result<()> {
    match fs::read_to_string(path) {
        Ok(text) if text == content(agent) => fs::remove_file(path).doing("remove", path)?,
        Ok(_) => return Err(Error::new(Code::Conflict, format!("{} was edited, so it is kept", path.display()))),
        Err(_) => return Ok(()),
    }
    // It fails if the folder holds anything else.
    let _ = path.parent().map(fs::remove_dir);
    Ok(())
}

fn content(agent: &Agent) -> String {
    // Hosts refuse a description with angle brackets.
    let pattern = text::clip(&agent.pattern, 300).replace('<', "[").replace('>', "]");
    let description = serde_json::Value::from(format!("Use for tasks like: {pattern}"));
    let body = agent.instructions.as_deref().unwrap_or_default();
    format!("---\nname: {}\ndescription: {description}\n---\n\n{body}\n", agent.name)
}
