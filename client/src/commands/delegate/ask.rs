use std::process::ExitCode;

use tommy_proto::{
    Result,
    ops::{delegate::Ask, routing::Tier},
};

use crate::{
    cli::{Cli, text_or_stdin},
    output,
};

/// Answer one question with one routed call that changes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy ask \"how do I undo the last commit but keep its changes?\"")]
pub struct Args {
    /// `-` reads standard input
    #[arg(required = true)]
    question: Vec<String>,
    /// low, medium or high, in place of the router's choice
    #[arg(long)]
    tier: Option<Tier>,
    /// The harness or endpoint to ask
    #[arg(long, visible_alias = "harness", value_name = "NAME")]
    provider: Option<String>,
    /// 120 by default, 600 at most
    #[arg(long, value_name = "SECS")]
    timeout: Option<i64>,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let question = text_or_stdin(args.question.join(" "))?;
    let answered =
        cli.call(&Ask { question, tier: args.tier, provider: args.provider, timeout_seconds: args.timeout })?;
    let code = cli.print(&answered, |answered| answered.result.clone())?;
    if !cli.json {
        let model = answered.model.map(|model| format!(", {model}")).unwrap_or_default();
        output::remark(format!("({}{model}, {} tier)", answered.provider, answered.tier));
    }
    Ok(code)
}
