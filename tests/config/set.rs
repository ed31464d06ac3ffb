//! `tommy config set`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::setting;
use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

#[test]
fn a_setting_is_replaced_where_it_stands_and_the_rest_of_the_file_stays() {
    let user = Sandbox::new();
    let conf = "\u{feff}# mine\r\nHARNESS=aider\r\nexport harness=claude   # for now\r\nPROJECTS=a:A:A:/a,\r\n\
                # b is old\r\n  b:B:B:/b\r\n\r\nFROM_A_LATER_RELEASE=1";
    let real = user.write(user.home.join("dotfiles/tommy.conf"), conf);
    fs::create_dir_all(user.paths().home()).unwrap();
    std::os::unix::fs::symlink(&real, user.paths().conf()).unwrap();
    assert_has(user.tommy(&["config", "set", "harness", "codex"]).ok(), "HARNESS is codex in ");
    user.tommy(&["config", "set", "PROJECTS", "c:C:C:/c"]).ok();
    assert_eq!(user.json(&["config", "set", "run-timeout=20m"])["value"], 1200);
    let expected = "\u{feff}# mine\r\nHARNESS=aider\r\nexport harness=codex   # for now\r\nPROJECTS=c:C:C:/c\r\n\
                    # b is old\r\n\r\nFROM_A_LATER_RELEASE=1\r\nRUN_TIMEOUT=20m\r\n";
    assert_eq!(user.read(&real), expected);
    assert!(user.paths().conf().is_symlink());
}

#[test]
fn any_text_is_read_back_and_a_token_is_neither_shown_nor_left_readable() {
    let user = Sandbox::new();
    for name in ["Dana O'Neil", "a # b", "\"quoted\"", "'open", "ends,", "back\\", "Zoë=$HOME"] {
        user.tommy(&["config", "set", "TOMMY_USER", name]).ok();
        user.tommy(&["config", "set", "ORG", "acme"]).ok();
        assert_eq!(setting(&user, "TOMMY_USER").0, name);
    }
    let ran = Ran::with_input(&mut user.command(&["config", "set", "MEMNOS_TOKEN", "-", "--json"]), "hunter2\n");
    assert_lacks(ran.ok(), "hunter2");
    assert_has(&user.read(user.paths().conf()), "\nMEMNOS_TOKEN=hunter2\n");
    assert_eq!(fs::metadata(user.paths().conf()).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_bad_key_or_value_changes_nothing() {
    let user = Sandbox::new().conf("ORG=acme");
    for (key, value, problem) in [
        ("HARNES", "codex", "did you mean HARNESS?"),
        ("HARNESS", "cluade", "unknown harness"),
        ("FAILOVER", "codex,nonesuch", "unknown harness"),
        ("SKIP_PERMISSIONS", "onn", "error: SKIP_PERMISSIONS must be on or off"),
        ("RUN_TIMEOUT", "soon", "RUN_TIMEOUT must be a number of seconds"),
        ("SWARM_RETRIES", "-1", "a whole number"),
        ("DETACH_KEY", "enter", "DETACH_KEY must be"),
        ("PROJECTS", "shop", "is not key:Name:JIRA:path"),
        ("SECRET_ENV", "A:hunter2", "VAR:secret://NAME"),
        ("MEMNOS_URL", "memnos.invalid", "starts with http"),
        ("ORG", "a\nSKIP_PERMISSIONS=on", "one line"),
        ("routing_policy.mode", "guarded", "config.yaml"),
        ("merge_gate", "on", "tommy.yaml"),
    ] {
        assert_has(user.tommy(&["config", "set", key, value]).fails(2), problem);
    }
    assert_eq!(user.read(user.paths().conf()), "ORG=acme\n");
}

#[test]
fn a_broken_file_can_be_mended_and_an_override_is_pointed_out() {
    let user = Sandbox::new().conf("RUN_IDLE=never\nSKIP_PERMISSIONS off");
    assert_has(&user.tommy(&["config", "set", "SKIP_PERMISSIONS", "off"]).stderr, "still have a fault");
    assert_eq!(user.tommy(&["config", "set", "RUN_IDLE", "0"]).stderr, "");
    assert_eq!(user.read(user.paths().conf()), "RUN_IDLE=0\nSKIP_PERMISSIONS=off\n");
    let user = user.var("TOMMY_CFG_SMART_ROUTING", "on");
    assert_has(
        &user.tommy(&["config", "set", "SMART_ROUTING", "off"]).stderr,
        "the environment sets SMART_ROUTING too",
    );
}

#[test]
fn inside_a_session_a_setting_can_only_be_tightened() {
    let script = r#"unset TOMMY_SESSION
        for change in SKIP_PERMISSIONS=on MEMNOS_URL=http://memnos.invalid DISPATCH=off; do "$TOMMY" config set $change; done"#;
    let user = Sandbox::new().harness("agent", script);
    let id = user.run_detached("agent", "Loosen things");
    user.wait(&id);
    assert_eq!(user.logs(&id).matches("only a person may set").count(), 2);
    assert_eq!(user.read(user.paths().conf()), "DISPATCH=off\n");
    assert_eq!(setting(&user, "DISPATCH").0, json!(false));
}
