//! `tommy swarm`: plans that the daemon runs.

mod follow;
mod planning;
mod show;

use std::process::ExitCode;

use tommy_proto::{
    Code, Error, Result,
    ops::swarm::{
        CancelSwarm, CleanSwarm, GetSwarm, ListSwarms, MergeSwarm, Noted, ResumeSwarm, Runner, StartSwarm, Started,
        Swarm, WithNotes,
    },
};

use super::plan::{PlanArgs, show_notes};
use crate::{cli::Cli, connection::retry_across_restarts};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a plan's subtasks in parallel worktrees, and merge them into one verified branch
    #[command(subcommand, after_help = "Example:\n  tommy swarm run plan.yaml\n  tommy swarm merge 3fa1c2d9")]
    Swarm(Verb),
}

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Start a swarm, and show its progress. Ctrl-C cancels it, and keeps its work
    ///
    /// Your harness plans a task that has several parts, unless --plan-budget is 0. On a terminal, you are shown a
    /// task's plan and its likely cost first.
    #[command(after_help = "Examples:\n  tommy swarm run plan.yaml --budget 5\n  \
                            tommy swarm run \"rename get_user to fetch_user\" --harness codex --detach")]
    Run {
        #[command(flatten)]
        plan: PlanArgs,
        /// The harness for subtasks that name none
        #[arg(long)]
        harness: Option<String>,
        /// Hold this ticket while the swarm runs
        #[arg(long, value_name = "KEY")]
        ticket: Option<String>,
        #[command(flatten)]
        going: Going,
    },
    /// Show a swarm and its subtasks
    #[command(after_help = "Example:\n  tommy swarm status 3fa1c2d9")]
    Status { id: String },
    /// Show a swarm's progress until it ends. Exits 0 only if it completed
    #[command(after_help = "Example:\n  tommy swarm wait 3fa1c2d9 && tommy swarm merge 3fa1c2d9")]
    Wait { id: String },
    /// Go on with a swarm that failed, was cancelled or was interrupted. Finished subtasks do not run again
    #[command(after_help = "Example:\n  tommy swarm resume 3fa1c2d9 --budget 10")]
    #[command(mut_arg("yes", |yes| yes.hide(true)))]
    Resume {
        id: String,
        #[command(flatten)]
        going: Going,
    },
    /// Stop a swarm's agents, and save their work
    #[command(after_help = "Example:\n  tommy swarm cancel 3fa1c2d9")]
    Cancel { id: String },
    /// Merge an ended swarm's branch into your checkout
    #[command(after_help = "Example:\n  tommy swarm merge 3fa1c2d9")]
    Merge { id: String },
    /// Remove an ended swarm's branch and worktrees, except for work that is not merged
    #[command(after_help = "Example:\n  tommy swarm clean 3fa1c2d9")]
    Clean {
        id: String,
        /// Delete the unmerged work too
        #[arg(long)]
        force: bool,
    },
    /// List the unfinished swarms of all projects
    #[command(after_help = "Example:\n  tommy swarm list --all")]
    List {
        /// The newest 100, finished or not
        #[arg(long)]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct Going {
    /// Start nothing new once the swarm has cost this many US dollars
    #[arg(long, value_name = "USD")]
    budget: Option<f64>,
    /// Take the ticket on this machine alone if memnos is unreachable
    #[arg(long)]
    local_lease: bool,
    /// Print the swarm's id, and leave it running
    #[arg(long)]
    detach: bool,
    /// Start without asking, even on a terminal
    #[arg(long, short)]
    yes: bool,
}

pub fn run(cli: &Cli, Command::Swarm(verb): Command) -> Result<ExitCode> {
    match verb {
        Verb::Run { plan, harness, ticket, going } => {
            let Some(make) = planning::agreed_plan(cli, plan, harness.as_deref(), &going)? else {
                return Ok(ExitCode::FAILURE);
            };
            let op = StartSwarm {
                make,
                runner: Some(Runner::Daemon),
                harness,
                ticket,
                local_lease: going.local_lease,
                budget_usd: going.budget,
                preview_token: None,
            };
            let Started::Registered(started) = cli.call(&op)? else {
                return Err(Error::new(Code::Protocol, "the daemon held the swarm for a preview"));
            };
            show_notes(&started.planned.plan.notes);
            going.follow_or_print_id(cli, Noted { released: started.swarm, added: Default::default() })
        }
        Verb::Resume { id, going } => {
            let op = WithNotes(ResumeSwarm { id, budget_usd: going.budget, local_lease: going.local_lease });
            going.follow_or_print_id(cli, call_across_restarts(cli, &op.0.id, || cli.call(&op))?)
        }
        Verb::Wait { id } => follow::to_the_end(cli, &id),
        Verb::Status { id } => cli.print(&cli.call(&WithNotes(GetSwarm { id }))?, show::summary),
        Verb::Cancel { id } => cli.print(
            &call_across_restarts(cli, &id, || cli.call(&WithNotes(CancelSwarm { id: id.clone() })))?,
            show::summary,
        ),
        Verb::Merge { id } => cli.print(&cli.call(&WithNotes(MergeSwarm { id }))?, show::merged),
        Verb::Clean { id, force } => cli.print(&cli.call(&CleanSwarm { id, force })?, show::cleaned),
        Verb::List { all } => cli.print(&cli.call(&WithNotes(ListSwarms { all }))?, |swarms| show::list(swarms)),
    }
}

/// Repeats a harmless call across restarts of the daemon.
fn call_across_restarts(cli: &Cli, id: &str, mut call: impl FnMut() -> Result<Noted<Swarm>>) -> Result<Noted<Swarm>> {
    match id.parse() {
        Ok(id) => retry_across_restarts(&cli.client, &id, call),
        Err(_) => call(),
    }
}

impl Going {
    fn follow_or_print_id(&self, cli: &Cli, swarm: Noted<Swarm>) -> Result<ExitCode> {
        if self.detach {
            return cli.print(&swarm, |swarm| swarm.swarm_id.to_string());
        }
        follow::cancel_on_interrupt(cli, swarm.swarm_id.as_str())?;
        follow::to_the_end(cli, swarm.swarm_id.as_str())
    }
}
