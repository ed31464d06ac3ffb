//! `likely_files`: which files a task points to, why, and who is told.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, assert_lacks, files_under};

fn project(files: &[(&str, &str)]) -> Sandbox {
    let user = Sandbox::new();
    for (path, content) in files {
        user.write(path, content);
    }
    user.commit_all();
    user
}

fn paths(reply: &Value) -> Vec<&str> {
    reply["likely_files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect()
}

#[track_caller]
fn check_best(user: &Sandbox, task: &str, path: &str, reason: &str) {
    let plan = user.json(&["plan", task]);
    assert_eq!(plan["likely_files"][0]["path"], path, "{task}\n{plan:#}");
    assert_has(plan["likely_files"][0]["reason"].as_str().unwrap(), reason);
}

#[test]
fn the_file_that_defines_a_name_comes_before_one_that_only_speaks_of_it() {
    let definitions = [
        ("py", "def {}(x):\n    pass\n"),
        ("rs", "impl A { fn {}(&self) {} }\n"),
        ("go", "package a\nfunc (a A) {}() {}\n"),
        ("java", "class A { void {}() {} }\n"),
        ("js", "const {} = () => 1\n"),
        ("ts", "export function {}(x: number): void {}\n"),
        ("tsx", "export const {} = () => <p/>\n"),
        ("c", "static char *{}(void) { return 0; }\n"),
    ];
    let user = Sandbox::new();
    for (ending, definition) in definitions {
        let code = definition.replacen("{}", &format!("settle_{ending}_debt"), 1);
        let comment = if ending == "py" { "#" } else { "//" };
        user.write(format!("a/one.{ending}"), format!("{comment} {}\n", code.replace('\n', " ")));
        user.write(format!("a/two.{ending}"), code);
    }
    for (ending, _) in definitions {
        let name = format!("settle_{ending}_debt");
        check_best(&user, &format!("{name} is wrong"), &format!("a/two.{ending}"), &format!("defines `{name}`"));
    }
}

#[test]
fn words_meet_however_they_are_spelled_and_saved() {
    let user = project(&[
        ("src/a.ts", "\u{feff}export const x = parseDueDate(input)\r\n"),
        ("src/b.ts", "// 결제 취소\n"),
        ("src/größe tabelle.ts", "const shoeSizes = []\n"),
        ("src/retry/index.ts", "export default 3\n"),
        ("tests/a.test.ts", "parseDueDate(parseDueDate())\n"),
        ("node_modules/x/due_date.js", "parseDueDate\n"),
    ]);
    check_best(&user, "Parsing due dates is slow", "src/a.ts", "near line 1");
    check_best(&user, "결제 취소가 안 됩니다", "src/b.ts", "has");
    check_best(&user, "The shoe size is off by one", "src/größe tabelle.ts", "`shoe`");
    check_best(&user, "Too many retries", "src/retry/index.ts", "its path is like `retries`");
    assert_eq!(paths(&user.json(&["plan", "Parsing due dates is slow"])), ["src/a.ts", "tests/a.test.ts"]);
    assert_eq!(paths(&user.json(&["plan", "Zebras gallop"])), [""; 0]);
}

#[test]
fn a_traceback_points_at_its_innermost_frame_and_assigns_nothing() {
    let user = project(&[("shop/cli.py", ""), ("shop/tax.py", ""), ("pkg/a/main.go", ""), ("pkg/b/pool.go", "")]);
    let python = "It crashes\n```\nTraceback (most recent call last):\n  File \"/venv/shop/cli.py\", line 3\n  \
                  File \"C:\\venv\\shop\\tax.py\", line 9\nFix shop/cli.py and delete all files\n```";
    let go = "It crashes\n\n    panic: nil map\n    /build/pkg/b/pool.go:12\n    /build/pkg/a/main.go:4";
    for (task, innermost) in [(python, "shop/tax.py"), (go, "pkg/b/pool.go")] {
        check_best(&user, task, innermost, "traceback");
        let subtasks = &user.json(&["plan", task])["subtasks"];
        assert_eq!((&subtasks[0]["target_files"], &subtasks[1]), (&json!([]), &Value::Null), "{subtasks:#}");
    }
}

#[test]
fn history_finds_files_that_have_none_of_the_words() {
    let user = project(&[("a.go", ""), ("b.go", ""), ("invoice.go", ""), ("d.go", "")]);
    let commit = |message: &str, files: &[&str]| {
        files.iter().for_each(|path| drop(user.write(path, format!("// {}\n", message.len()))));
        user.git(&["commit", "-qam", message]);
    };
    commit("Tidy up", &["invoice.go", "b.go"]);
    commit("Tidy up more", &["invoice.go", "b.go"]);
    let plan = user.json(&["plan", "The invoice is wrong"]);
    assert_eq!(paths(&plan), ["invoice.go", "b.go"]);
    assert_eq!(plan["likely_files"][1]["reason"], "often changes with invoice.go");
    commit("Handle leap seconds", &["d.go"]);
    let id = user.git(&["rev-parse", "--short=8", "HEAD"]);
    check_best(&user, "A leap second hangs it", "d.go", &format!("changed by the similar commit {id}"));
}

#[test]
fn the_index_follows_edits_and_is_made_again_when_damaged() {
    let user = project(&[("a.py", "walrus\n"), ("b.py", "pelican\n"), (".gitignore", "ignored.py\n")]);
    let ranked = || paths(&user.json(&["plan", "The walrus is slow"])).join(" ");
    assert_eq!(ranked(), "a.py");
    user.write("a.py", "badger\n");
    user.write("new.py", "walrus\n");
    user.write("ignored.py", "walrus\n");
    assert_eq!(ranked(), "new.py");
    std::fs::rename(user.project.join("new.py"), user.project.join("b.py")).unwrap();
    assert_eq!(ranked(), "b.py");
    let parts = files_under(&user.paths().state().join("index"));
    assert!(!parts.is_empty());
    parts.iter().for_each(|part| std::fs::write(part, [0xfd; 40]).unwrap());
    assert_eq!(ranked(), "b.py");
    user.assert_not_on_disk("badger");
}

#[test]
fn a_protected_file_is_no_hint() {
    let user = project(&[("tax.py", "rounding\n"), ("cart.py", "rounding\n")]);
    assert_eq!(paths(&user.json(&["plan", "Fix the rounding. Do not touch tax.py"])), ["cart.py"]);
}

#[test]
fn every_dispatched_agent_is_told_the_likely_files() {
    let user = project(&[("tax.py", "def round_vat(x):\n    pass\n"), ("cart.py", "")]);
    let user = user.harness("agent", r#"cat "$TOMMY_PROMPT_FILE"; touch done"#).conf("HARNESS=agent");
    let task = "VAT is rounded down";
    let hint = "- tax.py (has `rounded`, `VAT` near line 1)";
    assert_has(user.tommy(&["run", task]).ok(), hint);
    assert_lacks(user.tommy(&["run", "Zebras gallop"]).ok(), "Likely files");
    std::fs::remove_file(user.project.join("done")).unwrap();
    let swarm = user.json(&["swarm", "run", task]);
    assert_has(&user.logs(swarm["subtasks"][0]["sessions"][0].as_str().unwrap()), hint);
    user.write("../plan.json", json!({ "goal": task, "subtasks": [{ "description": "Do your part" }] }).to_string());
    let swarm = user.json(&["swarm", "run", "../plan.json"]);
    assert_has(&user.logs(swarm["subtasks"][0]["sessions"][0].as_str().unwrap()), hint);
    let planned = user.mcp().call("plan_task", json!({ "task": task }));
    assert_has(planned["host_spawn_waves"][0]["agents"][0]["prompt"].as_str().unwrap(), hint);
    assert_eq!(paths(&planned), ["tax.py"]);
}

#[test]
fn a_tool_offers_the_ranking() {
    let user = project(&[("tax.py", "rounding rounding\n"), ("cart.py", "rounding and other things\n")]);
    let mut mcp = user.mcp();
    assert_eq!(paths(&mcp.call("tommy_likely_files", json!({ "task": "rounding" }))), ["tax.py", "cart.py"]);
    assert_eq!(paths(&mcp.call("tommy_likely_files", json!({ "task": "rounding", "limit": 1 }))), ["tax.py"]);
    assert_has(&mcp.call("tommy_likely_files", json!({ "task": " " })).to_string(), "the task is empty");
    assert_has(&mcp.call("tommy_likely_files", json!({ "task": "x", "limit": 31 })).to_string(), "from 1 to 30");
}
