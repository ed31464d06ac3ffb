//! Secrets in the shapes that people really write them. The cases are in secrets.txt.

use crate::support::Sandbox;

const RANDOM: &str = "q7Zk2Lm9Xw4Rt8Vb1Nc6Hd3Jf5Gs0PaYe2Ui";

/// Each case as it is written, and as it has to be stored.
fn cases() -> Vec<(String, String)> {
    let lines = include_str!("secrets.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let case = |line: &str| {
        let line = line.replace('§', RANDOM).replace('¶', "\n");
        let pieces = line.split(['«', '»']).enumerate();
        let stored = pieces.map(|(at, piece)| if at % 2 == 0 { piece } else { "[REDACTED]" }).collect();
        (line.replace(['«', '»'], ""), stored)
    };
    lines.map(case).collect()
}

#[test]
fn a_runs_log_loses_each_secret_and_nothing_else() {
    let user = Sandbox::new().harness("agent", r#"while IFS= read -r line; do printf '%s\n' "$line"; done < lines"#);
    let (written, stored): (Vec<String>, Vec<String>) = cases().into_iter().unzip();
    user.write("lines", written.join("\n") + "\n");
    let id = user.run_detached("agent", "print the lines");
    user.wait(&id);
    let logs = user.logs(&id);
    let wrong: Vec<_> = stored.iter().filter(|case| !logs.contains(&format!("{case}\n"))).collect();
    assert!(wrong.is_empty(), "{wrong:#?} are not in:\n{logs}");
    user.assert_not_on_disk("swordfish");
}

#[test]
fn a_note_is_stored_without_them() {
    let user = Sandbox::new();
    let written: Vec<String> = cases().into_iter().map(|(written, _)| written).collect();
    user.tommy(&["remember", &format!("How to log in:\n{}", written.join("\n"))]).ok();
    for secret in ["swordfish", "hunter2pass", "blue moon", "horse battery", "w0rd"] {
        user.assert_not_on_disk(secret);
    }
}
