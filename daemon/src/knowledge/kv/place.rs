//! Works out whether a request means the global keys, those of a project, or those of a task.

use std::path::{Component, Path};

use serde_json::Value;
use tommy_proto::{
    Code, Result,
    ops::kv::{KeyValue, Place, check_name, invalid_request},
};

use super::{seconds, value_type};
use crate::{
    base::service::Context,
    state::{
        config::{self, Scope},
        project,
    },
};

pub(super) struct ResolvedPlace {
    pub scope: Scope,
    /// A project's id, or empty for global keys.
    pub owner: String,
    /// Empty unless the scope is a task.
    pub task_id: String,
}

impl ResolvedPlace {
    pub(super) async fn of(cx: &Context, place: &Place) -> Result<Self> {
        let [project_id, task_id] = [&place.project_id, &place.task_id].map(|id| given(id.as_deref()));
        match (checked_scope(&place.scope)?, project_id, task_id) {
            ("global", None, None) | ("project", Some(_), None) | ("task", Some(_), Some(_)) => {}
            ("global", ..) => return Err(invalid_request("global scope takes no project_id or task_id")),
            ("project", ..) => {
                return Err(invalid_request("project scope needs a project_id, such as \".\", and takes no task_id"));
            }
            _ => return Err(invalid_request("task scope needs both a project_id and a task_id")),
        }
        task_id.map_or(Ok(()), |id| check_name("task_id", id))?;
        let scope = project_scope(cx, project_id.unwrap_or_default()).await?;
        let owner = project_id.map(|_| scope.project.id.clone()).unwrap_or_default();
        Ok(Self { scope, owner, task_id: task_id.unwrap_or_default().to_owned() })
    }

    pub(super) fn describe(&self, key: String, value: Value, updated_at: i64) -> KeyValue {
        KeyValue {
            key,
            scope: scope_name(&self.owner, &self.task_id).into(),
            project_id: shown_project(&self.scope, &self.owner),
            task_id: given(Some(&self.task_id)).map(Into::into),
            value_type: value_type(&value).into(),
            value,
            updated_at: seconds(updated_at),
        }
    }
}

pub(super) fn given(id: Option<&str>) -> Option<&str> {
    id.filter(|id| !id.trim().is_empty())
}

pub(super) fn checked_scope(name: &str) -> Result<&'static str> {
    let known = ["global", "project", "task"].into_iter().find(|known| known.eq_ignore_ascii_case(name.trim()));
    known.ok_or_else(|| invalid_request("scope must be global, project or task"))
}

pub(super) fn scope_name(owner: &str, task_id: &str) -> &'static str {
    match (owner, task_id) {
        ("", _) => "global",
        (_, "") => "project",
        _ => "task",
    }
}

pub(super) fn shown_project(scope: &Scope, owner: &str) -> Option<String> {
    (!owner.is_empty()).then(|| scope.project.root.to_string_lossy().into_owned())
}

/// Models often give a project's name and not its path, so a relative path that does not exist means this project.
pub(super) async fn project_scope(cx: &Context, project_id: &str) -> Result<Scope> {
    let path = config::expand_home(project_id, cx.core.paths.user_home());
    let is_name = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let scope = match Scope::at(cx, project_id).await {
        Err(error) if error.code == Code::NotFound && is_name => Scope::of(cx).await?,
        Err(error) if matches!(error.code, Code::NotFound | Code::Refused) => {
            return Err(error.detail("error", "invalid_request"));
        }
        scope => scope?,
    };
    adopt_imported(&scope).await?;
    Ok(scope)
}

/// Keys that were imported for a folder that did not exist then become the project's that is there now.
async fn adopt_imported(scope: &Scope) -> Result<()> {
    let store = &scope.core.store;
    let root = &scope.project.root;
    let query = sqlx::query_scalar("SELECT DISTINCT owner FROM key_values WHERE owner >= ?1 AND owner < ?1 || '0'");
    let paths: Vec<String> = query.bind(root.to_string_lossy()).fetch_all(store.reader()).await?;
    let is_ours = |path: &Path| {
        let nearest = path.ancestors().find_map(|folder| project::locate(folder).ok());
        // A folder outside git, such as a home folder, adopts only its own keys and not those of the folders below it.
        nearest.is_some_and(|place| place.root == *root && (place.common_dir.is_some() || path == root))
    };
    for path in paths.iter().filter(|path| is_ours(path.as_ref())) {
        let update = sqlx::query("UPDATE OR IGNORE key_values SET owner = ? WHERE owner = ?");
        update.bind(&scope.project.id).bind(path).execute(store.writer()).await?;
    }
    Ok(())
}
