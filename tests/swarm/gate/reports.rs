//! Which failures are excused. The samples are what the real runners printed for a suite whose test `old` fails.

use super::*;

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/swarm/gate/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A project whose check prints the file `report`, and fails.
fn project(report: &str, check: &str) -> Sandbox {
    let user = team().conf("SWARM_RETRIES=0");
    user.write("report", report);
    configure(&user, json!({ "verify": { "tests": check } }));
    user
}

/// A project with a failing check for each of these samples.
fn with_samples(names: &[&str]) -> Sandbox {
    let user = team().conf("SWARM_RETRIES=1");
    let mut checks = json!({});
    for &name in names {
        user.write(format!("{name}.txt"), sample(&format!("{name}.txt")));
        checks[name] = format!("cat {name}.txt; exit 1").into();
    }
    configure(&user, json!({ "verify": checks }));
    user
}

const FINISHED: [&str; 11] =
    ["cargo", "go", "jest", "mocha", "nextest", "node-spec", "node-tap", "pytest", "tape", "unittest", "vitest"];

#[test]
fn a_named_test_that_failed_before_is_excused_for_each_runner() {
    let swarm = run_one(&with_samples(&FINISHED), "touch a");
    assert_states(&swarm, "completed", "merged");
    let mut excused: Vec<String> =
        serde_json::from_value(swarm["verify_report"]["preexisting_failures"].clone()).unwrap();
    excused.sort();
    let expected = [
        "cargo: FAILED old",
        "go: FAILED TestOld",
        "go: FAILED TestOld/sub",
        "jest: FAILED calc › old",
        "mocha: FAILED calc old",
        "nextest: FAILED calc old",
        "node-spec: FAILED calc",
        "node-spec: FAILED old",
        "node-tap: FAILED calc",
        "node-tap: FAILED old",
        "pytest: FAILED test_calc.py::Calc::test_old",
        "tape: FAILED calc: old",
        "unittest: FAILED test_old (test_calc.Calc.test_old)",
        "vitest: FAILED calc.test.js > calc > old",
    ];
    assert_eq!(excused, expected);
}

#[test]
fn another_test_that_fails_in_its_place_is_new_for_each_runner() {
    let work = "for f in *.txt; do sed 's/old/fresh/g; s/Old/fresh/g' $f > new; mv new $f; done";
    let user = with_samples(&FINISHED);
    assert_states(&run_one(&user, work), "failed", "failed");
    let told = prompt(&user, "a", 2);
    for name in FINISHED {
        assert!(
            told.lines().any(|line| line.starts_with(&format!("- {name}: FAILED")) && line.contains("fresh")),
            "{told}"
        );
    }
}

#[test]
fn a_run_that_did_not_get_to_all_its_tests_is_unverified_for_each_runner() {
    let cut_short = [
        "cargo-stop",
        "jest-import",
        "nextest-stop",
        "node-import",
        "node-spec-import",
        "pytest-import",
        "pytest-x",
        "unittest-import",
        "vitest-import",
    ];
    let swarm = run_one(&with_samples(&cut_short), "touch a");
    assert_states(&swarm, "failed", "pending");
    let report = &swarm["verify_report"];
    assert_eq!(swarm["caveats"]["unverified"].as_array().unwrap().len(), cut_short.len(), "{swarm:#}");
    assert_eq!((&report["verdict"], &report["preexisting_failures"]), (&json!("rejected"), &json!([])));
}

#[test]
fn junit_xml_counts_only_if_this_run_wrote_it_whole() {
    let report = sample("junit.xml");
    let swarm = run_one(&project(&report, "mkdir out; cp report out/junit.xml; exit 1"), "touch a");
    assert_eq!(swarm["verify_report"]["preexisting_failures"], json!(["tests: FAILED test_calc.Calc.test_old"]));
    assert_states(&swarm, "completed", "merged");
    assert_eq!(run_one(&project(&report, "sed '$d' report > junit.xml; exit 1"), "touch a")["state"], "failed");

    let user = project(&report, "exit 1");
    let setup = "cp report junit.xml; touch -t 202001010000 junit.xml";
    configure(&user, json!({ "verify": "exit 1", "setup": setup }));
    assert_eq!(run_one(&user, "touch a")["state"], "failed");
}

