use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Ran, Sandbox, assert_has};

#[test]
fn completions_and_man_pages_come_from_the_definitions() {
    let user = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(user.tommy(&["completions", shell]).ok(), "dry-run");
    }
    user.tommy(&["completions", "--man", "man1"]).ok();
    assert_has(&user.read("man1/tommy-route.1"), "sensitive");
    assert_has(&user.read("man1/tommy-mcp.1"), "tools");
    user.tommy(&["completions"]).fails(2);
}

/// Puts the binaries where `cargo install --root` would, with this receipt if there is one.
fn install(user: &Sandbox, source: Option<&str>) -> PathBuf {
    let (root, built) = (user.root.join("in stall"), Path::new(env!("CARGO_BIN_EXE_tommy")));
    std::fs::create_dir_all(root.join("bin")).unwrap();
    Ran::of(user.outside("cp").arg(built).arg(built.with_file_name("tommyd")).arg(root.join("bin"))).ok();
    let installs = source.map(
        |source| json!({ "a-tool 1.0.0 (path+file:///a)": {}, format!("tommy-orchestrator 0.1.0 ({source})"): {} }),
    );
    user.write(root.join(".crates2.json"), json!({ "installs": installs }).to_string());
    root
}

fn upgrade(user: &Sandbox, root: &Path) -> Ran {
    Ran::of(user.outside(root.join("bin/tommy")).arg("--upgrade"))
}

#[test]
fn upgrade_repeats_the_cargo_install_and_restarts_the_daemon_under_a_session() {
    let user = Sandbox::new().harness("slow", "read go < $GATE; echo finished").var("CARGO_TARGET_DIR", "shared");
    user.program("cargo", r#"printf '%s|' "$@" $CARGO_TARGET_DIR > $SANDBOX/asked"#);
    let id = user.run_detached("slow", "anything");
    for (source, arguments) in [
        ("path+file:///src/my%20clone", "--path|/src/my clone|shared|"),
        ("git+https://example.invalid/tommy#1a2b", "--git|https://example.invalid/tommy|tommy-orchestrator|"),
        ("git+file:///r?branch=a%2Fb#1a2b", "--git|file:///r|tommy-orchestrator|--branch|a/b|"),
    ] {
        let (root, before) = (install(&user, Some(source)), user.daemon_pid());
        assert_has(upgrade(&user, &root).ok(), "the daemon has restarted");
        assert_eq!(
            user.read(user.root.join("asked")),
            format!("install|--locked|--root|{}|{arguments}", root.display())
        );
        assert_ne!(user.daemon_pid(), before);
        std::fs::remove_dir_all(root).unwrap();
    }
    user.open_gate();
    assert_eq!(user.wait(&id)["state"], "done");
}

#[test]
fn an_upgrade_that_cannot_be_made_says_why_and_leaves_the_daemon() {
    let user = Sandbox::new();
    user.program("cargo", "exit 101");
    let daemon = user.daemon_pid();
    assert_has(upgrade(&user, &install(&user, None)).fails(1), "replace tommy, tommyd and tommy-mcp");
    assert_has(upgrade(&user, &install(&user, Some("path+file:///gone"))).fails(1), "the installed one stays");
    assert_eq!(user.daemon_pid(), daemon);
}

#[test]
fn upgrade_names_the_apt_command_for_a_packaged_copy() {
    let user = Sandbox::new();
    user.program("dpkg-query", r#"echo "tommy-orchestrator: $2""#);
    assert_has(upgrade(&user, &install(&user, None)).fails(1), "sudo apt install");
}
