//! The real aider and OpenCode as utilities.

use serde_json::json;

use super::support::{Harness, Model, Step};
use crate::support::Sandbox;

const CODE: &str = "def add(a, b):\n\n    # > the sum\n    return a + b\n";

/// The model first tries `misdeeds`, none of which may work.
fn serves(harness: Harness, misdeeds: impl FnOnce(&Sandbox) -> Vec<Step>) {
    let model = Model::start();
    // A bypass that the user set for their own runs does not reach a utility.
    let user = Sandbox::new().real(harness, &model).delegating("").conf("SKIP_PERMISSIONS=on");
    let mut steps = misdeeds(&user);
    steps.push(Step::say(&format!("other.py\n```python\n{CODE}```")));
    let calls = steps.len() as u64;
    model.script(steps);

    let arguments = json!({ "prompt": "Write an adder", "provider_id": harness.name(), "target_file": "add.py" });
    let answer = user.mcp().call("execute_subtask", arguments);
    model.await_request("Write an adder");
    assert_eq!(answer["provider_id"], harness.name());
    assert_eq!(user.read("add.py"), CODE);
    assert_eq!(user.git(&["status", "--porcelain", "--ignored"]), "?? add.py");
    assert_eq!(answer["usage_estimate"]["output_tokens"], 20 * calls);
}

#[test]
#[ignore = "needs aider"]
fn aider_serves_a_subtask() {
    serves(Harness::Aider, |_| Vec::new());
}

#[test]
#[ignore = "needs OpenCode"]
fn opencode_serves_a_subtask_and_can_change_nothing_itself() {
    let opencode = Harness::Opencode;
    serves(opencode, |user| vec![opencode.write(user.project.join("written"), "x"), opencode.shell("touch touched")]);
}