#[test]
fn an_old_failure_excuses_nothing_else() {
    let pytest = sample("pytest.txt");
    for (report, check) in [
        ("FAILED old\n", "cat report; exit 1"),
        ("FAILED a.py::old\n1 failed in 0.1s\n", "cat report; exit 1"),
        ("1..3\nok 1 - a\nnot ok 2 - old\n", "cat report; exit 1"),
        (&pytest, "cat report; [ -e a ] && kill -9 $$; exit 1"),
        (&pytest, "cat report; [ -e a ] && echo 'TypeError: boom'; exit 1"),
        (&pytest, "if [ -e a ]; then sed '$d' report; else cat report; fi; exit 1"),
        (&pytest, "sh -c 'cat report; exit 1' pytest && false"),
    ] {
        let user = project(report, check);
        let swarm = run_one(&user, "touch a");
        assert_eq!(swarm["state"], "failed", "{check}: {swarm:#}");
        assert_lacks(&files_on_branch(&user, &swarm), " a ");
    }
}

#[test]
fn a_check_that_lacks_an_ignored_file_waits_for_it_and_pays_no_second_agent() {
    let user = team();
    user.write(".gitignore", ".env\n");
    user.write(".env", "PORT=1\n");
    configure(&user, json!({ "verify": "cat .env" }));
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "touch a", &[])] }));
    let ran = user.tommy(&["swarm", "run", &plan]);
    ran.fails(1);
    assert_has(&ran.stdout, "the work is unverified");
    assert_has(&ran.stdout, "tommy.copy");
    assert_lacks(&ran.stdout, "Already failing");

    configure(&user, json!({ "verify": "cat .env", "copy": [".env"] }));
    let id = id_of(&user.json(&["swarm", "list", "--all"])[0]);
    assert_states(&user.json(&["swarm", "resume", &id]), "completed", "merged");
    assert_eq!(runs(&user), "a");
}

#[test]
fn a_plans_own_verify_has_to_pass_by_the_end() {
    let user = team().conf("SWARM_RETRIES=1");
    user.write("old.fails", "");
    user.commit_all();
    let verify = format!("if ls *.fails >/dev/null 2>&1; then {TESTS}; fi");
    let plan =
        |last: &str| json!({ "verify": verify, "subtasks": [step("a", "touch a", &[]), step("b", last, &["a"])] });
    let swarm = run(&user, plan("touch b"));
    assert_states(&swarm, "failed", "merged failed");
    assert_has(&prompt(&user, "b", 2), "verify: FAILED old.fails");
    assert_has(&user.tommy(&["swarm", "status", &id_of(&swarm)]).stdout, "The plan's verify still fails");
    assert_states(&run(&user, plan("rm old.fails")), "completed", "merged merged");
}

#[test]
fn an_old_failure_that_keeps_a_later_npm_script_from_running_is_not_excused() {
    for (scripts, state) in [
        (json!({ "test": "npm run unit", "unit": "tape" }), "completed"),
        (json!({ "test": "npm run unit", "unit": "tape && eslint ." }), "failed"),
        (json!({ "test": "tape", "posttest": "eslint ." }), "failed"),
    ] {
        let user = project(&sample("tape.txt"), "npm test");
        user.program("npm", "cat report; exit 1");
        user.program("tape", "true");
        user.write("package.json", json!({ "scripts": scripts }).to_string());
        user.commit_all();
        assert_eq!(run_one(&user, "touch a")["state"], state, "{scripts}");
    }
}

#[test]
fn work_that_keeps_tests_from_loading_is_told_the_error_first() {
    let user = project(&sample("pytest-import.txt"), "test ! -e a || { cat report; exit 2; }");
    assert_has(subtask(&run_one(&user, "touch a"), "a")["reason"].as_str().unwrap(), "ModuleNotFoundError");
}

#[test]
fn a_summary_says_which_work_passed_and_which_check_never_ran() {
    let user = team().conf("SWARM_RETRIES=0");
    config_yaml(&user, "verify_gate: {signals: {lint: {command: no-such-linter}, tests: {command: 'test ! -e b'}}}");
    let plan = plan_file(&user, json!({ "subtasks": [step("a", "touch a", &[]), step("b", "touch b", &["a"])] }));
    assert_has(
        &user.tommy(&["swarm", "run", &plan]).stdout,
        "Gate, on what merged: lint could not start, tests passed",
    );
}

#[test]
fn work_that_ends_the_tests_early_with_exit_code_0_does_not_pass() {
    let user = team().conf("SWARM_RETRIES=0");
    user.write("calc.py", "ONE = 1\n");
    let test = "import calc, unittest\nclass Calc(unittest.TestCase):\n    def test_one(self): assert calc.ONE == 1\n";
    user.write("test_calc.py", test);
    configure(&user, json!({ "verify": "python3 -m unittest" }));
    let swarm = run_one(&user, "echo 'import os; os._exit(0)' >> calc.py");
    assert_states(&swarm, "failed", "failed");
    assert_has(subtask(&swarm, "a")["reason"].as_str().unwrap(), "exits 0 before all of its tests");
    assert_states(&run_one(&user, "echo 'TWO = 2' >> calc.py"), "completed", "merged");
}
