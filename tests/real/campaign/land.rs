//! Isolated sessions whose turns are checked, and whose work lands, during the faults.

use std::{thread::sleep, time::Duration};

use super::{
    load::{Teammate, reply},
    tally::{self, Tally},
};
use crate::support::{Ran, Sandbox};

/// Writes a file in each of two turns, and notes each once it is whole.
pub const AGENT: &str = r#"
for file in "first-$TOMMY_SESSION" "second-$TOMMY_SESSION"; do
    echo "$TOMMY_SESSION" > "$file" || exit 1
    echo "$file" >> "$SANDBOX/to-land"
    echo {} | "$TOMMY" hook Stop
done"#;

/// A detected check judges turns and landings, and leaves the other runs as they are.
pub fn set_up(user: &Sandbox) {
    user.write("package.json", r#"{"scripts": {"test": "sleep 0.2"}}"#);
    user.program("npm", "sleep 0.2");
    user.tommy(&["trust"]).ok();
}

pub fn work(teammate: &Teammate, tally: &Tally) {
    let tommy = |args: &[&str]| reply(&teammate.machine.user.tommy(&[args, &["--json"]].concat()));
    let launched = tommy(&["run", "Write two files", "--harness", "lander", "--isolate", "--detach"]);
    let Some(id) = launched["id"].as_str() else { return };
    while !tally.is_over() && tommy(&["wait", id])["ended_at"].is_null() {}
    let mut commit = None;
    while !tally.is_over() {
        let answer = tommy(&["land", id]);
        commit = answer["commit"].as_str().map(str::to_owned);
        let reason = answer["reason"].as_str().unwrap_or_default();
        if commit.is_some() || reason.contains("already landed") {
            tally.add(tally::LANDINGS, usize::from(!tally.is_over()));
            break;
        } else if reason.contains("nothing to land") {
            break;
        }
        sleep(Duration::from_millis(300));
    }
    teammate.promises.lock().unwrap().landings.push((id.to_owned(), commit));
}

/// Lands what the faults kept from landing. The branch then has all of each session's work, in one commit.
pub fn breaches(teammate: &Teammate, tally: &Tally) -> Vec<String> {
    let user = &teammate.machine.user;
    let written = teammate.machine.noted("to-land");
    let status = user.git(&["status", "--porcelain"]);
    let mut breaches = Vec::from_iter((!status.is_empty()).then(|| format!("the checkout has changes: {status}")));
    for (id, acknowledged) in &teammate.promises.lock().unwrap().landings {
        let again = user.tommy(&["land", id]).stderr;
        let mut require =
            |holds: bool, breach: String| breaches.extend((!holds).then(|| format!("{id} {breach}: {again}")));
        let commits = user.git(&["log", "--format=%H", &format!("--grep=Tommy-Session: {id}"), "main"]);
        require(commits.lines().count() <= 1, format!("landed as {commits}"));
        require(acknowledged.as_ref().is_none_or(|commit| *commit == commits), format!("lost {acknowledged:?}"));
        let recorded = user.wait(id)["landing"]["commit"].as_str().unwrap_or_default().to_owned();
        require(recorded == commits, format!("landed as {commits:?}, and its row says {recorded:?}"));
        for file in written.iter().filter(|file| file.ends_with(id)) {
            let landed = Ran::of(user.outside("git").args(["show", &format!("main:{file}")])).stdout;
            require(landed.trim() == id, format!("has {landed:?} in {file}"));
        }
        tally.add("audited: landings", commits.lines().count());
    }
    breaches
}
