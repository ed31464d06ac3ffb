use std::process::Stdio;

use super::assert_page_is_current;
use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

/// Each command and subcommand, as its words, with its help.
pub fn help_pages(user: &Sandbox, words: &[&str]) -> Vec<(String, String)> {
    let in_full = if words.is_empty() { "help" } else { "--help" };
    let help = user.tommy(&[words, &[in_full]].concat()).ok().to_owned();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let below: Vec<_> =
        names.filter(|name| *name != "help").flat_map(|name| help_pages(user, &[words, &[name]].concat())).collect();
    [vec![([&["tommy"], words].concat().join(" "), help)], below].concat()
}

#[test]
fn every_command_has_an_example_and_a_place_in_the_reference() {
    let pages = help_pages(&Sandbox::new(), &[]);
    let mut reference = "# Commands\n\nThis page is generated from the commands' help.\n".to_owned();
    for (index, (command, help)) in pages.iter().enumerate() {
        assert!(help.contains("Example"), "`{command}` has no example");
        // The global options stand once, under `tommy` itself.
        let own = match help.split_once("Global options:").filter(|_| index > 0) {
            Some((before, after)) => format!("{before}{}", after.find("\nExample").map_or("", |at| &after[at + 1..])),
            None => help.clone(),
        };
        let lines: Vec<&str> = own.trim_end().lines().map(str::trim_end).collect();
        reference += &format!("\n## {command}\n\n```\n{}\n```\n", lines.join("\n"));
    }
    assert_page_is_current("commands.md", &reference);
}

#[test]
fn the_help_fits_one_screen_and_names_every_command_under_its_job_and_every_option() {
    let user = Sandbox::new();
    let overview = user.tommy(&["--help"]).ok().to_owned();
    assert!(overview.lines().count() <= 24 && overview.lines().all(|line| line.len() < 80), "{overview}");
    let jobs = overview.split("\n\n").nth(2).unwrap();
    assert!(jobs.starts_with("Every day     run ") && !jobs.contains("Other"), "{jobs}");
    let mut listed: Vec<&str> = jobs.lines().flat_map(|line| line[14..].split(' ')).collect();

    let in_full = user.tommy(&["help"]).ok().to_owned();
    let described = in_full.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let mut commands: Vec<&str> = described.filter_map(|line| line.split_whitespace().next()).collect();
    listed.sort_unstable();
    commands.sort_unstable();
    assert_eq!(listed, commands);
    let options = in_full.lines().filter(|line| line.trim_start().starts_with('-')).flat_map(str::split_whitespace);
    options.filter(|word| word.starts_with("--")).for_each(|option| assert_has(&overview, option));
    assert_eq!(user.tommy(&["-h"]).ok(), overview);
    assert_has(user.tommy(&["--help", "run"]).ok(), "Usage: tommy run");
}

#[test]
fn commands_are_quiet_on_a_closed_pipe() {
    let user = Sandbox::new().harness("agent", "echo working").conf("HARNESS=agent");
    user.tommy(&["remember", "Pipes may close."]).ok();
    let scratch = user.root.join("tmp");
    std::fs::create_dir(&scratch).unwrap();
    let lines = "--help,ps,recall pipes,export,config show,watch --once,run anything,completions bash,doctor,lease list,\
                 swarm list,gain,setup zed --dry-run,briefing,tour";
    for line in lines.split(',') {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = user.command(&line.split(' ').collect::<Vec<_>>());
        let child = command.env("TMPDIR", &scratch).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        assert_eq!(Ran::finish(child).stderr, "", "{line}");
    }
    assert!(scratch.read_dir().unwrap().next().is_none(), "the tour left its folder");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let daemon = user.outside(env!("CARGO_BIN_EXE_tommyd")).arg("--help").stdout(writer).stderr(Stdio::piped()).spawn();
    assert_eq!(Ran::finish(daemon.unwrap()).stderr, "");
}

#[test]
fn endless_input_is_refused() {
    let user = Sandbox::new();
    let endless = std::fs::File::open("/dev/zero").unwrap();
    assert_has(Ran::of(user.command(&["remember", "-"]).stdin(endless)).fails(1), "over the limit of 16 MiB");
    assert_has(user.tommy(&["plan", "/dev/zero"]).fails(1), "over the limit of 16 MiB");
}

#[test]
fn a_mistyped_command_gets_a_suggestion_and_starts_nothing() {
    let user = Sandbox::new().harness("agent", "touch \"$SANDBOX/ran\"").conf("HARNESS=agent");
    for (typed, meant) in [("recal", "recall"), ("wacth", "watch"), ("Doctor", "doctor"), ("swarms", "swarm")] {
        assert_has(user.tommy(&[typed, "anything"]).fails(2), &format!("did you mean `tommy {meant}`"));
    }
    assert_has(user.tommy(&["swarm", "stauts"]).fails(2), "'status'");
    assert_has(user.tommy(&["run", "--detatch"]).fails(2), "no such option");
    assert!(!user.root.join("ran").exists());
}

#[test]
fn the_tour_shows_memory_a_lease_an_escalation_a_swarm_and_landings_and_leaves_nothing() {
    let user = Sandbox::new();
    let scratch = user.root.join("tmp");
    std::fs::create_dir(&scratch).unwrap();
    let tour = Ran::of(user.command(&["tour"]).env("TMPDIR", &scratch));
    for seen in [
        "not a model",
        "My briefing says: We decided to keep the job queue in SQLite",
        "APP-142 is held by",
        "hasty fix.txt on the low tier",
        "careful fix.txt on the high tier",
        "3 merged",
        "All tests pass",
        "FAILED tests/basics.sh",
        "FAILED tests/no-name.sh",
    ] {
        assert_has(tour.ok(), seen);
    }
    assert_eq!(tour.stdout.matches("Landed on main").count(), 3);
    assert_lacks(&tour.stdout, "warning");
    assert!(!user.paths().home().exists() && scratch.read_dir().unwrap().next().is_none());
}
