use std::process::Stdio;

use super::assert_page_is_current;
use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

/// Each command and subcommand, as its words, with its help.
fn help_pages(user: &Sandbox, words: &[&str]) -> Vec<(String, String)> {
    let help = user.tommy(&[words, &["--help"]].concat()).ok().to_owned();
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
        if command.matches(' ').count() < 2 {
            let has_subcommands =
                pages.get(index + 1).is_some_and(|(next, _)| next.starts_with(&format!("{command} ")));
            assert!(help.contains("Example") || has_subcommands, "`{command}` has no example");
        }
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
fn commands_are_quiet_on_a_closed_pipe() {
    let user = Sandbox::new();
    user.tommy(&["remember", "Pipes may close."]).ok();
    for args in [&["--help"][..], &["ps"], &["recall", "pipes"], &["export"], &["config", "show"], &["watch", "--once"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::finish(user.command(args).stdout(writer).stderr(Stdio::piped()).spawn().unwrap()).stderr, "");
    }
}

#[test]
fn the_tour_shows_memory_a_lease_an_escalation_and_a_swarm_and_leaves_nothing() {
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
    ] {
        assert_has(tour.ok(), seen);
    }
    assert_lacks(&tour.stdout, "warning");
    assert!(!user.paths().home().exists() && scratch.read_dir().unwrap().next().is_none());
}
