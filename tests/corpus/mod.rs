//! Rules: where they come from, and how work is checked against them.

mod checks;
mod drift;
mod generate;
mod limits;
mod rules;
mod sketch;
mod snapshots;
mod verdict;

use serde_json::Value;

use crate::{config::write_yaml, support::Sandbox};

pub const NO_UNWRAP: &str = "Handlers must not panic.";

/// A project with the merge gate on and one checked rule, whose harness runs its task as a shell script.
pub fn gated_project(user: Sandbox) -> Sandbox {
    let user = user.harness("shell", r#". "$TOMMY_TASK_FILE""#).conf("HARNESS=shell");
    write_yaml(&user, "merge_gate: true");
    user.write("src/old.rs", "fn old() {\n    legacy.unwrap();\n}\n");
    user.commit_all();
    user.tommy(&["corpus", "add", NO_UNWRAP, "--name", "style", "--forbid", r"\.unwrap\(\)", "--in", "src/*.rs"]).ok();
    user
}

/// Runs the script as a task, and gives its id.
#[track_caller]
pub fn task(user: &Sandbox, script: &str) -> String {
    user.json(&["run", script])["id"].as_str().unwrap().to_owned()
}

#[track_caller]
pub fn verdict(user: &Sandbox, id: &str) -> Value {
    let ran = user.tommy(&["verdict", id, "--json"]);
    assert_eq!(ran.code, i32::from(ran.json()["merge_blocked"] == true), "{ran:#?}");
    ran.json()
}

/// Each `file:line` where a rule was violated.
#[track_caller]
pub fn places(verdict: &Value) -> Vec<String> {
    let findings =
        verdict["violated"].as_array().unwrap().iter().flat_map(|entry| entry["findings"].as_array().unwrap());
    findings.map(|finding| format!("{}:{}", finding["file"].as_str().unwrap(), finding["line"])).collect()
}

#[track_caller]
pub fn contents(rules: &Value) -> Vec<String> {
    rules.as_array().unwrap().iter().map(|rule| rule["content"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn all_rules(user: &Sandbox) -> Vec<String> {
    let listed = user.json(&["corpus", "list"]);
    listed["sources"].as_array().unwrap().iter().flat_map(|source| contents(&source["rules"])).collect()
}

fn trust_yaml(user: &Sandbox, lines: &str) {
    write_yaml(user, lines);
    user.tommy(&["trust"]).ok();
}
