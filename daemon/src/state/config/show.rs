//! `tommy config show` and `--list-projects`.

use std::collections::BTreeMap;

use tommy_proto::{
    Result,
    ops::config::{Field, ListProjects, ProjectEntry, Show, Shown, Source},
};

use super::{
    Scope,
    conf::{Line, SHOWN_IN_LOWER_CASE},
    resolve::UserFiles,
};
use crate::base::service::Context;

pub(super) async fn handle_show(cx: Context, op: Show) -> Result<Shown> {
    let yaml = op.tommy_yaml.as_ref().map(|path| path.as_path());
    let scope = Scope::with_yaml(&cx, op.root.unwrap_or_default().as_path(), yaml).await?;
    if let Some(error) = scope.config.yaml_error.as_ref().or(scope.config.secrets_error.as_ref()) {
        return Err(error.clone());
    }
    scope.show_warnings(&cx);
    let config = scope.config;
    config.remarks().iter().for_each(|remark| cx.warn(remark));
    if let Some(error) = &config.guard_error {
        cx.warn(format!("{}, so nothing will start", error.message));
    }
    for line in UserFiles::read(&cx.core.paths, &cx.caller)?.conf {
        if let Some(warning) = unused(&line, &config.notes.fields) {
            cx.warn(warning);
        }
    }
    let (mut fields, settings): (BTreeMap<_, _>, _) =
        config.notes.fields.into_iter().partition(|(name, _)| is_resolved(name));
    if cx.caller.ask_permissions {
        fields.insert("skip_permissions".into(), Field { value: false.into(), source: Source::Flag });
    }
    Ok(Shown {
        fields,
        ignored: if config.trusted { Vec::new() } else { config.notes.needs_trust },
        settings,
        tommy_yaml_path: config.yaml_path.map(|path| path.display().to_string()),
        trusted: config.trusted,
    })
}

pub(super) async fn handle_list_projects(cx: Context, _: ListProjects) -> Result<Vec<ProjectEntry>> {
    let (projects, warnings) = UserFiles::read(&cx.core.paths, &cx.caller)?.projects()?;
    warnings.into_iter().for_each(|warning| cx.warn(warning));
    Ok(projects)
}

/// Whether tommy-orchestrator shows this field too. The name of any other is in capitals, or has a dot.
fn is_resolved(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_lowercase() || c == '_')
}

/// Only `config show` mentions such lines: they may be for another release, and must not nag at every launch.
fn unused(line: &Line, fields: &[(String, Field)]) -> Option<String> {
    let key = line.key.as_str();
    let problem = if line.value.is_none() {
        "this line is not KEY=VALUE, and was ignored".to_owned()
    } else if SHOWN_IN_LOWER_CASE.contains(&key) || fields.iter().any(|(name, _)| name == key) {
        return None;
    } else if fields.iter().any(|(name, _)| is_resolved(name) && name.eq_ignore_ascii_case(key)) {
        format!("{key} is not read here; set it in tommy.yaml, or as TOMMY_CFG_{key} in the environment")
    } else {
        format!("{key} is not a setting, and was ignored")
    };
    Some(line.problem(problem).message)
}
