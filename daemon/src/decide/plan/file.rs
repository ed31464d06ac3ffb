//! Reads a plan file.

use serde_json::Value;
use tommy_proto::{
    Result,
    ops::plan::{Plan, Subtask},
};

use super::validate::invalid;
use crate::state::config;

/// `text` is JSON or YAML.
pub(super) fn parse(name: &str, text: &str) -> Result<Plan> {
    let problem = |cause: &dyn std::fmt::Display| invalid(&format!("{name}: {cause}"));
    let document = match serde_json::from_str::<Value>(text) {
        Ok(document) => document,
        Err(error) if name.ends_with(".json") => return Err(problem(&error)),
        Err(_) => config::yaml_value(text).map_err(|(_, cause)| problem(&cause))?,
    };
    let Value::Object(mut fields) = document else { return Err(problem(&"it must have a goal and subtasks")) };
    let Some(Value::Array(subtasks)) = fields.remove("subtasks") else {
        return Err(problem(&"it must have a list named subtasks"));
    };
    let subtask = |(at, fields): (usize, Value)| {
        serde_json::from_value::<Subtask>(fields).map_err(|error| problem(&format!("subtask {}: {error}", at + 1)))
    };
    let subtasks = subtasks.into_iter().enumerate().map(subtask).collect::<Result<_>>()?;
    Ok(Plan { subtasks, ..serde_json::from_value(fields.into()).map_err(|error| problem(&error))? })
}
