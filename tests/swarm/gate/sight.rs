//! A check has to read the work, and not the user's checkout or an old build.

use std::os::unix::fs::symlink;

use super::*;
use crate::support::Ran;

const BREAK_IT: &str = "echo 'def (' >> src/calc/__init__.py";
const EXTEND_IT: &str = "echo 'TWO = 2' >> src/calc/__init__.py";

/// A package, and a real virtual environment that `install` puts it in, given the path of site-packages.
fn python_project(check: &str, install: &str) -> Sandbox {
    let user = team().conf("SWARM_RETRIES=0");
    user.write(".gitignore", ".venv\n");
    user.write("pyproject.toml", "[project]\nname = 'calc'\n");
    user.write("src/calc/__init__.py", "ONE = 1\n");
    let script = format!("python3 -m venv --without-pip .venv && site=$(echo .venv/lib/*/site-packages) && {install}");
    Ran::of(user.outside("sh").args(["-c", &script])).ok();
    let python = user.project.join(".venv/bin/python");
    configure(&user, json!({ "verify": format!("{check} {} -c 'import calc'", python.display()) }));
    user
}

const PATH_FILE: &str = r#"echo "$PWD/src" > $site/calc.pth"#;
/// As setuptools does it for a package that is not alone in its folder.
const FINDER: &str = r#"echo 'import finder' > $site/calc.pth && cat > $site/finder.py <<END
import sys, importlib.util as util
class Finder:
    def find_spec(name, path=None, target=None):
        return util.spec_from_file_location(name, "$PWD/src/calc/__init__.py") if name == "calc" else None
sys.meta_path.append(Finder)
END"#;

#[test]
fn python_imports_the_work_however_the_package_is_installed() {
    for install in [PATH_FILE, FINDER, "cp -R src/calc $site", "true"] {
        let mut user = python_project("", install);
        if install == "true" {
            let sources = user.project.join("src");
            user = user.var("PYTHONPATH", sources);
        }
        let broken = run_one(&user, BREAK_IT);
        assert_states(&broken, "failed", "failed");
        assert_has(subtask(&broken, "a")["reason"].as_str().unwrap(), "SyntaxError");
        assert_states(&run_one(&user, EXTEND_IT), "completed", "merged");
    }
}

#[test]
fn a_python_that_cannot_be_pointed_at_the_work_is_shown_not_to_read_it() {
    let swarm = run_one(&python_project("env -i", PATH_FILE), BREAK_IT);
    assert_eq!(swarm["state"], "failed");
    assert_has(swarm["reason"].as_str().unwrap(), "still passes with src/calc/__init__.py broken on purpose");
}

#[test]
fn the_users_own_sitecustomize_still_runs() {
    let user = team();
    user.write(user.root.join("own/sitecustomize.py"), "import os\nos.environ['OWN'] = 'yes'\n");
    let own = user.root.join("own");
    let user = user.var("PYTHONPATH", own);
    configure(&user, json!({ "verify": r#"python3 -c 'import os; os.environ["OWN"]'"# }));
    assert_states(&run_one(&user, "touch a"), "completed", "merged");
}

#[test]
fn the_links_of_a_node_workspace_lead_to_the_work() {
    let user = team().conf("SWARM_RETRIES=0");
    user.write(".gitignore", "node_modules\n");
    user.write("packages/calc/index.js", "good\n");
    user.write("node_modules/@app/other/index.js", "");
    let link = user.project.join("node_modules/@app/calc");
    symlink(user.project.join("packages/calc"), &link).unwrap();
    let verify = "test -e node_modules/@app/other/index.js && grep good node_modules/@app/calc/index.js";
    let setup = format!("ln -s {}/node_modules .", user.project.display());
    for way in [json!({ "copy": ["node_modules"] }), json!({ "setup": setup })] {
        configure(&user, with(way, "verify", verify));
        assert_states(&run_one(&user, "echo bad > packages/calc/index.js"), "failed", "failed");
        assert_states(&run_one(&user, "echo still good > packages/calc/index.js"), "completed", "merged");
        assert_eq!(link.read_link().unwrap(), user.project.join("packages/calc"));
    }
}

fn built_project() -> Sandbox {
    let user = team().conf("SWARM_RETRIES=0");
    user.write(".gitignore", "dist\n");
    user.write("src/calc.ts", "good\n");
    user.write("dist/calc.js", "good\n");
    user
}

const BUILD: &str = "mkdir -p dist; cp src/calc.ts dist/calc.js";
const TEST_THE_BUILD: &str = "grep good dist/calc.js";

#[test]
fn nothing_that_was_built_from_one_commit_is_left_for_the_next() {
    let lazily = format!("test -e dist || {{ {BUILD}; }}; {TEST_THE_BUILD}");
    for settings in [json!({ "setup": BUILD, "verify": TEST_THE_BUILD }), json!({ "verify": lazily })] {
        let user = built_project();
        configure(&user, settings);
        let subtasks = [step("a", "touch a", &[]), step("b", "echo bad > src/calc.ts", &["a"])];
        assert_states(&run(&user, json!({ "subtasks": subtasks })), "failed", "merged failed");
    }
}

#[test]
fn a_check_that_reads_a_copied_build_or_the_checkout_is_shown_not_to_read_the_work() {
    let user = built_project();
    let in_checkout = format!("cd {} && grep good src/calc.ts", user.project.display());
    for settings in [json!({ "copy": ["dist"], "verify": TEST_THE_BUILD }), json!({ "verify": in_checkout })] {
        configure(&user, settings);
        let swarm = run_one(&user, "echo bad > src/calc.ts");
        assert_eq!(swarm["state"], "failed");
        assert_has(swarm["reason"].as_str().unwrap(), "still passes with src/calc.ts broken on purpose");
    }
    configure(&user, json!({ "copy": ["dist"], "verify": format!("{BUILD}; {TEST_THE_BUILD}") }));
    let swarm = run_one(&user, "echo still good > src/calc.ts");
    assert_states(&swarm, "completed", "merged");
    assert_eq!(on_branch(&user, &swarm, "src/calc.ts"), "still good");
}

#[test]
fn a_run_names_a_build_that_is_older_than_its_work() {
    let user = built_project();
    user.commit_all();
    Ran::of(user.outside("touch").args(["-t", "202001010000", "dist/calc.js"])).ok();
    let session = user.json(&["run", "echo bad > src/calc.ts", "--verify", TEST_THE_BUILD]);
    assert_has(&session["check"]["notes"].to_string(), "dist/calc.js is older than src/calc.ts");
}
