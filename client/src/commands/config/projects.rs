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
        let conf = cli.client.paths.conf();
        output::remark(format!("No projects. Add PROJECTS=key:Name:JIRA:path to {}.", conf.display()));
    }
    cli.print(&projects, |projects| table(projects.iter().map(row)))
}

fn row(ProjectEntry { key, name, jira, path, .. }: &ProjectEntry) -> [String; 5] {
    let note = if path.is_dir() { "" } else { "(missing)" };
    [key.clone(), name.clone(), format!("JIRA={jira}"), path.display().to_string(), note.into()]
}
