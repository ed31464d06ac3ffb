use serde_json::{Value, json};

use super::assert_page_is_current;
use crate::support::{Mcp, Sandbox};

/// The input schemas of tommy-orchestrator 0.1.9 and Threnody 0.3.0-alpha.3, as their servers list them.
const CONTRACTS: [&str; 2] = [include_str!("tommy-tools.json"), include_str!("threnody-tools.json")];

fn listed(user: &Sandbox, groups: &str) -> Vec<Value> {
    Mcp::connect(&mut user.mcp_command(&["--tools", groups]), "test-editor", json!({})).tools()
}

fn required(schema: &Value) -> Vec<&Value> {
    schema["required"].as_array().into_iter().flatten().collect()
}

#[test]
fn every_tool_and_argument_of_both_contracts_is_there() {
    let ours = listed(&Sandbox::new(), "all");
    let mut gaps = Vec::new();
    for theirs in CONTRACTS.iter().flat_map(|contract| serde_json::from_str::<Vec<Value>>(contract).unwrap()) {
        let name = &theirs["name"];
        let schema = ours.iter().find(|tool| tool["name"] == *name).map_or(&Value::Null, |tool| &tool["inputSchema"]);
        gaps.extend(schema.is_null().then(|| format!("{name} is missing")));
        for (argument, wanted) in theirs["inputSchema"]["properties"].as_object().unwrap() {
            let found = &schema["properties"][argument];
            let agrees = |keyword: &str| wanted[keyword].is_null() || wanted[keyword] == found[keyword];
            if found.is_null() || !agrees("type") || !agrees("default") {
                gaps.push(format!("{name} has {argument} as {found}, not as {wanted}"));
            }
        }
        let added =
            required(schema).into_iter().filter(|argument| !required(&theirs["inputSchema"]).contains(argument));
        gaps.extend(added.map(|argument| format!("{name} requires {argument}")));
    }
    assert!(gaps.is_empty(), "{}", gaps.join("\n"));
}

#[test]
fn the_default_list_is_small_and_holds_the_original_tools() {
    let user = Sandbox::new();
    let tools = user.mcp().tools();
    let bytes = serde_json::to_string(&tools).unwrap().len();
    assert!(tools.len() <= 24 && bytes <= 14_000, "{} tools in {bytes} bytes", tools.len());
    for original in serde_json::from_str::<Vec<Value>>(CONTRACTS[0]).unwrap() {
        assert!(tools.iter().any(|tool| tool["name"] == original["name"]), "{}", original["name"]);
    }
    assert!(!user.paths().state().exists(), "listing tools started the daemon");
}

#[test]
fn every_tool_is_described_annotated_and_in_the_reference() {
    let user = Sandbox::new();
    let groups =
        ["core", "memory", "routing", "swarm", "delegate", "learning"].map(|group| (group, listed(&user, group)));
    let mut reference =
        "# MCP tools\n\nThis page is generated from the tools' definitions. Bold arguments are required.\n".to_owned();
    for tool in listed(&user, "all") {
        let (name, description) = (tool["name"].as_str().unwrap(), tool["description"].as_str().unwrap());
        assert!(!description.is_empty() && tool["annotations"].is_object(), "{tool}");
        let member_of = groups.iter().filter(|(_, tools)| tools.contains(&tool)).map(|(group, _)| *group);
        let member_of = member_of.chain(["all"]).collect::<Vec<_>>().join(", ");
        reference += &format!("\n## {name}\n\n{description}\n\nGroups: {member_of}.\n");
        let schema = &tool["inputSchema"];
        for (index, (argument, about)) in schema["properties"].as_object().unwrap().iter().enumerate() {
            let mark = if required(schema).iter().any(|name| *name == argument) { "**" } else { "" };
            let (kind, note) = (about["type"].as_str().unwrap_or("any"), about["description"].as_str().unwrap_or(""));
            let line = format!("- {mark}`{argument}`{mark} ({kind}) {}", note.replace('\n', " "));
            reference += &format!("{}{}\n", if index == 0 { "\n" } else { "" }, line.trim_end());
        }
    }
    assert_page_is_current("tools.md", &reference);
}
