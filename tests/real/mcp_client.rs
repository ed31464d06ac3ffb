//! The official Python MCP client, which also checks each result against the tool's output schema.

use super::support::installed;
use crate::support::{Ran, Sandbox, assert_has, assert_lacks};

#[test]
#[ignore = "needs Python and the mcp package"]
fn the_official_client_drives_the_core_tools_after_either_greeting() {
    for mode in ["auto", "legacy"] {
        let user = Sandbox::new().harness("quick", "echo counted").harness("slow", "read go < $GATE; pwd");
        let other = user.repository("other");
        let user = user.conf(&format!("PROJECTS=other:Other:OTH:{}", other.display()));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/mcp_client.py");
        let ran = Ran::of(user.outside(installed("python")).args([script, env!("CARGO_BIN_EXE_tommy-mcp"), mode]));
        ran.ok();
        let seen = ran.json();

        assert_has(&seen["tools"].to_string(), "tommy_dispatch");
        let harnesses = seen["harnesses"]["harnesses"].as_array().unwrap();
        assert!(harnesses.iter().any(|harness| harness["name"] == "quick" && harness["available"] == true));
        assert_has(&seen["recalled"].to_string(), "Refunds need two approvers");
        assert_lacks(&seen["recalled_after_forgetting"].to_string(), "two approvers");
        assert_eq!(seen["waited_for"]["status"], "done");
        assert_has(seen["waited_for"]["output"].as_str().unwrap(), "counted");
        assert_eq!(seen["status"]["status"], "running", "a task outlives the client that started it");

        let id = seen["dispatched"]["task_id"].as_str().unwrap();
        user.open_gate();
        assert_eq!(user.wait(id)["state"], "done");
        assert_has(&user.logs(id), other.to_str().unwrap());
    }
}
