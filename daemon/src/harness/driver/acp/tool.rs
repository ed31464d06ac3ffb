//! One tool call, pieced together from an agent's updates, and whether it needs a person's leave.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::spec::{Access, Options, Spec};
use crate::harness::driver::{Lenient, gist};

#[derive(Debug, Default)]
pub(super) struct Tool {
    /// As first reported. Later titles may be the model's own words.
    name: String,
    kind: String,
    title: String,
    target: String,
    command: Option<String>,
    paths: Vec<PathBuf>,
    pub is_announced: bool,
}

impl Tool {
    pub(super) fn absorb(&mut self, update: &Value, spec: &Spec) {
        if self.name.is_empty() {
            self.name = update.pointer(&spec.options.tool_name).and_then(Lenient::string).unwrap_or_default();
        }
        if let Some(kind) = update["kind"].string().filter(|kind| kind != "other") {
            self.kind = kind;
        }
        self.title = update["title"].string().unwrap_or(std::mem::take(&mut self.title));
        let input = &update["rawInput"];
        if input.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.target = gist(input);
            self.command = input["command"].string();
        }
        let listed = update["locations"].items().iter().chain(update["content"].items()).map(|place| &place["path"]);
        let named = ["path", "file_path", "filePath", "filepath", "fileName"].map(|key| &input[key]);
        for path in listed.chain(named).filter_map(Lenient::string).map(|path| spec.dir.join(path)) {
            if !self.paths.contains(&path) {
                self.paths.push(path);
            }
        }
    }

    /// The agent's name for the tool, unless that is a phrase.
    pub(super) fn label(&self) -> &str {
        let name = Some(self.name.as_str()).filter(|name| !name.is_empty() && !name.contains(' '));
        name.or(Some(self.kind.as_str()).filter(|kind| !kind.is_empty())).unwrap_or("tool")
    }

    pub(super) fn target(&self) -> &str {
        if self.target.is_empty() { &self.title } else { &self.target }
    }

    /// The shell command, if running one is what the tool does.
    pub(super) fn command(&self) -> Option<String> {
        if self.kind == "execute" { self.command.clone() } else { None }
    }

    pub(super) fn edits(&self, options: &Options) -> &[PathBuf] {
        if self.is_edit(options) { &self.paths } else { &[] }
    }

    /// A headless run may call Tommy's tools, and read and edit its workspace.
    pub(super) fn is_granted(&self, spec: &Spec) -> bool {
        let options = &spec.options;
        let is_ours = options.tommy_tools.as_ref().is_some_and(|prefix| self.name.starts_with(prefix));
        let is_read = matches!(&*self.kind, "read" | "search") || options.read_tools.contains(&self.name);
        let stays_inside = || self.paths.iter().all(|path| is_workspace_file(path, &spec.dir));
        match spec.access {
            Access::Everything => true,
            _ if is_ours && self.kind != "execute" => true,
            _ if is_read => stays_inside() && (!self.paths.is_empty() || options.read_tools.contains(&self.name)),
            Access::Workspace => self.is_edit(options) && !self.paths.is_empty() && stays_inside(),
            Access::ReadOnly => false,
        }
    }

    fn is_edit(&self, options: &Options) -> bool {
        matches!(&*self.kind, "edit" | "delete" | "move") || options.edit_tools.contains(&self.name)
    }
}

/// Links are followed, so this one check looks at the disk. `.git` is left out, since a hook there is a command.
fn is_workspace_file(path: &Path, workspace: &Path) -> bool {
    let Some(existing) = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()) else { return false };
    let (Ok(real), Ok(workspace)) = (existing.canonicalize(), workspace.canonicalize()) else { return false };
    let (Ok(inside), Ok(new)) = (real.strip_prefix(workspace), path.strip_prefix(existing)) else { return false };
    inside.components().chain(new.components()).all(|part| match part {
        Component::Normal(name) => !name.eq_ignore_ascii_case(".git") && !name.as_encoded_bytes().starts_with(b"~"),
        _ => false,
    })
}
