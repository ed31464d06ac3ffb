//! Seeded runs of an agent's git commands, held to the invariant in `daemon/src/swarm/capture`.

use std::ops::Range;

use super::*;
use crate::support::Ran;

/// Each writes the token `@` once, and prints it if that worked. None overwrites an earlier one.
const WRITES: [&str; 8] = [
    "test -e README.md && echo @ >> README.md",
    "echo @ > @.txt",
    "mkdir -p src/@ && echo @ > 'src/@/ü x.txt'",
    "echo @ > @.csv && git add -f @.csv",
    "test -e table.csv && echo @ >> table.csv && git mv table.csv @.csv",
    r"test -e run.bat && printf '@\r\n' >> run.bat",
    "test -e model.bin && echo @ >> model.bin",
    "echo @ > @.bin",
];
/// It can only come last, since `git stash` itself destroys such an edit.
const HIDDEN_WRITE: &str =
    "git update-index --assume-unchanged local.cfg && echo hidden >> local.cfg && echo hidden >&3";
/// After these the files still hold all of the work.
const HABITS: [&str; 6] = [
    "git add -A",
    "git add -A; git commit -m work",
    "git commit -am work",
    "git switch -c topic-@",
    "git commit -am work && git commit --amend -m better",
    "git commit -am work && git reset --soft HEAD~",
];
const WANDERINGS: [&str; 10] = [
    "git stash",
    "git stash -u",
    "git stash pop",
    "git commit -am work; git switch -c old-@ old",
    "git checkout --detach main",
    "git add -A; git commit -m work; git checkout --detach main",
    "git commit -am work; git merge --no-edit old",
    "git commit -am work; git rebase old",
    "git submodule update --init && test -e vendor/parser/limits && echo @ >> vendor/parser/limits && echo @ >&3",
    "test -e vendor/parser/.git && git -C vendor/parser commit -am work",
];
/// No command changes these, so they are in every result as they were.
const BYSTANDERS: [&str; 5] = ["newer.txt", "vendor/lib.c", "vendor/parser", ".gitignore", ".gitattributes"];

#[test]
fn no_sequence_of_git_commands_loses_work() {
    check(team(), "", 0..24);
}

pub fn add_submodule(user: &Sandbox) {
    user.git(&["config", "--global", "protocol.file.allow", "always"]);
    user.write(user.repository("parser").join("limits"), "10\n");
    user.git(&["-C", "../parser", "add", "-A"]);
    user.git(&["-C", "../parser", "commit", "-qm", "Start"]);
    user.git(&["submodule", "-q", "add", "../parser", "vendor/parser"]);
    user.commit_all();
}

/// `attributes` are further lines for `.gitattributes`. `TOMMY_TEST_SEEDS=N` tries the first N seeds instead.
pub fn check(user: Sandbox, attributes: &str, seeds: Range<u64>) {
    let seeds = std::env::var("TOMMY_TEST_SEEDS").map_or(seeds, |count| 0..count.parse().unwrap());
    let user = user.conf("SWARM_RETRIES=0");
    make_repository(&user, attributes);
    let mut failures = 0;
    for seed in seeds {
        let wanders = seed % 3 != 0;
        let script = script(seed, wanders);
        let swarm = run(&user, json!({ "subtasks": [step("a", &script, &[])] }));
        let context = format!("seed {seed}:\n{script}\n{swarm:#}");
        let is_completed = swarm["state"] == "completed";
        assert!(is_completed || wanders, "{context}");
        failures += usize::from(!is_completed);

        let branch = swarm["branch"].as_str().unwrap();
        let changes = user.git(&[&["diff", "--stat", "main", branch, "--"][..], &BYSTANDERS].concat());
        assert_eq!(changes, "", "{context}");
        user.git(&["stash", "clear"]);
        let result = shell(&user, &format!("git archive {branch} | tar -xO"));
        assert!(!result.contains("<<<<<<<"), "{context}");
        let found = if is_completed { result } else { all_that_is_named(&user, &swarm) };
        for token in user.read(user.root.join("written")).lines() {
            assert!(found.contains(token), "{token} is lost with {context}");
        }
    }
    assert!(failures > 0, "no sequence left work anywhere but in its files");
}

fn make_repository(user: &Sandbox, attributes: &str) {
    user.write("vendor/lib.c", "int a;\r\nint b;\r\n");
    user.write("table.csv", "apple,3\npear,4\nplum,5\nquince,6\n");
    user.write("local.cfg", "port\n");
    add_submodule(user);
    user.write(".gitignore", "*.csv\n");
    user.write(".gitattributes", format!("*.c text eol=lf\n*.bat text eol=crlf\n{attributes}\n"));
    user.write("run.bat", "echo\r\n");
    user.write("model.bin", "weights\n");
    // The vendored file stays as it was committed, against the new rules.
    shell(user, "git update-index --assume-unchanged vendor/lib.c; git add -A; git commit -qm Rules");
    shell(user, "git switch -qc old; echo rival >> README.md; git commit -qam Rival; git switch -q main");
    user.write("newer.txt", "newer\n");
    user.commit_all();
}

fn script(seed: u64, wanders: bool) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut lines = vec!["exec 3> $SANDBOX/written > /dev/null 2>&1".to_owned()];
    for number in 0..random.usize(4..12) {
        let line = match random.u8(..if wanders { 3 } else { 2 }) {
            kind if kind == 0 || number == 0 => format!("{} && echo @ >&3", random.choice(WRITES).unwrap()),
            1 => random.choice(HABITS).unwrap().to_owned(),
            _ => random.choice(WANDERINGS).unwrap().to_owned(),
        };
        lines.push(line.replace('@', &format!("w{seed}x{number}w")));
    }
    if random.u8(..4) == 0 {
        lines.push(HIDDEN_WRITE.to_owned());
    }
    lines.join("\n") + "\ntrue"
}

/// The content of the refs and the folder that the swarm's status names.
fn all_that_is_named(user: &Sandbox, swarm: &Value) -> String {
    let status = format!("{} {}", subtask(swarm, "a")["saved_work"], swarm["kept"]["a"]);
    let content = |name: &str| match name {
        _ if name.starts_with("refs/") => {
            // The commit of a stash's untracked files has no .gitattributes of its own.
            let show = "git archive --worktree-attributes $each | tar -xO";
            shell(user, &format!("for each in $(git rev-list {name} ^main); do {show}; done"))
        }
        _ if name.starts_with('/') => shell(
            user,
            &format!("cd {name}; grep -rhI w .; ! test -e vendor/parser/.git || git -C vendor/parser log -p --reflog"),
        ),
        _ => String::new(),
    };
    status.split([' ', '"']).map(content).collect()
}

fn shell(user: &Sandbox, script: &str) -> String {
    Ran::of(user.outside("sh").args(["-c", script])).ok().to_owned()
}
