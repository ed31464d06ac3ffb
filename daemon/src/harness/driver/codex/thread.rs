//! The settings that a Codex thread opens with. They follow the user's own, and fill in only what those leave open.

use serde_json::{Map, Value, json};

use super::Spec;
use crate::harness::driver::{Extras, LenientJson};

const SANDBOX: &str = "sandbox_mode";
const PERMISSIONS: &str = "default_permissions";
const WRITABLE_ROOTS: &str = "sandbox_workspace_write.writable_roots";
/// The permission profile that Tommy derives from the user's. It exists only in this thread.
const DERIVED: &str = "tommy";
/// Codex refuses a cycle of profiles, but only after they have been read here.
const LONGEST_CHAIN: usize = 32;

pub(super) struct Opening {
    pub method: &'static str,
    pub params: Value,
    /// The user's model, if it takes the place of the one that Tommy chose.
    pub own_model: Option<String>,
    pub has_hooks_off: bool,
}

/// `read` is Codex's reply to `config/read`.
pub(super) fn opening(spec: &Spec, extras: &Extras, read: &Value) -> Opening {
    let mut settings = Settings { extras, read, overrides: Map::new() };
    settings.add_profile("", &extras.profile);
    let own_model = settings.own_model();
    let model = own_model.clone().or(spec.model.clone());
    let has_hooks_off = settings.get("features.hooks") == false;
    let approval = if spec.read_only { json!("never") } else { settings.get("approval_policy").clone() };
    if spec.read_only {
        settings.make_read_only();
    } else {
        settings.choose_sandbox();
    }
    // What is set is always stated, since a resumed thread would otherwise keep what it had.
    let mut params = json!({ "model": model, "approvalPolicy": approval, "config": settings.overrides });
    let Some(thread) = &spec.resume else {
        // Given a `cwd`, Codex would save the folder as trusted. Without one it uses its own, which is the same.
        return Opening { method: "thread/start", params, own_model, has_hooks_off };
    };
    params["threadId"] = thread.as_str().into();
    params["excludeTurns"] = true.into();
    params["cwd"] = spec.dir.to_string_lossy().into();
    Opening { method: "thread/resume", params, own_model, has_hooks_off }
}

/// Where a setting comes from. A later one wins.
#[derive(PartialEq, PartialOrd)]
enum Origin {
    Unset,
    User,
    Profile,
    Project,
    CommandLine,
}

struct Settings<'a> {
    extras: &'a Extras,
    read: &'a Value,
    /// By dotted key, as for `-c`.
    overrides: Map<String, Value>,
}

