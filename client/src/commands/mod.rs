//! The command line. Each folder holds one area's commands, a file for each verb.

mod args;
pub mod config;
pub mod corpus;
mod daemon;
pub mod delegate;
mod help;
mod land;
mod list_harnesses;
pub mod memory;
pub mod plan;
pub mod routing;
pub mod session;
pub mod setup;
pub mod spend;
pub mod swarm;
pub mod team;
mod tour;
mod unknown_command;
pub mod watch;
mod workspace;

use std::{ffi::OsString, os::unix::process::CommandExt, process::ExitCode};

use clap::{ArgAction, CommandFactory, FromArgMatches, error::ErrorKind};
use tommy_proto::{IoContext, RELEASE, Result, sibling_binary, text};

pub use crate::global::Global;
use crate::{cli::Cli, output};

/// Runs a coding agent with the project's memory, and records what it learns.
///
/// `tommy claude` is Claude Code with that memory, and so for each harness: all that follows its name is its own.
/// Plain `tommy` launches your harness as a coordinator of other agents, and passes on arguments that it does not know.
#[derive(clap::Parser)]
#[command(
    name = "tommy",
    override_usage = "tommy [OPTIONS] <HARNESS> [ARGS]...\n       tommy [OPTIONS] [HARNESS ARGS]...\n       \
                      tommy [OPTIONS] <COMMAND>",
    disable_help_flag = true,
    after_help = "Examples:\n  tommy claude --continue\n  tommy\n  tommy --ticket APP-142 --about \"flaky login test\"\n  \
                  tommy run \"fix the typo in README.md\""
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    launch: session::launch::Args,
    /// Write tommy.conf, the prompts and the slash commands, keeping any that exist
    #[arg(long)]
    install: bool,
    /// With --install, overwrite them
    #[arg(long)]
    force: bool,
    /// List the entries of PROJECTS
    #[arg(long)]
    list_projects: bool,
    /// List the harnesses, and which are installed
    #[arg(long)]
    list_harnesses: bool,
    /// With --list-harnesses, ask each for its models
    #[arg(long)]
    models: bool,
    /// Upgrade Tommy in the way that it was installed, and restart the daemon
    #[arg(long)]
    upgrade: bool,
    /// Serve MCP on standard input and output, as tommy-mcp does
    #[arg(long)]
    mcp: bool,
    /// With --mcp, the groups of tools to list
    #[arg(long, value_name = "GROUPS")]
    tools: Option<String>,
    #[command(flatten)]
    global: Global,
    /// Print one JSON document
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Print the version
    #[arg(short = 'V', long)]
    version: bool,
    /// Print help
    #[arg(short, long, global = true, action = ArgAction::Help, help_heading = "Global options")]
    help: Option<bool>,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Session(session::Command),
    Send(session::send::Args),
    #[command(flatten)]
    Memory(memory::Command),
    #[command(flatten)]
    Team(team::Command),
    #[command(flatten)]
    Corpus(corpus::Command),
    #[command(flatten)]
    Routing(routing::Command),
    #[command(flatten)]
    Gain(spend::Command),
    #[command(flatten)]
    Delegate(delegate::Command),
    #[command(flatten)]
    Plan(plan::Command),
    #[command(flatten)]
    Swarm(swarm::Command),
    #[command(flatten)]
    Watch(watch::Command),
    #[command(flatten)]
    Config(config::Verb),
    #[command(flatten)]
    Setup(setup::Command),
    Spend(spend::usage::Args),
    Eval(routing::eval::Args),
    Uninstall(setup::uninstall::Args),
    Diff(workspace::diff::Args),
    Undo(workspace::undo::Args),
    Clean(workspace::clean::Args),
    Land(land::Args),
    Daemon(daemon::Args),
    Tour(tour::Args),
    #[command(name = "memory")]
    MemoryBrowser(memory::curate::Args),
}

/// The whole command line, for help, completions and the manual.
pub fn definition() -> clap::Command {
    Arguments::command()
}

