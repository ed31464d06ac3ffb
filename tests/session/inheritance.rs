//! A harness inherits from whoever launched it, and never from the daemon.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use serde_json::json;

use crate::support::{Ran, Sandbox, assert_has};

#[test]
fn the_harness_gets_the_callers_environment_umask_and_limits_and_none_is_stored() {
    let user = Sandbox::new().harness(
        "agent",
        r#"{ echo "${FIRST-unset} $SECOND"; printf %s "$RAW" | od -An -tx1; umask; ulimit -n; only-here; } > $SANDBOX/seen"#,
    );
    Ran::of(user.command(&["daemon", "start"]).env("FIRST", "stale-value")).ok();
    fs::create_dir(user.root.join("later")).unwrap();
    fs::rename(user.program("only-here", "echo found"), user.root.join("later/only-here")).unwrap();
    let script = r#"umask 027; ulimit -n 222; PATH=$SANDBOX/later:$PATH "$TOMMY" run x --harness agent"#;
    Ran::of(
        user.outside("sh").args(["-c", script]).env("SECOND", "fresh-value").env("RAW", OsStr::from_bytes(b"\xff")),
    )
    .ok();
    let seen = user.await_file("seen");
    assert_eq!(seen.split_whitespace().collect::<Vec<_>>(), ["unset", "fresh-value", "ff", "0027", "222", "found"]);
    user.assert_not_on_disk("fresh-value");
    user.assert_not_on_disk("stale-value");
}

#[test]
fn autostart_keeps_no_descriptor_folder_or_ignored_signal_of_its_caller() {
    let user = Sandbox::new().harness("agent", "kill -HUP $$; echo survived");
    let (doomed, lock) = (user.root.join("doomed"), user.write(user.root.join("lock"), ""));
    fs::create_dir(&doomed).unwrap();
    let held = fs::File::open(&lock).unwrap();
    held.lock().unwrap();
    // Descriptors 8 and 9 are the pipeline's pipe and the lock, as a careless parent leaves them.
    let pipeline = r#"trap '' HUP; { "$TOMMY" daemon start 8>&1 9<&0; } | cat"#;
    Ran::of(user.outside("sh").args(["-c", pipeline]).current_dir(&doomed).stdin(held)).ok();
    fs::remove_dir(&doomed).unwrap();
    crate::support::eventually("the lock to be free", || fs::File::open(&lock).unwrap().try_lock().ok());
    assert_eq!(user.tommy(&["run", "x", "--harness", "agent"]).code, 129);
}

#[test]
fn a_long_home_with_spaces_gives_cli_mcp_and_hooks_one_daemon() {
    let user = Sandbox::with_home(&"a long home ".repeat(13)).harness(
        "agent",
        r#"echo '{"prompt": "why is the invoice exporter slow on tenants"}' | $TOMMY hook UserPromptSubmit"#,
    );
    assert!(user.home.as_os_str().len() > 150);
    user.mcp().text("tommy_remember", json!({ "content": "The invoice exporter is slow on large tenants." }));
    let daemon = user.daemon_pid();
    assert_has(user.tommy(&["recall", "invoice exporter"]).ok(), "large tenants");
    let dispatched = json!({ "task": "x", "harness": "agent", "async_run": false, "inject_memory": false });
    assert_has(user.mcp().call("tommy_dispatch", dispatched)["output"].as_str().unwrap(), "large tenants");
    assert_eq!(user.daemon_pid(), daemon);
}
