//! Plans that a harness writes, for `plan --with` and for a swarm of several parts.

use serde_json::{Value, json};

use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

const TWO_PARTS: &str = "Add a discount model and show a banner at checkout";
/// As a planner it gives the next prepared answer. As a worker it runs its task.
const AGENT: &str = r#"
grep -q 'You are planning' "$TOMMY_PROMPT_FILE" || { echo work >> "$SANDBOX/work"; touch "made-$TOMMY_SESSION"; exit; }
echo plan >> "$SANDBOX/plans"
TRY=$(grep -c plan "$SANDBOX/plans")
cp "$TOMMY_TASK_FILE" "$SANDBOX/asked-$TRY"
cat "$SANDBOX/answer-$TRY"
"#;

fn answering(answers: &[String]) -> Sandbox {
    let user = Sandbox::new().harness("agent", AGENT).conf("HARNESS=agent");
    user.write("src/cart.py", "");
    user.commit_all();
    for (number, answer) in (1..).zip(answers) {
        user.write(user.root.join(format!("answer-{number}")), answer);
    }
    user
}

fn part(id: &str, file: &str, needs: &[&str]) -> Value {
    json!({ "id": id, "description": "Do it", "purpose": "implement", "depends_on": needs, "target_files": [file] })
}

fn answer(parts: impl IntoIterator<Item = Value>) -> String {
    json!({ "subtasks": Vec::from_iter(parts) }).to_string()
}

fn good() -> String {
    answer([part("model", "src/discount.py", &[]), part("banner", "src/cart.py", &["model"])])
}

fn times(user: &Sandbox, log: &str) -> usize {
    std::fs::read_to_string(user.root.join(log)).unwrap_or_default().lines().count()
}

fn ids(plan: &Value) -> Vec<&str> {
    plan["subtasks"].as_array().unwrap().iter().map(|subtask| subtask["id"].as_str().unwrap()).collect()
}

#[test]
fn what_is_wrong_with_a_plan_goes_back_to_the_model() {
    let cases = [
        (answer([part("a", "../x", &[])]), "is outside the workspace"),
        (answer([part("a", "cart.py", &[])]), "is it src/cart.py?"),
        (answer([part("a", "a.py", &["b"]), part("b", "b.py", &["a"])]), "cycle: a -> b -> a"),
        (answer([part("a", "src/", &[]), part("b", "src/cart.py", &[])]), "both change src/cart.py"),
        (answer((0..13).map(|n| part(&n.to_string(), &format!("{n}.py"), &[]))), "the most is 12"),
        (answer([part("a", "legacy.py", &[])]), "legacy.py"),
        ("I would split it in two.".to_owned(), "not a JSON object"),
    ];
    for (first, problem) in cases {
        let user = answering(&[first, format!("Here it is:\n```json\n{}\n```\nGood luck.", good())]);
        let plan = user.json(&["plan", "Add discounts. Do not touch legacy.py", "--with", "agent"]);
        assert_eq!((ids(&plan), &plan["do_not_touch"]), (vec!["model", "banner"], &json!(["legacy.py"])), "{problem}");
        assert_has(user.read(user.root.join("asked-2")).split("Correct this").nth(1).unwrap(), problem);
    }
}

#[test]
fn a_planner_is_briefed_but_its_task_is_not_remembered_as_done() {
    let planner = format!("cp \"$TOMMY_PROMPT_FILE\" \"$SANDBOX/told\"; echo '{}'", good());
    let user = answering(&[]).harness("planner", &planner);
    user.json(&["remember", "Money is stored in cents", "--kind", "constraint"]);
    user.json(&["plan", TWO_PARTS, "--with", "planner"]);
    assert_has(&user.read(user.root.join("told")), "Money is stored in cents");
    assert_eq!(user.json(&["ps", "--all"])[0]["task"], format!("Plan: {TWO_PARTS}"));
    assert_lacks(&user.json(&["export"]).to_string(), "discount");
}

#[test]
fn a_second_bad_plan_is_the_end() {
    let bad = answer([part("a", "a.py", &["nobody"])]);
    let user = answering(&[bad.clone(), bad, good()]);
    assert_has(user.tommy(&["plan", TWO_PARTS, "--with", "agent"]).fails(1), "unknown id \"nobody\"");
    assert_eq!(times(&user, "plans"), 2);
}

