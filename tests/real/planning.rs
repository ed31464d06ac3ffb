//! Claude Code and Codex as planners.

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, assert_no_litter, for_each_harness};
use crate::support::{Ran, Sandbox, assert_has};

const TASK: &str = "Add a greeting script and write a farewell script, then make a main script that runs both";
const PLANNING: &str = "You are planning this task";

fn project(harness: Harness, model: &Model) -> Sandbox {
    let user = Sandbox::new().real(harness, model);
    user.write("README.md", "# Scripts\n\nThe greeting is in French.\n");
    user.commit_all();
    user
}

/// Claude Code takes structured output as a call of a tool, and Codex as the last message.
fn plans(harness: Harness, main_needs: &[&str]) -> Step {
    let part = |id: &str, needs: &[&str]| {
        json!({ "id": id, "description": format!("Write {id}.sh"), "purpose": "implement", "depends_on": needs,
                "target_files": [format!("{id}.sh")] })
    };
    let plan = json!({ "subtasks": [part("greet", &[]), part("part", &[]), part("main", main_needs)] });
    let step = match harness {
        Harness::Claude => Step::call("StructuredOutput", plan),
        _ => Step::say(&plan.to_string()),
    };
    step.when(PLANNING)
}

for_each_harness!(one_sentence_becomes_a_landed_branch: Claude Codex);
fn one_sentence_becomes_a_landed_branch(harness: Harness) {
    let model = Model::start();
    let user = project(harness, &model);
    model.script([
        plans(harness, &["greet", "part"]).when("unknown id"),
        harness.write("meddled.txt", "by the planner\n").when(PLANNING),
        plans(harness, &["greet", "farewell"]),
    ]);
    for (id, script) in [("greet", "echo bonjour\n"), ("part", "echo adieu\n"), ("main", "sh greet.sh; sh part.sh\n")] {
        let own = format!("You are subtask {id} of");
        model.script([harness.write(format!("{id}.sh"), script).when(&own), Step::say("Written").when(&own)]);
    }

    let ran = user.tommy(&["swarm", "run", TASK, "--harness", harness.name(), "--json"]);
    let swarm = ran.json();
    assert_eq!(swarm["counters"], json!({ "merged": 3 }), "{swarm:#}\n{}", ran.stderr);
    assert_no_litter(&user, &[]);
    let request = model.await_request(PLANNING);
    assert_has(&request, "- README.md (");
    let request: Value = serde_json::from_str(&request).unwrap();
    let schema = match harness {
        Harness::Claude => {
            let tools = request["tools"].as_array().unwrap();
            &tools.iter().find(|tool| tool["name"] == "StructuredOutput").unwrap()["input_schema"]
        }
        _ => &request["text"]["format"]["schema"],
    };
    assert_eq!(schema["required"], json!(["subtasks"]));

    user.json(&["swarm", "merge", swarm["swarm_id"].as_str().unwrap()]);
    assert_eq!(Ran::of(user.outside("sh").arg("main.sh")).ok(), "bonjour\nadieu\n");
    assert_eq!(user.git(&["ls-files"]), "README.md\ngreet.sh\nmain.sh\npart.sh");
}

for_each_harness!(a_plan_is_shown_with_what_it_cost: Claude Codex);
fn a_plan_is_shown_with_what_it_cost(harness: Harness) {
    let model = Model::start();
    let user = project(harness, &model);
    model.script([plans(harness, &["greet", "part"])]);
    let ran = user.tommy(&["plan", TASK, "--with", harness.name()]);
    assert_eq!(ran.json()["subtasks"][2]["depends_on"], json!(["greet", "part"]), "{}", ran.stderr);
    assert_has(&ran.stderr, "wave 1: greet, part\nwave 2: main\n");
    assert_has(&ran.stderr, "Planning cost $");
}

for_each_harness!(a_planner_that_never_finishes_is_stopped_at_its_budget: Claude Codex);
fn a_planner_that_never_finishes_is_stopped_at_its_budget(harness: Harness) {
    let model = Model::start();
    let user = project(harness, &model);
    model.script([harness.confined_shell("ls").always()]);
    let ran = user.tommy(&["plan", TASK, "--with", harness.name(), "--plan-budget", "0.002"]);
    assert_has(ran.fails(1), "budget");
    assert_eq!(user.json(&["ps"]), json!([]));
}
