//! `tommy generate`.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::{
    config::{utf16, write_yaml},
    support::{Sandbox, assert_has},
};

const BEGIN: &str = "<!-- TOMMY:BEGIN -->";
const END: &str = "<!-- TOMMY:END -->";

fn actions(user: &Sandbox, flags: &[&str]) -> Value {
    let generated = user.tommy(&[&["generate", "--json"], flags].concat()).json();
    generated["targets"].as_array().unwrap().iter().map(|target| target["action"].clone()).collect()
}

#[test]
fn only_agents_that_the_project_uses_get_a_file() {
    let user = Sandbox::new();
    write_yaml(&user, &format!("project: {{name: 'Shop {END}'}}"));
    assert!(user.tommy(&["generate"]).ok().starts_with(BEGIN));
    user.write("CLAUDE.md", "Mine.");
    user.write(".cursor/mcp.json", "{}");
    assert_eq!(actions(&user, &["--dry-run", "--create-missing"]), json!(["updated", "created", "created", "created"]));
    assert_eq!(user.read("CLAUDE.md"), "Mine.");

    user.tommy_in(&user.project.join(".cursor"), &["generate"]).ok();
    assert!(user.read("CLAUDE.md").starts_with(&format!("Mine.\n\n{BEGIN}")));
    assert_has(&user.read(".cursor/rules/tommy.mdc"), "alwaysApply: true\n---\n");
    assert_eq!(actions(&user, &[]), json!(["up_to_date", "up_to_date", "skipped", "skipped"]));
    write_yaml(&user, "wave_limit: x");
    assert_has(user.tommy(&["generate"]).fails(1), "tommy.yaml:3");
}

#[test]
fn every_byte_outside_the_block_survives() {
    let user = Sandbox::new();
    let block = |limit: u32| {
        write_yaml(&user, &format!("wave_limit: {limit}"));
        user.json(&["generate", "--dry-run"])["block"].as_str().unwrap().to_owned()
    };
    let (old, new) = (block(1), block(2));
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.chars().map(|c| c as u8).collect(),
        utf16,
    ];
    let described = format!("See `{BEGIN}` and `{END}`.\n```\n{BEGIN}\nsample\n{END}\n```\n");
    for (before, after) in [
        (format!("Café \n{old}\nafter"), format!("Café \n{new}\nafter")),
        (format!("{BEGIN}\nmine\n"), format!("{BEGIN}\nmine\n\n{new}\n")),
        (format!("{END}\n{BEGIN}\nmine\n\n{old}\n{END}"), format!("{END}\n{BEGIN}\nmine\n\n{new}\n{END}")),
        (described.clone(), format!("{described}\n{new}\n")),
    ] {
        for encode in encodings {
            let path = user.write("CLAUDE.md", encode(&before));
            assert_eq!([actions(&user, &[])[0].clone(), actions(&user, &[])[0].clone()], ["updated", "up_to_date"]);
            assert_eq!(fs::read(path).unwrap(), encode(&after), "{before}");
        }
    }
}

#[test]
fn a_name_outside_ascii_is_written_as_utf8_or_as_the_byte_order_mark_says() {
    let user = Sandbox::new();
    write_yaml(&user, "project: {name: Café 数}");
    let block = user.json(&["generate", "--dry-run"])["block"].as_str().unwrap().to_owned();
    assert_has(&block, "Café 数");
    let encodings: [fn(&str) -> Vec<u8>; 3] = [|text| text.into(), |text| format!("\u{feff}{text}").into(), utf16];
    for encode in encodings {
        let path = user.write("CLAUDE.md", encode("Voilà 密\n"));
        assert_eq!(actions(&user, &[])[0], "updated");
        assert_eq!(fs::read(path).unwrap(), encode(&format!("Voilà 密\n\n{block}\n")));
    }
}

#[test]
fn links_are_followed_only_within_the_project() {
    let user = Sandbox::new();
    let profile = user.write(user.home.join(".profile"), "mine");
    symlink(user.write("AGENTS.md", "Shared.\n"), user.project.join("CLAUDE.md")).unwrap();
    symlink(&profile, user.project.join(".windsurfrules")).unwrap();
    symlink(&user.home, user.project.join(".github")).unwrap();
    assert_eq!(actions(&user, &[]), json!(["updated", "skipped", "failed", "failed"]));
    assert!(user.project.join("CLAUDE.md").is_symlink() && user.read("AGENTS.md").contains(BEGIN));
    assert_eq!(user.read(profile), "mine");
    user.tommy(&["generate"]).fails(1);
}
