//! The list of the user's MCP servers.

use serde_json::{Value, json};

use super::user_who_sees_prompts;
use crate::support::{Sandbox, assert_has, assert_lacks, eventually, is_alive};

fn with_servers(user: &Sandbox, servers: Value) {
    user.write(user.home.join(".claude/claude_desktop_config.json"), json!({ "mcpServers": servers }).to_string());
}

#[test]
fn servers_are_listed_without_their_arguments_or_values_and_not_started() {
    let user = user_who_sees_prompts();
    user.program("db-mcp", "touch $SANDBOX/started");
    with_servers(
        &user,
        json!({
            "db": { "command": "db-mcp", "args": ["--pass", "hunter2"], "env": { "DB_KEY": "hunter2" } },
            "wiki": { "url": "https://wiki.invalid/hunter2" },
        }),
    );
    let ran = user.tommy(&[]);
    assert_has(ran.ok(), "- db: `db-mcp` (env: DB_KEY)\n- wiki (remote)");
    assert_lacks(ran.ok(), "hunter2");
    assert!(!user.root.join("started").exists());
}

#[test]
fn introspection_lists_tools_once_and_leaves_nothing_running() {
    let user = user_who_sees_prompts().conf("MCP_INTROSPECT=on");
    let script = r#"sleep 600 & echo $! >> $SANDBOX/children
        read line; echo 'starting up'; echo '{"id":1,"result":{}}'
        read line; read line; echo '{"id":2,"result":{"tools":[{"name":"query","description":"Runs '$1'"}],"nextCursor":"b"}}'
        read line; echo '{"id":3,"result":{"tools":[{"name":"explain"}]}}'; wait"#;
    user.program("db-mcp", script);
    with_servers(&user, json!({ "db": { "command": "db-mcp", "args": ["SQL"] }, "gone": { "command": "no-such" } }));
    for _ in 0..2 {
        let ran = user.tommy(&[]);
        assert_has(ran.ok(), "  - query: Runs SQL\n  - explain");
        assert_has(ran.ok(), "`no-such`\n  - (it did not list its tools)");
    }
    let only_child: i32 = user.await_file("children").parse().unwrap();
    eventually("the server's child to end", || (!is_alive(only_child)).then_some(()));
}
