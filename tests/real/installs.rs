//! Tommy as it is installed, with nothing of the checkout in reach.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::support::{Harness, Model, Step};
use crate::support::{Ran, Sandbox, assert_has, files_under};

/// `tests/real/from-source` names its own install. Otherwise this is the .deb.
#[test]
#[ignore = "needs dpkg and the real harness"]
fn an_installed_copy_runs_the_tour_and_a_real_session() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model);
    let bin = env::var_os("TOMMY_TEST_INSTALLED").map_or_else(|| install_deb(&user).join("bin"), PathBuf::from);
    let tommy = |args: &[&str]| Ran::of(user.outside(bin.join("tommy")).args(args)).ok().to_owned();

    assert_has(&tommy(&["tour"]), "That was the real daemon");

    let note = json!({ "content": "The greeting is reviewed every spring" });
    let edit = Harness::Claude.write(user.project.join("hello.txt"), "hello\n");
    model.script([edit, Harness::Claude.tommy("tommy_remember", note), Step::say("The greeting is in place.")]);
    assert_has(&tommy(&["run", "Add the greeting file", "--harness", "claude"]), "The greeting is in place.");
    assert_eq!(user.read("hello.txt"), "hello\n");
    assert_has(&tommy(&["recall", "greeting"]), "reviewed every spring");
    assert_eq!(Path::new(&format!("/proc/{}/exe", user.daemon_pid())).read_link().unwrap(), bin.join("tommyd"));
}

#[test]
#[ignore = "needs dpkg"]
fn the_deb_has_units_man_pages_and_completions_and_leaves_nothing_behind() {
    let user = Sandbox::new();
    let usr = install_deb(&user);
    assert_has(&user.read(usr.join("lib/systemd/user/tommyd.service")), "ExecStart=/usr/bin/tommyd");
    for file in [
        "lib/systemd/user/tommyd.socket",
        "share/man/man1/tommy-swarm-run.1.gz",
        "share/bash-completion/completions/tommy",
        "share/zsh/vendor-completions/_tommy",
        "share/fish/vendor_completions.d/tommy.fish",
    ] {
        assert!(usr.join(file).metadata().is_ok_and(|found| found.len() > 0), "{file} is missing");
    }
    dpkg(&user, &["--purge", "tommy-orchestrator"]);
    assert_eq!(files_under(&usr), Vec::<PathBuf>::new());
}

/// Installs into a root of the sandbox's own, and gives its `usr`.
fn install_deb(user: &Sandbox) -> PathBuf {
    let binaries = Path::new(env!("CARGO_BIN_EXE_tommy")).parent().unwrap();
    let mut build = user.outside(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/build-deb"));
    let package = Ran::of(build.arg(binaries).arg(&user.root)).ok().trim().to_owned();
    user.write(user.root.join("system/var/lib/dpkg/status"), "");
    dpkg(user, &["--install", &package]);
    user.root.join("system/usr")
}

fn dpkg(user: &Sandbox, args: &[&str]) {
    let root = user.root.join("system");
    let mut dpkg = user.outside("dpkg");
    dpkg.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").arg("--root").arg(&root).arg("--log").arg(root.join("log"));
    // That root is empty, so it has no C library on record. Some systems are set to skip man pages.
    Ran::of(dpkg.args(["--force-depends", "--force-not-root", "--path-include=*"]).args(args)).ok();
}
