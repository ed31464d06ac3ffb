use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{
        curate::{ExplainBriefing, Reason},
        memory::Brief,
    },
};

use crate::{
    cli::{Cli, text_or_stdin},
    output,
};

/// Show what a launch in this project would be told from memory
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy briefing\n  tommy briefing --why \"fix the flaky login test\"")]
pub struct Args {
    /// The launch's task, or - to read it from standard input
    task: Option<String>,
    /// Say under each memory why it is there
    #[arg(long)]
    why: bool,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let brief = Brief { task: args.task.map(text_or_stdin).transpose()? };
    if args.why {
        let reply = cli.call(&ExplainBriefing { brief })?;
        remark_if_empty(cli, &reply.briefing);
        return cli.print(&reply, |reply| with_reasons(&reply.briefing, &reply.added.reasons));
    }
    let reply = cli.call(&brief)?;
    remark_if_empty(cli, &reply.briefing);
    cli.print(&reply, |reply| reply.briefing.clone())
}

fn remark_if_empty(cli: &Cli, briefing: &str) {
    if briefing.is_empty() && !cli.json {
        output::remark("This project has nothing to tell a launch yet.");
    }
}

/// Each memory starts one line, and the reasons come in the same order.
fn with_reasons(briefing: &str, reasons: &[Reason]) -> String {
    let mut reasons = reasons.iter();
    let mut lines = Vec::new();
    for line in briefing.lines() {
        lines.push(line.to_owned());
        if line.starts_with("- [") {
            lines.extend(reasons.next().map(|reason| format!("  why: {}", reason.why)));
        }
    }
    lines.join("\n")
}
