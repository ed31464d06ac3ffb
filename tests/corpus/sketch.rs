//! Sequence diagrams as rules.

use serde_json::json;

use super::all_rules;
use crate::support::{Sandbox, assert_has};

#[track_caller]
fn check(user: &Sandbox, body: &str, rules: &[&str], warned_lines: &[u32]) {
    let sketched = user.json(&["sketch", "flow", "--mermaid-text", &format!("sequenceDiagram\n{body}")]);
    assert_eq!(sketched["cfc_text"], format!("# Canonical Flow Corpus — flow\n\n{}\n", rules.join("\n")));
    assert_eq!(all_rules(user), rules);
    let warnings = sketched["warnings"].as_array().unwrap().iter().map(|warning| warning.as_str().unwrap());
    let starts: Vec<_> = warnings.map(|warning| warning.split(": ").next().unwrap().to_owned()).collect();
    assert_eq!(starts, warned_lines.iter().map(|line| format!("line {line}")).collect::<Vec<_>>());
}

#[test]
fn messages_notes_and_labels_become_sentences() {
    let user = Sandbox::new();
    let arrows = ["->", "-->", "->>", "-->>", "-x", "--x", "-)", "--)", "->>+", "-->>-", " ->> "];
    check(&user, &arrows.map(|arrow| format!("A{arrow}B: go")).join("\n"), &["A SHALL send \"go\" to B."; 11], &[]);
    check(
        &user,
        "%% c\nautonumber\ntitle A->B: x\nbox Ours\nACTOR U as The user\nend\nactivate U\nU->>db.main: at 10:30;
         Note over U: just so\nNote left of U: Tokens must not be logged\nnote over U: Replies MUST be signed!",
        &["The user SHALL send \"at 10:30\" to db.main.", "Tokens must not be logged.", "Replies MUST be signed!"],
        &[],
    );
    check(
        &user,
        "participant tax-xml\nweb-app->>tax-xml: file\ntax-xml-xweb-app: refuse\nTitle->>Loop: hi",
        &[
            "web-app SHALL send \"file\" to tax-xml.",
            "tax-xml SHALL send \"refuse\" to web-app.",
            "Title SHALL send \"hi\" to Loop.",
        ],
        &[],
    );
    check(&user, "what is this\nelse\nend\nA->>B:\nA->>B: go", &["A SHALL send \"go\" to B."], &[2, 3, 4, 5]);
}

#[test]
fn nested_blocks_keep_their_conditions() {
    check(
        &Sandbox::new(),
        "alt paid\n par\n  A->>B: pack\n and\n  A->>C: bill\n end\n A->>B: ship
          opt abroad\n  loop each parcel\n   A->>D: declare\n  end\n end
         else\n alt\n  Note over A: A may not ship\n end\nend\nA->>E: log",
        &[
            "When paid, A SHALL send \"pack\" to B.",
            "When paid, A SHALL send \"bill\" to C.",
            "When paid, A SHALL send \"ship\" to B.",
            "When paid and abroad, on each pass of the loop \"each parcel\", A SHALL send \"declare\" to D.",
            "When otherwise and the following condition, A may not ship.",
            "A SHALL send \"log\" to E.",
        ],
        &[],
    );
}

#[test]
fn the_tool_reads_files_and_explains_what_it_cannot_use() {
    let user = Sandbox::new();
    user.write("flow.md", "\u{feff}Prose.\r\n```mermaid\r\nsequenceDiagram\r\nA->>B: go\r\n???\r\n```\r\nMore prose.");
    user.write(user.home.join("diary"), "Dear diary");
    let mut mcp = user.mcp();
    let sketched = mcp.call("tommy_sketch", json!({ "flow_name": "f", "mermaid_file": "flow.md" }));
    assert_eq!(
        json!([sketched["ok"], sketched["constraints"], sketched["warnings"]]),
        json!([true, 1, ["line 5: not understood: ???"]])
    );
    let loose =
        mcp.call("tommy_sketch", json!({ "flow_name": "f", "mermaid_file": "none", "mermaid_text": "alt x\nA->B: y" }));
    assert_eq!(loose["warnings"].as_array().unwrap().len(), 2, "it has no header, and a block is not closed");

    for (arguments, cause) in [
        (json!({ "flow_name": " ", "mermaid_text": "A->B: y" }), "blank"),
        (json!({ "flow_name": "f" }), "no diagram"),
        (json!({ "flow_name": "f", "mermaid_file": "none" }), "does not exist"),
        (json!({ "flow_name": "f", "mermaid_file": "~/diary" }), "leads outside"),
        (json!({ "flow_name": "f", "mermaid_text": "graph TD" }), "no rule"),
    ] {
        assert_has(mcp.call("tommy_sketch", arguments)["error"].as_str().unwrap(), cause);
    }
    assert_eq!(all_rules(&user), ["When x, A SHALL send \"y\" to B."]);
}
