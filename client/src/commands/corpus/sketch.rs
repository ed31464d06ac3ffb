use std::process::ExitCode;

use tommy_proto::{Result, ops::corpus::Sketch};

use super::Namespace;
use crate::{
    cli::{Cli, text_or_stdin},
    output,
};

/// Store a Mermaid sequence diagram as rules
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy sketch checkout docs/checkout.mmd")]
pub struct Args {
    /// The flow's name. Reusing one replaces its rules
    #[arg(required_unless_present = "flow_name")]
    flow: Option<String>,
    /// A diagram or a Markdown page that holds one; - reads standard input
    file: Option<String>,
    /// The same as FLOW
    #[arg(long, conflicts_with = "flow", value_name = "FLOW")]
    flow_name: Option<String>,
    /// The same as FILE
    #[arg(long, conflicts_with = "file", value_name = "FILE")]
    mermaid_file: Option<String>,
    /// The diagram itself
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    mermaid_text: Option<String>,
    /// The project's folder, if it is not the current one
    #[arg(long, value_name = "PATH")]
    workspace: Option<String>,
    #[command(flatten)]
    namespace: Namespace,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let file = args.file.or(args.mermaid_file).unwrap_or_default();
    let text = match args.mermaid_text {
        None if file == "-" => file.clone(),
        given => given.unwrap_or_default(),
    };
    // A relative path is looked for in the current folder first, and then by the daemon in the workspace.
    let here = std::path::absolute(&file).ok().filter(|path| path.exists()).map(|path| path.display().to_string());
    let sketched = cli.call(&Sketch {
        flow_name: args.flow.or(args.flow_name).unwrap_or_default(),
        mermaid_text: text_or_stdin(text)?,
        mermaid_file: here.unwrap_or(if file == "-" { String::new() } else { file }),
        namespace: args.namespace.namespace,
        workspace: args.workspace.unwrap_or_default(),
    });
    let warnings = match &sketched {
        Ok(sketched) => sketched.warnings.clone(),
        Err(error) => error
            .details
            .as_ref()
            .and_then(|all| serde_json::from_value(all.get("warnings")?.clone()).ok())
            .unwrap_or_default(),
    };
    warnings.iter().for_each(|warning| output::remark(format!("warning: {warning}")));
    cli.print(&sketched?, |sketched| sketched.cfc_text.clone())
}
