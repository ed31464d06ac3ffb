//! `tommy memory`: what the project believes, for its owner to read and change.

mod browser;
mod describe;
mod editor;

use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::curate::{ConfirmMemory, EditMemory, ListMemories, Memory, PinMemory, ShowMemory},
};

use crate::{
    attach::terminal,
    cli::{Cli, text_or_stdin},
    output,
};

/// List what this project believes. In a terminal, browse, search, edit, pin and forget it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy memory\n  tommy memory show 01JFXW3Q8N")]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args, Clone, Copy)]
struct Listing {
    /// Turns and commits too
    #[arg(long)]
    all: bool,
    /// The most to list
    #[arg(long, default_value_t = 500, value_name = "N")]
    limit: usize,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print the list, even in a terminal
    #[command(after_help = "Example:\n  tommy memory list --all --limit 20")]
    List(Listing),
    /// Show a memory, and the turns around it
    #[command(after_help = "Example:\n  tommy memory show 01JFXW3Q8N")]
    Show(Id),
    /// Change a memory's text
    #[command(after_help = "Example:\n  tommy memory edit 01JFXW3Q8N \"Builds use Node 24\"")]
    Edit {
        #[command(flatten)]
        memory: Id,
        /// The new text, or - to read it from standard input. Without it, $VISUAL or $EDITOR opens
        #[arg(value_name = "TEXT")]
        words: Vec<String>,
    },
    /// Put a memory in every briefing
    #[command(after_help = "Example:\n  tommy memory pin 01JFXW3Q8N")]
    Pin(Id),
    /// Take the pin off a memory
    #[command(after_help = "Example:\n  tommy memory unpin 01JFXW3Q8N")]
    Unpin(Id),
    /// Confirm a decision that Tommy inferred. `tommy forget` drops it
    #[command(after_help = "Example:\n  tommy memory confirm 01JFXW3Q8N")]
    Confirm(Id),
}

#[derive(clap::Args)]
struct Id {
    /// The memory's id, or enough of its start to be unique
    id: String,
}

pub(crate) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let changed = |verb: &str, memory: Memory| cli.print(&[memory], |[memory]| format!("{verb} {}", memory.id));
    match args.verb {
        None if !cli.json && terminal::is_present() => browser::run(cli, args.listing).map(|()| ExitCode::SUCCESS),
        None => list(cli, args.listing),
        Some(Verb::List(listing)) => list(cli, listing),
        Some(Verb::Show(Id { id })) => cli.print(&cli.call(&ShowMemory { id })?, |shown| describe::in_full(shown)),
        Some(Verb::Pin(Id { id })) => changed("Pinned", cli.call(&PinMemory { id, pinned: true })?),
        Some(Verb::Unpin(Id { id })) => changed("Unpinned", cli.call(&PinMemory { id, pinned: false })?),
        Some(Verb::Confirm(Id { id })) => changed("Confirmed", cli.call(&ConfirmMemory { id })?),
        Some(Verb::Edit { memory: Id { id }, words }) if words.is_empty() => {
            let (memory, is_changed) = editor::edit(cli, id)?;
            changed(if is_changed { "Edited" } else { "No change to" }, memory)
        }
        Some(Verb::Edit { memory: Id { id }, words }) => {
            changed("Edited", cli.call(&EditMemory { id, text: text_or_stdin(words.join(" "))? })?)
        }
    }
}

fn list(cli: &Cli, Listing { all, limit }: Listing) -> Result<ExitCode> {
    let list = cli.call(&ListMemories { all, search: None, limit })?;
    let code = cli.print(&list.memories, |memories| describe::table(memories))?;
    if list.has_more {
        output::remark("Older ones are left out. `--limit` lists more, and `tommy recall` searches them all.");
    }
    Ok(code)
}
