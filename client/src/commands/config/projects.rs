use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::config::{ListProjects, ProjectEntry},
};

use crate::{
    cli::{Cli, table},
    output,
};

pub fn list_projects(cli: &Cli) -> Result<ExitCode> {
    let projects = cli.call(&ListProjects {})?;
    if projects.is_empty() {
        output::remark(format!(
            "No projects. Add PROJECTS=key:Name:JIRA:path to {}.",
            cli.client.paths.conf().display()
        ));
    }
    cli.print(&projects, |projects| table(projects.iter().map(row)))
}

fn row(entry: &ProjectEntry) -> [String; 5] {
    let note = if entry.path.is_dir() { "" } else { "(missing)" };
    [
        entry.key.clone(),
        entry.name.clone(),
        format!("JIRA={}", entry.jira),
        entry.path.display().to_string(),
        note.into(),
    ]
}
