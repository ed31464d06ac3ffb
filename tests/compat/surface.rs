use serde_json::{Value, json};

use super::recordings;
use crate::support::Mcp;

fn items(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

#[test]
fn every_released_command_and_flag_is_still_there() {
    for recording in recordings() {
        for (command, flags) in recording.surface()["commands"].as_object().unwrap() {
            let args: Vec<&str> = command.split_whitespace().chain(["--help"]).collect();
            let help = recording.user.tommy(&args).ok().to_owned();
            assert!(help.contains(&format!("Usage: tommy {command}")), "`tommy {command}` is gone");
            for flag in items(flags) {
                let mut words = help.split(|c: char| !c.is_alphanumeric() && c != '-');
                assert!(words.any(|word| word == flag), "`tommy {command}` has lost {flag}");
            }
        }
    }
}

#[test]
fn every_released_tool_takes_its_arguments_and_needs_no_more() {
    for recording in recordings() {
        let tools = Mcp::connect(&mut recording.user.mcp_command(&["--tools", "all"]), "editor", json!({})).tools();
        for (name, released) in recording.surface()["tools"].as_object().unwrap() {
            let tool = tools.iter().find(|tool| tool["name"] == **name).unwrap_or_else(|| panic!("{name} is gone"));
            for argument in items(&released["arguments"]) {
                assert!(tool["inputSchema"]["properties"].get(argument).is_some(), "{name} has lost {argument}");
            }
            for argument in items(&tool["inputSchema"]["required"]) {
                assert!(items(&released["required"]).any(|it| it == argument), "{name} now needs {argument}");
            }
        }
    }
}
