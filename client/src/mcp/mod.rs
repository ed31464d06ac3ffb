//! `tommy-mcp`: the MCP server on standard input and output. It keeps no state but the active project.

mod call;
mod progress;
mod schema;
mod server;
mod tool;
pub mod tools;

use std::process::ExitCode;

pub use call::{Confirmation, ToolCall};
use clap::Parser;
pub use tool::{Answer, Group, Tool};

use crate::commands::{Global, report};

/// Tommy's MCP server, on standard input and output.
#[derive(Parser)]
#[command(name = "tommy-mcp", version, after_help = "Example:\n  tommy-mcp --tools core,swarm")]
pub struct Arguments {
    /// The groups of tools to list. Every tool can be called, listed or not
    #[arg(long, value_delimiter = ',', default_value = "core", value_name = "GROUPS")]
    tools: Vec<Group>,
    #[command(flatten)]
    global: Global,
}

pub fn main() -> ExitCode {
    let Arguments { tools, global } = Arguments::parse();
    let served = global.client().and_then(|client| server::serve(client, tools));
    served.map_or_else(|error| report(&error, false), |()| ExitCode::SUCCESS)
}
