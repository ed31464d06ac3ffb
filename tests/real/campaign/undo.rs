//! Turns that are snapshotted and taken back during the faults, in a repository with uncommitted work of the user's.

use std::{fs, path::PathBuf};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    load::Teammate,
    tally::{self, Tally},
};
use crate::{
    support::{Ran, Sandbox},
    team::text,
};

const FILES: usize = 50;
/// Together their files stay within the 10,000 new ones that a snapshot holds.
const MOST_WRITERS: usize = 190;
const USERS_WORK: &str = "uncommitted\n";

/// Its first turn fills a folder that is named after the session. It then notes that it has.
pub const WRITER: &str = r#"
mkdir "$TOMMY_SESSION" && (cd "$TOMMY_SESSION" && seq 50 | xargs touch) || exit 1
echo "$TOMMY_SESSION" >> "$SANDBOX/written"
echo {} | "$TOMMY" hook Stop"#;

fn repository(user: &Sandbox) -> PathBuf {
    user.project.with_file_name("drafts")
}

pub fn set_up(user: &Sandbox) {
    let dir = user.repository(repository(user).to_str().unwrap());
    user.write(dir.join("own.txt"), "staged\n");
    Ran::of(user.outside("git").current_dir(&dir).args(["add", "own.txt"])).ok();
    user.write(dir.join("own.txt"), USERS_WORK);
}

/// Runs one session, and takes its turn back, and perhaps the undo too.
pub fn work(teammate: &Teammate, tally: &Tally, random: &mut Rng) {
    let user = &teammate.machine.user;
    // A launch whose reply was lost may have started a session all the same.
    let listed = super::load::reply(&user.tommy_in(&repository(user), &["ps", "--json"]));
    let is_busy = listed.as_array().is_none_or(|sessions| sessions.iter().any(|it| it["harness"] == "writer"));
    if is_busy || teammate.machine.noted("written").len() >= MOST_WRITERS {
        return;
    }
    let ran = user.tommy_in(&repository(user), &["run", "write", "--harness", "writer", "--detach", "--json"]);
    let Some(id) = super::load::reply(&ran)["id"].as_str().map(str::to_owned) else { return };
    // The next session must not start before this one has ended, or their turns could not be told apart.
    while !tally.is_over() && super::load::reply(&user.tommy(&["wait", &id, "--json"]))["ended_at"].is_null() {}
    for _ in 0..random.usize(1..=3) {
        let ran = user.tommy(&["undo", &id, "--json"]);
        if ran.code == 0 {
            teammate.promises.lock().unwrap().undos.push((id.clone(), ran.json()["undo_turn"].as_u64().unwrap()));
            tally.add(tally::UNDOS, 1);
        }
    }
}

/// These sessions are of another project than the rest, so its export lacks them.
pub fn summaries(teammate: &Teammate) -> Vec<Value> {
    let user = &teammate.machine.user;
    let exported = user.tommy_in(&repository(user), &["export", "--json"]).json();
    exported.as_array().unwrap().iter().filter(|memory| memory["kind"] == "summary").cloned().collect()
}

/// A launch that was cut off may go through after the next has begun. Nothing then shows whose shell wrote which file.
fn overlapping_sessions(user: &Sandbox) -> Vec<String> {
    let mut writers = super::listed(user, &["ps", "--all", "--limit", "1000000"]);
    writers.retain(|session| session["harness"] == "writer");
    let time = |session: &Value, field: &str| text(&session[field]).parse::<jiff::Timestamp>().unwrap();
    let overlap = |a: &Value, b: &Value| {
        a["id"] != b["id"] && time(a, "created_at") < time(b, "ended_at") && time(b, "created_at") < time(a, "ended_at")
    };
    writers.iter().filter(|a| writers.iter().any(|b| overlap(a, b))).map(|session| text(&session["id"])).collect()
}

/// Each session's files are all there or all gone, as its turns say, and one more undo turns that round.
pub fn breaches(teammate: &Teammate, tally: &Tally) -> Vec<String> {
    let user = &teammate.machine.user;
    let dir = repository(user);
    let mut breaches = Vec::new();
    let overlapping = overlapping_sessions(user);
    for id in teammate.machine.noted("written").into_iter().filter(|id| !overlapping.contains(id)) {
        let count = || fs::read_dir(dir.join(&id)).map_or(0, Iterator::count);
        let diff = user.tommy(&["diff", &id, "--json"]);
        let turns: Vec<u64> = serde_json::from_value(diff.json()["turns"].clone()).unwrap_or_default();
        let promises = teammate.promises.lock().unwrap();
        let forgotten = promises.undos.iter().filter(|(undone, turn)| *undone == id && !turns.contains(turn));
        breaches.extend(forgotten.map(|undo| format!("the undo {undo:?} is not among the turns {turns:?}")));
        // A full disk may cost a session its first snapshot, but then Tommy has to say so.
        if turns.is_empty() && diff.stderr.contains("first snapshot failed") && count() == FILES {
            continue;
        }
        let expected = if turns.len() % 2 == 1 { FILES } else { 0 };
        let shown = diff.json()["files"].as_array().map_or(0, Vec::len);
        if turns.is_empty() || count() != expected || shown != expected {
            let said = &diff.stderr;
            breaches
                .push(format!("{id} has {} files, and its diff {shown}, after the turns {turns:?}: {said}", count()));
        } else if user.tommy(&["undo", &id]).code != 0 || count() != FILES - expected {
            breaches.push(format!("a further undo of {id} left {} files", count()));
        }
        tally.add("audited: turns and undos", turns.len());
    }
    let git = |args: &[&str]| Ran::of(user.outside("git").current_dir(&dir).args(args)).stdout;
    let names = fs::read_dir(&dir).unwrap().map(|entry| text(&json!(entry.unwrap().file_name().to_str())));
    breaches.extend(names.filter(|name| name.starts_with(".tommy")).map(|name| format!("{name} was left behind")));
    if user.read(dir.join("own.txt")) != USERS_WORK
        || git(&["show", ":own.txt"]) + &git(&["ls-files"]) != "staged\nown.txt\n"
    {
        breaches.push("the user's own work or index has changed".into());
    }
    breaches
}
