//! One tool call, pieced together from an agent's updates, and whether it needs a person's permission.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::spec::{Access, Options, Spec};
use crate::harness::driver::{LenientJson, tool_target};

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
    pub(super) fn update(&mut self, update: &Value, spec: &Spec) {
        if self.name.is_empty() {
            self.name = update.pointer(&spec.options.tool_name).and_then(LenientJson::string).unwrap_or_default();
        }
        if let Some(kind) = update["kind"].string().filter(|kind| kind != "other") {
            self.kind = kind;
        }
        self.title = update["title"].string().unwrap_or(std::mem::take(&mut self.title));
        let input = &update["rawInput"];
        if input.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.target = tool_target(input);
            self.command = input["command"].string();
        }
        let listed = update["locations"].items().iter().chain(update["content"].items()).map(|place| &place["path"]);
        let named = ["path", "file_path", "filePath", "filepath", "fileName"].map(|key| &input[key]);
        for path in listed.chain(named).filter_map(LenientJson::string).map(|path| spec.dir.join(path)) {
            if !self.paths.contains(&path) {
                self.paths.push(path);
            }
        }
    }

    /// The agent's name for the tool, or the tool's kind if the name is a whole phrase.
    pub(super) fn label(&self) -> &str {
        if !self.name.is_empty() && !self.name.contains(' ') {
            &self.name
        } else if !self.kind.is_empty() {
            &self.kind
        } else {
            "tool"
        }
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
