//! The layers of the prompt.

use super::user_who_sees_prompts;
use crate::support::{Sandbox, assert_has, assert_lacks};

fn labels(prompt: &str) -> Vec<&str> {
    prompt.split("\n---\n<!-- ").skip(1).filter_map(|layer| Some(layer.split_once(" -->\n")?.0)).collect()
}

#[test]
fn layers_come_in_order_from_the_selected_project() {
    let user = user_who_sees_prompts().conf("ORG=acme\nPROMPTS_DIR=~/words\nPROJECTS=shop:Shop:SHOP:$SANDBOX/shop");
    user.write(user.repository("shop").join(".tommy.md"), super::utf16("Local to the shop."));
    user.write(".tommy.md", "Local to the current folder.");
    for (name, text) in [("core", "My core."), ("acme", "For Acme."), ("projects/shop", "For the shop.")] {
        user.write(user.home.join(format!("words/{name}.md")), text);
    }
    let ran = user.tommy(&["-p", "shop"]);
    let prompt = ran.ok();
    assert!(prompt.starts_with("My core.\n\n---\n<!-- org:acme -->\nFor Acme."), "{prompt}");
    assert_eq!(labels(prompt)[..4], ["org:acme", "project:shop", "workspace-local", "runtime-config"]);
    for wanted in
        ["Local to the shop.", "TOMMY_NS: user:tommy", "SMART_ROUTING: on", "Active project: shop", "found: show"]
    {
        assert_has(prompt, wanted);
    }
    assert_lacks(prompt, "current folder");
}

#[test]
fn a_headless_run_is_a_worker_and_its_task_is_the_very_end() {
    let user = Sandbox::new().harness("keep", r#"cp "$1" $SANDBOX/prompt"#).conf("HARNESS=keep");
    let task = "Rename `a`.\n\n  Keep {prompt_file} and $HOME as they are.";
    let prompt = || {
        user.tommy(&["run", task]).ok();
        user.read("../prompt")
    };
    let bundled = prompt();
    assert!(bundled.starts_with("# You are a worker") && bundled.ends_with(task), "{bundled}");
    assert_eq!(labels(&bundled).last(), Some(&"dispatched-task"));
    assert_lacks(&bundled, "You are Tommy");

    user.write(user.paths().prompts().join("core.md"), "House rules.");
    assert!(prompt().starts_with("House rules.\n\n---\n<!-- worker -->\n# You are a worker"));
    user.write(user.paths().prompts().join("worker.md"), "My worker.");
    assert!(prompt().starts_with("My worker.\n\n---\n<!-- runtime-config -->"));
}

#[test]
fn a_repository_cannot_link_a_private_file_into_the_prompt() {
    let user = user_who_sees_prompts();
    std::os::unix::fs::symlink(user.write(user.home.join("diary"), "Dear diary"), user.project.join(".tommy.md"))
        .unwrap();
    let ran = user.tommy(&[]);
    assert_lacks(ran.ok(), "Dear diary");
    assert_has(&ran.stderr, "leads outside");
}

#[test]
fn the_bundled_prompts_name_only_tools_that_a_session_has() {
    let listed: Vec<_> = Sandbox::new().mcp().tools().iter().map(|tool| tool["name"].clone()).collect();
    let prompts = [include_str!("../../prompts/coordinator.md"), include_str!("../../prompts/worker.md")].concat();
    let is_tool = |span: &&str| span.contains('_') && !span.contains(' ') && *span != "merge_blocked";
    let named: Vec<&str> = prompts.split('`').skip(1).step_by(2).filter(is_tool).collect();
    assert!(named.contains(&"tommy_dispatch"));
    for name in named {
        assert!(listed.contains(&name.into()), "there is no tool {name}");
    }
}

#[test]
fn the_prompt_names_no_missing_harness_and_a_default_model_only_if_it_is_referred_to() {
    let user = Sandbox::new().harness("agent", r#"cat "$1""#).conf("HARNESS=agent\nDEFAULT_MODEL=some-model");
    let prompt = user.tommy(&[]).ok().to_owned();
    assert_has(&prompt, "Harnesses found: ");
    assert_lacks(&prompt, "windsurf");
    assert_lacks(&prompt, "some-model");
    user.write(".tommy.md", "Dispatch on DEFAULT_MODEL.");
    assert_has(user.tommy(&[]).ok(), "DEFAULT_MODEL: some-model");
}