impl Settings<'_> {
    fn get(&self, key: &str) -> &Value {
        self.overrides.get(key).unwrap_or_else(|| key.split('.').fold(&self.read["config"], |table, key| &table[key]))
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.overrides.insert(key.to_owned(), value.into());
    }

    fn origin(&self, key: &str) -> Origin {
        match self.read["origins"][key]["name"]["type"].text() {
            "sessionFlags" => Origin::CommandLine,
            "project" => Origin::Project,
            _ if self.overrides.contains_key(key) => Origin::Profile,
            _ if self.get(key).is_null() => Origin::Unset,
            _ => Origin::User,
        }
    }

    /// Sets one key at a time, because a whole table would displace what the command line sets in it, such as Tommy's server.
    fn add_profile(&mut self, prefix: &str, table: &Map<String, Value>) {
        for (name, value) in table {
            let key = format!("{prefix}{name}");
            match value.as_object() {
                Some(inner) if key != "approval_policy" && inner.keys().all(|name| !name.contains('.')) => {
                    self.add_profile(&format!("{key}."), inner);
                }
                _ if self.origin(&key) < Origin::Profile => self.set(&key, value.clone()),
                _ => {}
            }
        }
    }

    fn own_model(&self) -> Option<String> {
        let is_for_this_run = matches!(self.origin("model"), Origin::Profile | Origin::CommandLine);
        // The built-in tiers name OpenAI's models, which another provider is not likely to have.
        let has_other_provider = !matches!(self.get("model_provider").text(), "" | "openai");
        if is_for_this_run || self.extras.model_is_guess || (self.extras.model_is_built_in && has_other_provider) {
            self.get("model").string()
        } else {
            None
        }
    }

    /// A sandbox mode and a permission profile exclude each other, so only the one that wins is stated.
    fn choose_sandbox(&mut self) {
        let added: Vec<_> = self.extras.added_dirs.iter().map(|dir| dir.to_string_lossy().into_owned()).collect();
        let has_profile = self.origin(PERMISSIONS) >= self.origin(SANDBOX);
        match self.get(PERMISSIONS).string() {
            Some(name) if has_profile => {
                self.overrides.remove(SANDBOX);
                if added.is_empty() || name == ":danger-full-access" {
                    self.set(PERMISSIONS, name);
                } else {
                    let roots: Value = added.into_iter().map(|dir| (dir, true)).collect();
                    self.use_derived(json!({ "extends": name, "workspace_roots": roots }));
                }
            }
            _ => {
                self.overrides.remove(PERMISSIONS);
                self.set(SANDBOX, self.get(SANDBOX).string().unwrap_or_else(|| "workspace-write".to_owned()));
                if !added.is_empty() {
                    let mut roots = self.get(WRITABLE_ROOTS).items().to_vec();
                    roots.extend(added.into_iter().map(Value::from));
                    self.set(WRITABLE_ROOTS, roots);
                }
            }
        }
    }

    /// The run may read what the user's profile lets it read, and write nothing.
    fn make_read_only(&mut self) {
        let mut name = self.get(PERMISSIONS).string().unwrap_or_else(|| ":read-only".to_owned());
        let mut derived = json!({ "filesystem": {}, "workspace_roots": {} });
        for _ in 0..LONGEST_CHAIN {
            if name.starts_with(':') {
                derived["extends"] = ":read-only".into();
                break;
            }
            let in_profile = self.extras.profile.get("permissions").map_or(&Value::Null, |all| &all[&name]);
            let layers = [in_profile, &self.read["config"]["permissions"][&name]];
            for layer in layers {
                inherit_reads(&mut derived["filesystem"], &layer["filesystem"]);
                inherit_reads(&mut derived["workspace_roots"], &layer["workspace_roots"]);
            }
            let Some(parent) = layers.iter().find_map(|layer| layer["extends"].string()) else { break };
            name = parent;
        }
        // Codex runs a command that the user's rules allow outside the sandbox, unless that would lift a denial.
        if let Some(file) = &self.extras.denied_file {
            derived["filesystem"][&*file.to_string_lossy()] = "deny".into();
        }
        self.overrides.remove(SANDBOX);
        self.use_derived(derived);

        // MCP servers run outside the sandbox too.
        let tables = [self.extras.profile.get("mcp_servers"), self.read["config"].get("mcp_servers")];
        for server in tables.into_iter().flatten().filter_map(Value::as_object).flat_map(Map::keys) {
            if server != "tommy" {
                self.set(&format!("mcp_servers.{server}.enabled"), false);
            }
        }
        self.set("features.plugins", false);
    }

    fn use_derived(&mut self, profile: Value) {
        self.set(PERMISSIONS, DERIVED);
        self.set(&format!("permissions.{DERIVED}"), profile);
    }
}

/// Adds the parent's entries that the child lacks, with write access turned into read access.
fn inherit_reads(child: &mut Value, parent: &Value) {
    match parent {
        Value::Object(entries) if child.is_null() || child.is_object() => {
            for (path, access) in entries.iter().filter(|(_, access)| !access.is_null()) {
                inherit_reads(&mut child[path], access);
            }
        }
        _ if !child.is_null() => {}
        _ if parent == "write" => *child = "read".into(),
        _ => *child = parent.clone(),
    }
}
