use crate::support::{Sandbox, assert_has};

#[test]
fn completions_and_man_pages_come_from_the_definitions() {
    let user = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(user.tommy(&["completions", shell]).ok(), "dry-run");
    }
    user.tommy(&["completions", "--man", "man1"]).ok();
    assert_has(&user.read("man1/tommy-route.1"), "sensitive");
    assert_has(&user.read("man1/tommy-mcp.1"), "tools");
    user.tommy(&["completions"]).fails(2);
}