#[test]
fn a_model_cannot_give_the_plan_a_command_or_a_harness() {
    let mut subtask = part("a", "a.py", &[]);
    subtask["harness"] = "codex".into();
    let user = answering(&[json!({ "goal": "Other", "verify": "touch x", "subtasks": [subtask] }).to_string()]);
    let plan = user.json(&["plan", TWO_PARTS, "--with", "agent"]);
    assert_eq!(plan["goal"], TWO_PARTS);
    assert_lacks(&plan.to_string(), "touch x");
    assert_lacks(&plan.to_string(), "codex");
}

#[test]
fn a_swarm_pays_for_a_plan_only_when_the_task_has_several_parts() {
    let user = answering(&[good(), good()]);
    user.json(&["plan", TWO_PARTS]);
    user.mcp().call("plan_task", json!({ "task": TWO_PARTS }));
    assert_eq!(ids(&user.json(&["swarm", "run", "Add a discount, with tests"])).len(), 1);
    assert_eq!(ids(&user.json(&["swarm", "run", TWO_PARTS, "--plan-budget", "0"])).len(), 1);
    assert_eq!(times(&user, "plans"), 0);
    let swarm = user.json(&["swarm", "run", TWO_PARTS]);
    assert_eq!((ids(&swarm), &swarm["state"]), (vec!["model", "banner"], &json!("completed")));
    user.json(&["swarm", "run", "Add a discount model, a route for it and a banner"]);
    assert_eq!(times(&user, "plans"), 2);
}

#[test]
fn a_swarm_whose_planner_fails_says_so_and_uses_one_agent() {
    let user = answering(&[]);
    let ran = user.tommy(&["swarm", "run", TWO_PARTS, "--json"]);
    assert_has(&ran.stderr, "The plan is made from the task's words instead");
    assert_eq!(ran.json()["counters"], json!({ "merged": 1 }));
}

#[test]
fn a_terminal_is_shown_the_plan_and_its_cost_before_any_work() {
    let user = answering(&[good(), good()]);
    for (reply, exit_code, workers) in [("n\n", 1, 0), ("y\n", 0, 2)] {
        let mut terminal = Terminal::sized(&mut user.command(&["swarm", "run", TWO_PARTS]), 60, 160);
        terminal.expect("Start it?");
        assert_has(&terminal.screen().contents(), "src/discount.py");
        assert_has(&terminal.screen().contents(), "Likely cost: $0.");
        assert_eq!(times(&user, "work"), 0);
        terminal.send(reply);
        assert_eq!((terminal.exit_code(), times(&user, "work")), (exit_code, workers));
    }
}

#[test]
fn the_likely_cost_is_that_of_the_projects_latest_runs() {
    let user = Sandbox::replaying().harness("planner", &format!("echo '{}'", good()));
    let shown = || user.tommy(&["plan", TWO_PARTS, "--with", "planner"]);
    let first = shown();
    assert_has(&first.stderr, "if the work is small");
    assert_eq!(first.json()["subtasks"][0]["tier"], "medium");
    let used = json!({ "inputTokens": 100, "outputTokens": 10, "costUSD": 1.25 });
    user.replay(format!("{}\n", json!({ "type": "cost-state", "modelUsage": { "m": used } })));
    assert_has(&shown().stderr, "Likely cost: $2.50 for 2 agents, going by this project's latest runs.");
}

#[test]
fn nothing_is_spent_on_a_request_that_cannot_work() {
    let user = answering(&[good()]);
    user.write("plan.json", json!({ "goal": "g", "subtasks": [{ "description": "d" }] }).to_string());
    assert_has(user.tommy(&["plan", "plan.json", "--with", "agent"]).fails(2), "this is a plan already");
    assert_has(user.tommy(&["plan", TWO_PARTS, "--with", "agent", "--plan-budget=-1"]).fails(2), "US dollars");
    assert_has(&user.tommy(&["plan", TWO_PARTS, "--with", "nobody"]).stderr, "nobody");
    let without_commits = user.repository("empty");
    assert_has(user.tommy_in(&without_commits, &["swarm", "run", TWO_PARTS]).fails(2), "has no commit");
    assert_eq!(times(&user, "plans"), 0);
}
