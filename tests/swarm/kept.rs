//! Whatever an agent wrote is in the result, or is kept and named.

use super::*;
use crate::support::{assert_has, assert_lacks};

fn one(user: &Sandbox, script: &str) -> Value {
    run(user, json!({ "subtasks": [step("a", script, &[])] }))
}

fn reason(swarm: &Value) -> &str {
    subtask(swarm, "a")["reason"].as_str().unwrap_or_else(|| panic!("{swarm:#}"))
}

/// What follows `before` in the text, up to a colon or a space.
fn word_after<'a>(text: &'a str, before: &str) -> &'a str {
    let (_, rest) = text.split_once(before).unwrap_or_else(|| panic!("no {before:?} in {text}"));
    rest.split([':', ' ']).next().unwrap()
}

/// `old` lacks `newer.txt`.
fn with_an_older_branch() -> Sandbox {
    let user = team();
    user.git(&["branch", "old"]);
    user.write("newer.txt", "newer\n");
    user.commit_all();
    user
}

#[test]
fn work_inside_a_submodule_is_kept_with_its_history() {
    let user = team();
    random_git::add_submodule(&user);
    let edit = "git submodule -q update --init; echo 4096 > vendor/parser/limits; echo raised >> README.md";
    for ending in ["", "git -C vendor/parser commit -qam Raise; git commit -qam Pin"] {
        let swarm = one(&user, &format!("{edit}; {ending}"));
        assert_states(&swarm, "failed", "failed");
        assert_has(reason(&swarm), "vendor/parser is a submodule with");
        assert_eq!(user.git(&["diff", "main", swarm["branch"].as_str().unwrap()]), "");
        user.json(&["swarm", "clean", &id_of(&swarm)]);
        let kept = format!("{}/vendor/parser", word_after(reason(&swarm), "kept in "));
        assert_eq!(user.read(format!("{kept}/limits")), "4096\n");
        assert_eq!(user.git(&["-C", &kept, "log", "-1", "--format=%s"]) == "Raise", !ending.is_empty());
    }
}

#[test]
fn a_submodule_may_be_read_or_moved_to_a_commit_that_its_remote_has() {
    let user = team();
    random_git::add_submodule(&user);
    assert_states(&one(&user, "git submodule -q update --init; cp vendor/parser/limits seen"), "completed", "merged");
    user.git(&["-C", "../parser", "commit", "-q", "--allow-empty", "-m", "Newer"]);
    let swarm = one(&user, "git submodule -q update --init --remote");
    assert_states(&swarm, "completed", "merged");
    let pin = user.git(&["rev-parse", &format!("{}:vendor/parser", swarm["branch"].as_str().unwrap())]);
    assert_eq!(pin, user.git(&["-C", "../parser", "rev-parse", "HEAD"]));
}

#[test]
fn ignored_files_that_were_moved_added_or_asked_for_are_merged_and_others_are_kept() {
    let user = team();
    user.write("a.csv", "apple,3\n");
    user.write("b.csv", "pear,4\n");
    user.commit_all();
    user.write(".gitignore", "*.csv\nout/\n__pycache__/\n");
    user.commit_all();
    let script = "git mv a.csv prices.csv; mv b.csv fruit.csv; echo f > forced.csv; git add -f forced.csv
        git commit -qm mine; mkdir out __pycache__; touch __pycache__/x.pyc
        for name in named.csv out/named scratch.csv out/scratch; do echo $name > $name; done";
    let asked = with(step("a", script, &[]), "target_files", ["named.csv", "out/named"]);
    let swarm = run(&user, json!({ "subtasks": [asked] }));
    assert_states(&swarm, "completed", "merged");
    assert_eq!(
        files_on_branch(&user, &swarm),
        ".gitignore README.md forced.csv fruit.csv named.csv out/named prices.csv"
    );
    let shown = user.tommy(&["swarm", "status", &id_of(&swarm)]).stdout.replace('\n', " ");
    assert_has(&shown, "out/scratch, scratch.csv");
    assert_lacks(&shown, "x.pyc");
    assert_eq!(user.read(format!("{}/out/scratch", word_after(&shown, "They are in "))), "out/scratch\n");
}

