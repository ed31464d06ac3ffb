//! `tommy plan`, and the arguments that it shares with `tommy swarm run`.

mod show;

use std::{ffi::OsString, fs::File, os::unix::ffi::OsStringExt, path::Path, process::ExitCode};

pub(crate) use show::outline;
use tommy_proto::{
    Code, Error, IoContext, Result,
    frame::Kind,
    ops::{
        daemon::Notice,
        plan::{Author, MakePlan, PlanFile, Proposal, ProposePlan, Topology},
    },
};

use crate::{
    cli::{Cli, read_for_a_call, text_or_stdin},
    output,
};

const PLAN_ENDINGS: [&str; 3] = ["json", "yaml", "yml"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find a task's likely files, split it where that is clear, and print the plan file
    #[command(after_help = "Examples:\n  tommy plan \"rename get_user to fetch_user\" > plan.json\n  \
                            tommy plan \"add invoices, and show them in the cart\" --with claude\n  \
                            tommy plan plan.yaml    check a plan file, and show its waves")]
    Plan(PlanArgs),
}

#[derive(clap::Args)]
pub struct PlanArgs {
    /// A task in words, or a plan file in JSON or YAML; `-` reads either from standard input
    #[arg(value_name = "TASK|PLAN_FILE")]
    source: String,
    /// dag, star (a coordinator judges each round), hierarchical (leads go first) or auto
    #[arg(long, default_value_t)]
    topology: Topology,
    /// Join subtasks until there are no more than this many
    #[arg(long, value_name = "N")]
    max_agents: Option<usize>,
    /// Have this harness write the plan, in a read-only session
    #[arg(long, value_name = "HARNESS")]
    with: Option<String>,
    /// The most that a harness may spend on writing the plan, in US dollars [default: 1]
    #[arg(long, value_name = "USD")]
    plan_budget: Option<f64>,
}

pub fn run(cli: &Cli, Command::Plan(args): Command) -> Result<ExitCode> {
    let op = args.proposal_request()?;
    let is_by_model = op.author == Author::Model;
    let proposal = if is_by_model { propose(cli, &op)? } else { Proposal::new(cli.call(&op.make)?) };
    let planned = &proposal.planned;
    let file = serde_json::to_string_pretty(&planned.plan)?;
    cli.print(&planned.plan, |_| file)?;
    if !cli.json {
        show_notes(&planned.plan.notes);
        for (number, ids) in (1..).zip(&planned.waves) {
            output::remark(format!("wave {number}: {}", ids.join(", ")));
        }
        if is_by_model {
            output::remark(show::cost(&proposal));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Says when a model starts to plan, since that takes a while and costs money.
pub(crate) fn propose(cli: &Cli, op: &ProposePlan) -> Result<Proposal> {
    cli.call_with(op, |frame| {
        if frame.kind == Kind::Event
            && let Ok(Notice::Progress { message, .. }) = frame.parse()
        {
            output::remark(message);
        }
        Ok(())
    })
}

pub fn show_notes(notes: &[String]) {
    notes.iter().for_each(|note| output::remark(format!("note: {note}")));
}

impl PlanArgs {
    pub(crate) fn proposal_request(self) -> Result<ProposePlan> {
        let mut op = ProposePlan::default();
        op.author = if self.with.is_some() { Author::Model } else { Author::Code };
        op.planner = self.with.clone();
        op.budget_usd = self.plan_budget;
        op.make = self.request()?;
        Ok(op)
    }

    pub fn request(self) -> Result<MakePlan> {
        let mut op = MakePlan { topology: self.topology, max_agents: self.max_agents, ..MakePlan::default() };
        let path = Path::new(&self.source);
        let is_stdin = self.source == "-";
        if !is_stdin && path.exists() && !path.is_dir() {
            let content =
                OsString::from_vec(read_for_a_call(File::open(path).doing("read", path)?, &self.source)?).into();
            op.file = Some(PlanFile { name: self.source, content });
            return Ok(op);
        } else if !is_stdin && is_meant_as_a_file(&self.source) {
            // A mistyped file name would otherwise become a paid task.
            return Err(Error::new(Code::NotFound, format!("there is no plan file {}", self.source))
                .next("`tommy plan TASK > FILE` makes one"));
        }
        let text = text_or_stdin(self.source)?;
        if is_stdin && (text.trim_start().starts_with('{') || text.lines().any(|line| line.starts_with("subtasks:"))) {
            op.file = Some(PlanFile { name: "standard input".into(), content: text.into() });
        } else {
            op.plan.goal = text;
        }
        Ok(op)
    }
}

/// Whether it reads as a file's name and not as a task. Tasks in some languages have no spaces.
fn is_meant_as_a_file(source: &str) -> bool {
    let path = Path::new(source);
    let is_one_word = !source.contains(char::is_whitespace);
    let has_plan_ending = PLAN_ENDINGS.iter().any(|ending| path.extension().is_some_and(|own| own == *ending));
    let is_like_a_path = source.is_ascii() && source.trim_end_matches('.').contains(['.', '/']);
    // In "plan.json needs a fix", all that follows the dot would pass for an ending.
    let has_short_ending = path.extension().is_none_or(|own| !own.to_string_lossy().contains(char::is_whitespace));
    let is_near_a_plan = has_short_ending && PLAN_ENDINGS.iter().any(|ending| path.with_extension(ending).is_file());
    let is_in_a_folder = path.parent().is_some_and(Path::is_dir)
        && path.file_name().is_some_and(|name| !name.to_string_lossy().contains(char::is_whitespace));
    is_one_word && (has_plan_ending || is_like_a_path) || is_near_a_plan || is_in_a_folder || path.is_dir()
}
