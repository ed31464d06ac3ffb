//! Which folder a tool call is about. Many hosts start one server in the home folder, for all of their projects.

#![expect(deprecated, reason = "roots are the only way that hosts have to name their project")]

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use rmcp::{
    RoleServer,
    model::{CallToolRequestParams, InputRequest, InputRequiredResult, JsonObject, ListRootsRequest, ListRootsResult},
    service::RequestContext,
};
use serde_json::Value;
use tommy_proto::{Code, Error, Result};
use url::Url;

use crate::connection::Client;

const ROOTS_KEY: &str = "roots";
/// A host that offers roots and never gives them must not hang every call.
const ROOTS_DEADLINE: Duration = Duration::from_secs(5);

/// These let an agent change files, which it must not do all over the home folder.
const STARTS_WORK: [&str; 3] = ["tommy_dispatch", "execute_swarm", "execute_subtask"];
const USES_MEMORY: [&str; 3] = ["tommy_recall", "tommy_remember", "tommy_forget"];
/// What the tools call the argument that names a folder.
const FOLDER_ARGUMENTS: [&str; 4] = ["workspace", "workspace_root", "cwd", "project_id"];

pub(super) enum Folder {
    Known(PathBuf),
    /// The server was started outside any project, and the host names none.
    Unknown,
    /// Since protocol 2026-07-28 a server ends the call with its question, and is called again with the answer.
    AskFirst(Box<InputRequiredResult>),
}

/// The folders that the host last said it has open.
pub(super) type Roots = Mutex<Vec<PathBuf>>;

/// Asks the host on every call, since a host may change its folders without saying so.
pub(super) async fn of_call(
    roots: &Roots,
    client: &Client,
    params: &CallToolRequestParams,
    request: &RequestContext<RoleServer>,
) -> Folder {
    let started_in = client.caller.cwd.as_path();
    // Tommy starts a session's server in the session's own folder.
    if client.caller.session().is_some() {
        return Folder::Known(started_in.to_owned());
    }
    let offers_roots = request.client_capabilities().is_some_and(|offered| offered.roots.is_some());
    let listed = if !offers_roots {
        None
    } else if request.protocol_version().is_none_or(|version| version.has_initialize()) {
        tokio::time::timeout(ROOTS_DEADLINE, request.peer.list_roots()).await.ok().and_then(Result::ok)
    } else if let Some(responses) = &params.input_responses {
        // A call that comes back with the answer to another question keeps the roots of its earlier round.
        responses.get(ROOTS_KEY).and_then(|roots| serde_json::from_value(roots.clone()).ok())
    } else {
        let question = [(ROOTS_KEY.to_owned(), InputRequest::ListRoots(ListRootsRequest::default()))];
        return Folder::AskFirst(Box::new(InputRequiredResult::from_input_requests(question.into())));
    };
    let mut roots = roots.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(listed) = listed {
        *roots = local_folders(&listed);
    }
    choose(started_in, client.paths.user_home(), &roots)
}

fn local_folders(listed: &ListRootsResult) -> Vec<PathBuf> {
    let urls = listed.roots.iter().filter_map(|root| Url::parse(&root.uri).ok()).filter(|url| url.scheme() == "file");
    urls.filter_map(|url| url.to_file_path().ok()?.canonicalize().ok()).filter(|path| path.is_dir()).collect()
}

/// Prefers the folder that the server was started in to a root that holds it, because it is the more exact.
fn choose(started_in: &Path, home: &Path, roots: &[PathBuf]) -> Folder {
    let is_open = roots.is_empty() || roots.iter().any(|root| started_in.starts_with(root));
    if is_open && !is_outside_projects(started_in, home) {
        return Folder::Known(started_in.to_owned());
    }
    roots.first().cloned().map_or(Folder::Unknown, Folder::Known)
}

/// The home folder, or one that holds it, such as `/`.
fn is_outside_projects(folder: &Path, home: &Path) -> bool {
    home.canonicalize().is_ok_and(|home| home.starts_with(folder))
}

/// For a call whose folder is unknown, unless its arguments name a project: refuses to start work, and gives a warning
/// where memories of several projects could be mixed.
pub(super) fn check_without_folder(
    client: &Client,
    tool: &str,
    schema: &JsonObject,
    args: &JsonObject,
) -> Result<Option<String>> {
    let takes = |name: &str| schema.get("properties").is_some_and(|properties| properties.get(name).is_some());
    let given = |name: &str| args.get(name).and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let started_in = client.caller.cwd.as_path();
    let argument = FOLDER_ARGUMENTS.into_iter().find(|name| takes(name));
    let named = argument.and_then(given).map(Path::new);
    let names_folder = named.is_some_and(|path| {
        let is_project = |folder: PathBuf| !is_outside_projects(&folder, client.paths.user_home());
        path.is_absolute() || path.starts_with("~") || started_in.join(path).canonicalize().is_ok_and(is_project)
    });
    if names_folder || client.caller.project.is_some() || (takes("namespace") && given("namespace").is_some()) {
        return Ok(None);
    }
    let problem = format!("no project is open: Tommy's server was started in {}", started_in.display());
    let way = match argument {
        Some(argument) => format!("give a project's folder as `{argument}`"),
        None => "open a project's folder in this host".to_owned(),
    };
    let next = format!("{way}, or choose one of tommy.conf's PROJECTS with tommy_switch_project");
    if STARTS_WORK.contains(&tool) {
        return Err(Error::new(Code::Refused, problem).next(next));
    }
    let is_about_a_project = USES_MEMORY.contains(&tool) || named.is_some();
    Ok(is_about_a_project.then(|| format!("{problem}, so all work shares that folder's memory; {next}")))
}