#[test]
fn switching_to_an_older_branch_deletes_no_newer_file() {
    let user = with_an_older_branch();
    let swarm = one(&user, "git switch -q old; echo work > mine.txt");
    assert_states(&swarm, "failed", "failed");
    assert_eq!(files_on_branch(&user, &swarm), "README.md newer.txt");
    let saved = subtask(&swarm, "a")["saved_work"].as_str().unwrap();
    assert_eq!(user.git(&["diff", "--name-status", "main", saved]), "A\tmine.txt");
}

#[test]
fn stashes_and_commits_elsewhere_are_kept_and_named_even_after_a_resume() {
    for hide in [
        "git stash -q",
        "git switch -qc side; git commit -qam side; git checkout -q --detach main; git branch -qD side",
    ] {
        let user = team();
        let swarm = one(&user, &format!("[ $TRY = 2 ] || {{ echo hidden >> README.md; {hide}; }}; touch seen"));
        assert_states(&swarm, "failed", "failed");
        let kept = word_after(reason(&swarm), "its files: ");
        let resumed = user.json(&["swarm", "resume", &id_of(&swarm)]);
        assert_has(&resumed["kept"]["a"].to_string(), kept);
        user.git(&["stash", "clear"]);
        user.json(&["swarm", "merge", &id_of(&swarm)]);
        assert_eq!(user.json(&["swarm", "clean", &id_of(&swarm)])["kept"], json!([kept]));
        user.git(&["gc", "-q", "--prune=now"]);
        assert_eq!(user.git(&["show", &format!("{kept}:README.md")]), "# App\nhidden");
    }
}

#[test]
fn the_users_stash_and_another_agents_are_not_held_against_an_agent() {
    let user = team();
    user.write("README.md", "the user's\n");
    user.git(&["stash", "-q"]);
    let subtasks = [
        step(
            "a",
            "await stashed; git switch -qc topic; touch a; git add a; git commit -qm a; git commit -q --amend -m b",
            &[],
        ),
        step("b", "echo b >> README.md; git stash -q; touch $SANDBOX/stashed", &[]),
    ];
    assert_states(&run(&user, json!({ "subtasks": subtasks })), "failed", "merged failed");
}

#[test]
fn conflict_markers_are_sent_back_and_never_merged() {
    let user = with_an_older_branch();
    user.git(&["switch", "-q", "old"]);
    user.write("newer.txt", "rival\n");
    user.commit_all();
    user.git(&["switch", "-q", "main"]);
    let script = "if [ $TRY = 1 ]; then git merge old; git commit -qam Merge; else echo both > newer.txt; fi";
    let swarm = one(&user, script);
    assert_states(&swarm, "completed", "merged");
    assert_eq!(on_branch(&user, &swarm, "newer.txt"), "both");
    assert_has(&prompt(&user, "a", 2), "conflict markers in newer.txt");
}

#[test]
fn a_vendored_file_with_crlf_is_not_taken_for_the_agents_change() {
    let user = team().conf("SWARM_RETRIES=0");
    user.write("vendor/lib.c", "int a;\r\nint b;\r\n");
    user.commit_all();
    user.write(".gitattributes", "*.c text eol=lf\n");
    user.git(&["add", ".gitattributes"]);
    user.git(&["commit", "-qm", "Rules"]);
    let attempt = |script: &str| run(&user, json!({ "do_not_touch": "vendor/", "subtasks": [step("a", script, &[])] }));
    for script in ["touch new", "touch new vendor/lib.c; git add -A; git commit -qm all"] {
        let swarm = attempt(script);
        assert_states(&swarm, "completed", "merged");
        assert_eq!(subtask(&swarm, "a")["touched_files"], json!(["new"]));
    }
    assert_has(reason(&attempt("echo 'int c;' >> vendor/lib.c")), "do_not_touch");
}

#[test]
fn cleaning_keeps_a_branch_that_only_a_detached_head_or_a_rebase_has() {
    let user = team();
    let swarm = one(&user, "echo swarm > README.md");
    let branch = swarm["branch"].as_str().unwrap();
    let assert_kept =
        || assert_eq!(user.json(&["swarm", "clean", &id_of(&swarm)])["kept"], json!([format!("refs/heads/{branch}")]));
    user.git(&["switch", "-q", "--detach", branch]);
    assert_kept();
    user.git(&["-c", "sequence.editor=sed -i.old s/^pick/edit/", "rebase", "-qi", "main", branch]);
    assert_kept();
    user.git(&["rebase", "--continue"]);
    assert_eq!(on_branch(&user, &swarm, "README.md"), "swarm");
}