pub(crate) fn run(args: Vec<OsString>) -> ExitCode {
    // A hook runs at every step of an agent, and has no need of the parser.
    if let [command, event, settings @ ..] = &args[..]
        && command == "hook"
        && event == "StatusLine"
    {
        return session::status_line::run(settings);
    }
    if let [command, event] = &args[..]
        && command == "hook"
        && let Some(event) = event.to_str().filter(|event| !event.starts_with('-'))
    {
        return session::hook::run(event);
    }
    let has_json = |args: &[OsString]| args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json");
    // Freeing it would take a tenth of a quick command's time.
    let definition = Box::leak(Box::new(definition()));
    match args::split(definition, &args, session::drop_in::is_harness) {
        Ok(split) => {
            let wants_json = has_json(&split.own);
            dispatch(definition, split).unwrap_or_else(|error| output::error(&error, wants_json))
        }
        Err(error) => output::error(&error, has_json(&args)),
    }
}

fn dispatch(definition: &mut clap::Command, split: args::Split) -> Result<ExitCode> {
    let words = [OsString::from("tommy")].into_iter().chain(split.own.clone());
    let matches = match definition.try_get_matches_from_mut(words) {
        Ok(matches) => matches,
        // A command would be first, so this is Tommy's own help that is asked for.
        Err(error) if error.kind() == ErrorKind::DisplayHelp && split.own[0].to_string_lossy().starts_with('-') => {
            return output::data(&help::overview(&self::definition())).map(|()| ExitCode::SUCCESS);
        }
        Err(error) => return Ok(explain_usage(&error, &split.own)),
    };
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let cli = &Cli { client: arguments.global.client()?, json: arguments.json };
    if arguments.version {
        return cli.print(&serde_json::json!({ "version": RELEASE }), |_| format!("tommy, version {RELEASE}"));
    }
    match arguments.command {
        Some(Command::Session(command)) => session::run(cli, command),
        Some(Command::Send(args)) => session::send::run(cli, args),
        Some(Command::Memory(command)) => memory::run(cli, command),
        Some(Command::Team(command)) => team::run(cli, command),
        Some(Command::Corpus(command)) => corpus::run(cli, command),
        Some(Command::Routing(command)) => routing::run(cli, command),
        Some(Command::Gain(command)) => spend::run(cli, command),
        Some(Command::Spend(args)) => spend::usage::run(cli, args),
        Some(Command::Delegate(command)) => delegate::run(cli, command),
        Some(Command::Plan(command)) => plan::run(cli, command),
        Some(Command::Swarm(command)) => swarm::run(cli, command),
        Some(Command::Watch(command)) => watch::run(cli, command),
        Some(Command::Config(command)) => config::run_verb(cli, command),
        Some(Command::Setup(command)) => setup::run(cli, command),
        Some(Command::Eval(args)) => routing::eval::run(cli, args),
        Some(Command::Uninstall(args)) => setup::uninstall::run(cli, args),
        Some(Command::Diff(args)) => workspace::diff::run(cli, args),
        Some(Command::Undo(args)) => workspace::undo::run(cli, args),
        Some(Command::Clean(args)) => workspace::clean::run(cli, args),
        Some(Command::Land(args)) => land::run(cli, args),
        Some(Command::Daemon(args)) => daemon::run(cli, args),
        Some(Command::Tour(args)) => tour::run(cli, args),
        Some(Command::MemoryBrowser(args)) => memory::curate::run(cli, args),
        None if arguments.upgrade => setup::upgrade(cli),
        None if arguments.mcp => serve_mcp(split.own),
        None if arguments.install => config::install(cli, arguments.force),
        None if arguments.list_projects => config::list_projects(cli),
        None if arguments.list_harnesses => list_harnesses::run(cli, arguments.models),
        None => match split.harness {
            Some(harness) => session::drop_in::run(cli, arguments.launch, harness, split.forwarded),
            None => session::launch::run(cli, arguments.launch, split.forwarded),
        },
    }
}

/// Prints help, or a usage error. That quotes the wrong argument, which may be a pasted task with escape codes in it.
fn explain_usage(error: &clap::Error, args: &[OsString]) -> ExitCode {
    if error.use_stderr() && args.iter().any(|arg| arg.to_string_lossy().contains(text::is_terminal_control)) {
        output::prompt(&error.to_string());
    } else {
        let _ = error.print();
    }
    ExitCode::from(error.exit_code() as u8)
}

/// Becomes `tommy-mcp`, which keeps the MCP libraries out of this binary and its start-up time.
fn serve_mcp(own: Vec<OsString>) -> Result<ExitCode> {
    let program = sibling_binary("tommy-mcp")?;
    let args = own.into_iter().filter(|arg| arg != "--mcp" && arg != "--json");
    Err(std::process::Command::new(&program).args(args).exec()).doing("run", &program)
}
