//! `tommy --install`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::Value;

use super::user_who_sees_prompts;
use crate::support::{Sandbox, assert_has, assert_lacks};

/// What an install did to the file of this name.
fn action(user: &Sandbox, flags: &[&str], name: &str) -> Value {
    let installed = user.json(&[&["--install"], flags].concat());
    let files = installed["files"].as_array().unwrap();
    files.iter().find(|file| file["path"].as_str().unwrap().ends_with(name)).unwrap()["action"].clone()
}

#[test]
fn the_installed_conf_is_private_and_each_of_its_examples_is_valid() {
    let user = Sandbox::new();
    let (conf, defaults) = (user.paths().conf(), user.json(&["config", "show"]));
    assert_eq!(action(&user, &[], "tommy.conf"), "created");
    assert_eq!(fs::metadata(&conf).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(user.json(&["config", "show"]), defaults);

    let is_example =
        |line: &&str| line.starts_with(' ') || line.split_once('=').is_some_and(|(key, _)| !key.contains(' '));
    let text = user.read(&conf);
    let examples: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("# ")).filter(is_example).collect();
    user.write(&conf, examples.join("\n"));
    let ran = user.tommy(&["config", "show", "--json"]);
    assert_eq!((ran.stderr.as_str(), &ran.json()["settings"]["PROJECTS"]["value"][1]["key"]), ("", &"api".into()));
}

#[test]
fn the_users_files_are_kept_and_force_keeps_a_copy() {
    let user = Sandbox::new().conf("ORG=mine");
    let conf = user.paths().conf();
    fs::set_permissions(&conf, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(action(&user, &[], "tommy.conf"), "kept");
    assert_eq!(
        (user.read(&conf), fs::metadata(&conf).unwrap().permissions().mode() & 0o777),
        ("ORG=mine\n".into(), 0o600)
    );
    assert_eq!(action(&user, &[], "core.md"), "up_to_date");

    user.write(&conf, "ORG=\"broken");
    assert_eq!(action(&user, &["--force"], "tommy.conf"), "updated");
    assert_eq!(user.read(conf.with_added_extension("bak")), "ORG=\"broken");
}

#[test]
fn an_unedited_prompt_follows_upgrades_and_an_edited_one_wins() {
    let user = user_who_sees_prompts();
    let core = user.paths().prompts().join("core.md");
    // As an earlier release would have left it.
    let old = "Old words.\n\n<!-- Installed by Tommy. It follows upgrades until you edit it. Original: b236170c1047789d -->\n";
    user.write(&core, old.replace('\n', "\r\n"));
    assert!(user.tommy(&[]).ok().starts_with("# You are Tommy"));
    assert_eq!(action(&user, &[], "core.md"), "updated");

    user.write(&core, user.read(&core) + "Answer in French.\n");
    assert_eq!(action(&user, &[], "core.md"), "kept");
    let ran = user.tommy(&[]);
    assert_has(ran.ok(), "Answer in French.");
    assert_lacks(ran.ok(), "Installed by Tommy");
}

#[test]
fn the_slash_commands_are_installed_too() {
    let user = Sandbox::new();
    user.tommy(&["--install"]).ok();
    assert!(user.read(user.home.join(".claude/commands/verdict.md")).contains("tommy_verdict"));
}
