//! A project's own settings, which `tommy tune` changes.

use serde_json::{Map, Value};
use tommy_proto::{
    Code, Error, Result,
    ops::routing::{Tune, TuneShow, Tuned, Tuning},
    text::one_line,
};

use super::lessons;
use crate::{
    base::service::{Context, Core},
    state::{
        config::{ConfValue, Scope},
        session,
    },
};

pub async fn tuning(core: &Core, project_id: &str) -> Result<Tuning> {
    Ok(lessons::of(core, project_id).await?.tuning.clone())
}

pub(super) async fn handle_show(cx: Context, op: TuneShow) -> Result<Tuned> {
    let mut tuned = show(&Scope::at(&cx, &op.project_id).await?).await?;
    if let Some(key) = op.key.filter(|key| !key.is_empty()) {
        default_of(&key)?;
        tuned.settings.retain(|name, _| *name == key);
        tuned.learned.clear();
    }
    Ok(tuned)
}

pub(super) async fn handle_tune(cx: Context, op: Tune) -> Result<Tuned> {
    session::refuse_inside_session(&cx, "tune a project").await?;
    let scope = Scope::of(&cx).await?;
    let project_id = &scope.project.id;
    let query = match op {
        Tune::Set { key, value, force } => {
            let value = parse(&key, &value)?;
            if key == "allow_out_of_workspace_writes" && value == true && !force {
                return Err(Error::new(Code::Refused, "this lets delegated work write anywhere, without asking you")
                    .next("add --force, or list single folders under write_safety.extra_paths in config.yaml"));
            }
            let query = sqlx::query("INSERT OR REPLACE INTO project_tuning (project_id, key, value) VALUES (?, ?, ?)");
            query.bind(project_id).bind(key).bind(value.to_string())
        }
        Tune::Reset { key } => {
            key.as_deref().map(default_of).transpose()?;
            let query = sqlx::query("DELETE FROM project_tuning WHERE project_id = ? AND key = ifnull(?, key)");
            query.bind(project_id).bind(key)
        }
        Tune::Forget => sqlx::query(
            "UPDATE routed_attempts SET lesson = NULL WHERE task_id IN (SELECT id FROM routed_tasks WHERE project_id = ?)",
        )
        .bind(project_id),
    };
    query.execute(cx.core.store.writer()).await?;
    lessons::expire(&cx.core, project_id).await;
    show(&scope).await
}

pub(super) async fn show(scope: &Scope) -> Result<Tuned> {
    let lessons = lessons::of(&scope.core, &scope.project.id).await?;
    Ok(Tuned { project_id: scope.project.root.clone(), settings: fields(&lessons.tuning)?, learned: lessons.learned() })
}

fn fields(tuning: &Tuning) -> Result<Map<String, Value>> {
    Ok(serde_json::from_value(serde_json::to_value(tuning)?)?)
}

fn default_of(key: &str) -> Result<Value> {
    let defaults = fields(&Tuning::default())?;
    defaults.get(key).cloned().ok_or_else(|| {
        let keys: Vec<&str> = defaults.keys().map(String::as_str).collect();
        Error::new(Code::Usage, format!("there is no setting {:?}", one_line(key, 60)))
            .next(format!("use one of {}", keys.join(", ")))
    })
}

fn parse(key: &str, text: &str) -> Result<Value> {
    let number = text.trim().parse::<i32>().ok();
    let (value, expected) = if default_of(key)?.is_boolean() {
        (<bool as ConfValue>::parse(text.trim()).map(Value::from), "true or false")
    } else if key == "pending_approval_limit" {
        (number.filter(|&number| number >= 0).map(Value::from), "a whole number, 0 or more")
    } else {
        (number.filter(|&number| number > 0 || number == -1).map(Value::from), "1 or more, or -1 for no limit")
    };
    value.ok_or_else(|| Error::new(Code::Usage, format!("{key} must be {expected}, not {:?}", one_line(text, 40))))
}
