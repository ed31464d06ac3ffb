//! A home on a file system that other machines can mount. bindfs stands in for sshfs, since both are FUSE.

use std::fs;

use crate::support::{Ran, Sandbox, assert_has};

struct Mounted<'a>(&'a Sandbox);

impl Drop for Mounted<'_> {
    fn drop(&mut self) {
        Ran::of(self.0.outside("fusermount").arg("-uz").arg(self.0.paths().state()));
    }
}

#[test]
#[ignore = "needs bindfs"]
fn a_home_on_the_network_is_used_by_one_machine_at_a_time() {
    if fs::File::open("/dev/fuse").is_err() {
        return eprintln!("skipped, since this machine has no FUSE");
    }
    let user = Sandbox::new();
    let (served, state) = (user.root.join("served"), user.paths().state());
    fs::create_dir_all(&served).unwrap();
    fs::create_dir_all(&state).unwrap();
    Ran::of(user.outside("bindfs").arg("--no-allow-other").args([&served, &state])).ok();
    let _mounted = Mounted(&user);
    user.tommy(&["remember", "Invoices are numbered by year"]).ok();
    user.kill_daemon();
    assert_has(user.tommy(&["recall", "invoices"]).ok(), "numbered by year");
    user.tommy(&["daemon", "stop"]).ok();
    assert!(!state.join("machine").exists());

    user.write(state.join("machine"), "build-7");
    let before = fs::read(user.paths().database()).unwrap();
    let refused = user.tommy(&["remember", "Receipts are too"]);
    assert_has(refused.fails(1), r#"the machine "build-7" is using it"#);
    assert!(fs::read(user.paths().database()).unwrap() == before);

    fs::remove_file(state.join("machine")).unwrap();
    assert_has(user.tommy(&["recall", "invoices"]).ok(), "numbered by year");
    user.tommy(&["daemon", "stop"]).ok();
}
