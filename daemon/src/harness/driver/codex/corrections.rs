//! Corrects the messages over which Codex's terminal interface, given a server, would not act as it does alone.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::{harness::driver::LenientJson, state::project};

pub(crate) struct Corrections {
    permissions: Permissions,
    /// The id and the folder of each request for the settings that has had no reply yet.
    settings_reads: Vec<(Value, PathBuf)>,
}

/// Where a new thread's permissions should come from.
enum Permissions {
    Settings,
    /// The user has picked this one of their own profiles.
    Profile(String),
    /// The user has picked one of Codex's sandboxes, which replaces any profile.
    Sandbox,
}

impl Corrections {
    pub(crate) fn new(has_sandbox_flag: bool) -> Self {
        let permissions = if has_sandbox_flag { Permissions::Sandbox } else { Permissions::Settings };
        Self { permissions, settings_reads: Vec::new() }
    }

    /// Takes a message from the interface, and gives what the server should get.
    pub(crate) fn correct_request(&mut self, text: &str) -> String {
        let Ok(mut message) = serde_json::from_str::<Value>(text) else { return text.to_owned() };
        let method = message["method"].text().to_owned();
        let id = message["id"].clone();
        let Some(params) = message.get_mut("params").filter(|params| params.is_object()) else {
            return text.to_owned();
        };
        match method.as_str() {
            "thread/start" | "thread/resume" | "thread/fork" => {
                self.keep_profile(params);
                complete_disabled_server(params);
                return message.to_string();
            }
            "thread/settings/update" => self.note_choice(params),
            "config/read" => self.settings_reads.extend(params["cwd"].as_str().map(|folder| (id, folder.into()))),
            _ => {}
        }
        text.to_owned()
    }

    /// Takes a line from the server, and gives what the interface should get.
    pub(crate) fn correct_reply(&mut self, line: &str) -> String {
        if !self.settings_reads.is_empty()
            && let Ok(mut reply) = serde_json::from_str::<Value>(line)
            && reply["method"].is_null()
            && let Some(place) = self.settings_reads.iter().position(|(id, _)| *id == reply["id"])
        {
            let (_, folder) = self.settings_reads.swap_remove(place);
            if let Some(Value::Object(projects)) = reply.pointer_mut("/result/config/projects") {
                inherit_trust(projects, &folder);
                return reply.to_string();
            }
        }
        line.to_owned()
    }

    fn note_choice(&mut self, params: &Value) {
        match params["permissions"].string() {
            Some(name) if !name.starts_with(':') => self.permissions = Permissions::Profile(name),
            None if params["sandboxPolicy"].is_null() => {}
            _ => self.permissions = Permissions::Sandbox,
        }
    }

    /// The interface names the sandbox that is nearest to a profile, and that would let through the files that it denies.
    fn keep_profile(&self, params: &mut Value) {
        let is_confined_aside = params["ephemeral"] == true && params["sandbox"] == "read-only";
        if params["sandbox"].is_null() || is_confined_aside {
            return;
        }
        match &self.permissions {
            Permissions::Settings => {}
            Permissions::Profile(name) => params["permissions"] = name.as_str().into(),
            Permissions::Sandbox => return,
        }
        params["sandbox"] = Value::Null;
    }
}

/// A folder is trusted as its checkout is, and a worktree as its main checkout is. The server knows this, but the
/// interface looks only for the folder itself, and would ask again.
fn inherit_trust(projects: &mut Map<String, Value>, folder: &Path) {
    let Ok(location) = project::locate(folder) else { return };
    let Some(common_dir) = location.common_dir else { return };
    let main_checkout = common_dir.parent().filter(|_| common_dir.ends_with(".git"));
    let mut sources = [Some(folder), Some(location.root.as_path()), main_checkout].into_iter().flatten();
    if let Some(trust) = sources.find_map(|source| projects.get(source.to_str()?).cloned()) {
        projects.insert(folder.display().to_string(), trust);
    }
}

/// To make a title, the interface turns each MCP server off. That replaces Tommy's whole entry, which is given on the
/// command line, and an entry with no command fails the request.
fn complete_disabled_server(params: &mut Value) {
    if let Some(server) = params.pointer_mut("/config/mcp_servers/tommy")
        && server["enabled"] == false
    {
        server["command"] = "tommy-mcp".into();
    }
}
