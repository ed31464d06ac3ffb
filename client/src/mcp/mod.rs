//! `tommy-mcp`: the MCP server on standard input and output. It keeps no state but the active project.

mod call;
mod folder;
mod lean;
mod progress;
mod prompts;
mod schema;
mod server;
mod tool;
pub mod tools;

use std::process::ExitCode;

pub use call::{Confirmation, ToolCall};
use clap::{
    Parser, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser},
};
pub use tool::{Answer, Group, Tool};

use crate::{global::Global, output};

/// Tommy's MCP server, on standard input and output.
#[derive(Parser)]
#[command(name = "tommy-mcp", version, after_help = "Example:\n  tommy-mcp --tools core,swarm")]
pub struct Arguments {
    /// The groups of tools to list. Every tool can be called, listed or not
    #[arg(long, value_delimiter = ',', default_value = "core", value_name = "GROUPS", value_parser = group_names())]
    tools: Vec<String>,
    #[command(flatten)]
    global: Global,
}

pub fn main() -> ExitCode {
    let Arguments { tools, global } = Arguments::parse();
    let groups = tools.iter().filter_map(|name| Group::from_str(name, false).ok()).collect();
    let lists_lean = tools.iter().any(|name| name == lean::GROUP);
    let served = global.client().and_then(|client| server::serve(client, groups, lists_lean));
    served.map_or_else(|error| output::error(&error, false), |()| ExitCode::SUCCESS)
}

fn group_names() -> PossibleValuesParser {
    let full = Group::value_variants().iter().filter_map(Group::to_possible_value);
    PossibleValuesParser::new(full.chain([PossibleValue::new(lean::GROUP)]))
}
