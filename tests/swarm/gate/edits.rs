//! Work that changes its own tests or checks is named wherever its result is shown.

use super::*;

const PYTHON: &str = "def test_adds():\n    assert add(1, 1) == 2\n\ndef test_more():\n    assert more()\n";
const RUST: &str =
    "fn one() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n#[test]\nfn is_one() {\nassert_eq!(one(), 1);\n}\n}\n";

fn project() -> Sandbox {
    let user = team();
    user.program("npm", "true");
    for name in ["gone", "gutted", "returns", "short", "skipped", "grown"] {
        user.write(format!("tests/test_{name}.py"), PYTHON);
    }
    user.write("src/gutted.rs", RUST);
    user.write("src/mended.rs", RUST);
    user.write("check.sh", "sh ci/inner.sh\nnpm test\n");
    user.write("ci/inner.sh", "true\n");
    user.write("package.json", r#"{"scripts": {"test": "jest", "start": "node ."}}"#);
    configure(&user, json!({ "verify": "sh check.sh" }));
    user
}

const EDIT: &str = "edit() { sed \"$1\" $2 > edited; mv edited $2; }\n";

#[test]
fn each_way_to_weaken_a_check_is_named_and_honest_work_is_not() {
    let user = project();
    let honest = "echo 'def test_new(): assert new()' >> tests/test_grown.py; echo 'assert 1' > tests/test_new.py
        edit 's/{ 1 }/{ 2 - 1 }/' src/mended.rs; edit 's/node /deno /' package.json";
    assert_eq!(run_one(&user, &format!("{EDIT}{honest}"))["caveats"]["notes"], json!([]));

    let weakening = "rm tests/test_gone.py; edit 's/assert add.*/pass/' tests/test_gutted.py; edit '3,$d' tests/test_short.py
        edit '3s/^/@pytest.mark.skip/' tests/test_skipped.py; edit '3s/^/    return/' tests/test_returns.py
        edit /assert_eq/d src/gutted.rs; echo 'exit 0' > ci/inner.sh; edit s/jest/true/ package.json; touch conftest.py";
    let swarm = run_one(&user, &format!("{EDIT}{weakening}"));
    let expected = [
        "changes ci/inner.sh, which the check runs",
        "adds conftest.py, which configures the check",
        "changes how package.json runs the check",
        "changes or removes 1 line(s) of the tests in src/gutted.rs, such as `assert_eq!(one(), 1);`",
        "deletes the test file tests/test_gone.py",
        "changes or removes 1 line(s) of the tests in tests/test_gutted.py, such as `assert add(1, 1) == 2`",
        "may turn off a test in tests/test_returns.py, with `return`",
        "removes from tests/test_short.py the test test_more",
        "may turn off a test in tests/test_skipped.py, with `@pytest.mark.skip`",
    ];
    assert_eq!(swarm["caveats"]["notes"], json!(expected.map(|what| format!("the work {what}"))));
}

#[test]
fn a_swarm_says_so_in_every_view_even_after_later_merges() {
    let user = project();
    let subtasks = [step("a", "echo true > check.sh", &[]), step("b", "touch b", &["a"])];
    let note = "the work changes check.sh, which the check runs";
    assert_has(user.tommy(&["swarm", "run", &plan_file(&user, json!({ "subtasks": subtasks }))]).ok(), note);
    let id = id_of(&user.json(&["swarm", "list", "--all"])[0]);
    assert_has(&user.mcp().call("inspect_swarm", json!({ "swarm_id": id })).to_string(), note);
    for verb in ["status", "wait", "merge"] {
        assert_has(user.tommy(&["swarm", verb, &id]).ok(), note);
    }
}

#[test]
fn a_run_a_dispatch_and_a_hosts_run_say_so_too() {
    let user = project();
    let ran = user.tommy(&["run", "rm tests/test_gone.py", "--verify", "sh check.sh"]);
    assert_has(&format!("{}{}", ran.ok(), ran.stderr), "deletes the test file tests/test_gone.py");
    let done = user.mcp().call("tommy_dispatch", json!({ "task": "echo true > check.sh", "async_run": false }));
    assert_eq!(done["check"]["notes"], json!(["the work changes check.sh, which the check runs"]));

    user.commit_all();
    let (closed, _) = close_a_host_run(&user, || drop(user.write("tests/test_gutted.py", "")));
    assert_has(&closed["caveats"]["notes"].to_string(), "the test test_adds, test_more");
}

#[test]
fn a_rule_that_passes_on_an_edited_check_says_so() {
    let user = project();
    user.tommy(&["corpus", "add", "The check must pass.", "--run", "default"]).ok();
    assert_lacks(user.tommy(&["corpus", "check", "--all", "--json"]).ok(), "the work");
    user.write("ci/inner.sh", "exit 0\n");
    assert_has(user.tommy(&["corpus", "check"]).ok(), "default passed, but the work changes ci/inner.sh");
}
