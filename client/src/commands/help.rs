//! `tommy --help`: every command and option by name, on one screen. `tommy help` describes them.

const WIDTH: usize = 80;
const LABEL_WIDTH: usize = 14;

const INTRODUCTION: &str = "\
Runs a coding agent with the project's memory, and records what it learns.

Usage: tommy [OPTIONS] HARNESS [ARGS]...  claude, codex or another, with memory
       tommy [OPTIONS] [ARGS]...          your harness, coordinating others
       tommy [OPTIONS] COMMAND            such as: tommy run \"fix the typo\"
";
const CLOSING: &str = "`tommy COMMAND --help` gives an example. `tommy help` describes all of these.\n";

/// The daily ones come first.
const JOBS: [(&str, &str); 10] = [
    ("Every day", "run ps attach resume logs watch remember recall"),
    ("Sessions", "send steer wait stop ask"),
    ("Changes", "diff undo land clean"),
    ("Memory", "memory briefing forget import export"),
    ("Large tasks", "plan swarm"),
    ("Rules", "corpus verdict drift sketch generate"),
    ("Cost", "spend gain inspect route outcome tune eval"),
    ("Teams", "lease handoff memnos"),
    ("Setting up", "setup doctor config trust tour completions uninstall"),
    ("Plumbing", "daemon service hook help"),
];

pub(super) fn overview(definition: &clap::Command) -> String {
    let has_job = |name: &&str| JOBS.iter().any(|(_, names)| names.split(' ').any(|listed| listed == *name));
    let commands = definition.get_subcommands().filter(|command| !command.is_hide_set());
    let without_job = commands.map(clap::Command::get_name).filter(|name| !has_job(name));
    let jobs: String = JOBS.iter().map(|(job, names)| row(job, names.split(' '))).collect();
    let shown = definition.get_arguments().filter(|option| !option.is_hide_set());
    let options: Vec<String> = shown.filter_map(|option| Some(format!("--{}", option.get_long()?))).collect();
    let options = row("Options", options.iter().map(String::as_str));
    format!("{INTRODUCTION}\n{jobs}{}\n{options}{CLOSING}", row("Other", without_job))
}

/// The label and the words, wrapped to the screen. It is empty if there are no words.
fn row<'a>(label: &str, words: impl Iterator<Item = &'a str>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() < WIDTH => *line += &format!(" {word}"),
            Some(_) => lines.push(format!("{:LABEL_WIDTH$}{word}", "")),
            None => lines.push(format!("{label:LABEL_WIDTH$}{word}")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
