use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::delegate::{DecideWrite, HeldWrites, Write},
    text,
};

use crate::cli::Cli;

/// Show the delegated writes that wait for your approval, or decide one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy inspect writes\n  tommy inspect writes approve 3fa1c2d94b07")]
pub struct Args {
    #[arg(requires = "token")]
    decision: Option<Decision>,
    token: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Decision {
    Approve,
    Reject,
}

pub fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let Some((decision, token)) = args.decision.zip(args.token) else {
        return cli.print(&cli.call(&HeldWrites::default())?, |held| match held.is_empty() {
            true => "No writes are held.".into(),
            false => held.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
        });
    };
    let decided = cli.call(&DecideWrite { token, approve: decision == Decision::Approve, confirmed: false })?;
    cli.print(&decided, |it| format!("{} {}", if it.applied { "Wrote" } else { "Discarded the write to" }, it.path))
}

fn describe(write: &Write) -> String {
    let Write { token, provider, path, .. } = write;
    let age = text::age(write.ts);
    let diff = write.diff.as_deref().unwrap_or_default().trim_end();
    format!(
        "{token}: {provider} wants to write {path} ({age} ago)\n{diff}\nnext: tommy inspect writes approve|reject {token}"
    )
}
