use std::process::ExitCode;

use tommy_proto::{
    Code, Error, Result,
    ops::{
        message::{AnswerQuestion, Arrival, Receipt},
        session::{Delivery, Steer, Steering},
    },
};

use crate::cli::{self, Cli, success_if};

/// Tell a running session to wrap up or change course, or answer what it asks
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy steer 3fa1c2d9 pivot \"leave the cache; fix the timeout\"\n  \
                        tommy steer 3fa1c2d9 answer yes\n  tommy steer 3fa1c2d9 wrap-up --budget 120")]
pub struct Args {
    /// The session's id, or the start of its id or title
    id: String,
    action: Action,
    /// The message, or - to read it from standard input
    #[arg(required_if_eq_any = [("action", "pivot"), ("action", "answer")])]
    text: Option<String>,
    /// How long a wrap-up may take before the session is stopped
    #[arg(long, alias = "budget-seconds", value_name = "SECS", default_value_t = 60)]
    budget: u64,
    /// Answer only if the open question still has this id, which `tommy ps --json` gives
    #[arg(long, value_name = "ID")]
    question: Option<String>,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    /// Finish within the budget
    #[value(alias = "wrap_up")]
    WrapUp,
    /// Do this instead
    Pivot,
    /// Answer the oldest question, with any text or an option's number. For a permission request, `yes` allows and anything else denies
    Answer,
    /// Stop now
    Abort,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let message = args.text.map(cli::text_or_stdin).transpose()?;
    if let Some(question) = args.question {
        if !matches!(args.action, Action::Answer) {
            return Err(Error::new(Code::Usage, "--question goes only with `answer`").next("leave it out"));
        }
        let receipt = cli.call(&AnswerQuestion { id: args.id, question, answer: message.unwrap_or_default() })?;
        cli.print(&receipt, Receipt::to_string)?;
        return Ok(success_if(receipt.delivery != Arrival::NotDelivered));
    }
    let steering = match args.action {
        Action::WrapUp => Steering::WrapUp { budget_seconds: args.budget, message },
        Action::Pivot => Steering::Pivot { message: message.unwrap_or_default() },
        Action::Answer => Steering::Answer { message: message.unwrap_or_default() },
        Action::Abort => Steering::Abort,
    };
    // A wrap-up stops the session in the end, even if its message is not delivered.
    let is_enforced = matches!(steering, Steering::WrapUp { .. });
    let steered = cli.call(&Steer { id: args.id, steering })?;
    cli.print(&steered, |steered| Receipt::new(steered.delivery, steered.note.as_deref()).to_string())?;
    Ok(success_if(steered.delivery != Delivery::Undeliverable || is_enforced))
}
