//! Words and options that were meant for Tommy never become a paid prompt.

use crate::support::{Sandbox, assert_has};

#[test]
fn a_command_of_another_tool_says_what_to_use_and_starts_nothing() {
    let user = Sandbox::new().harness("agent", r#"shift; echo "prompted: $*""#).conf("HARNESS=agent");
    for (line, advice) in [
        ("status", "`tommy ps`"),
        ("--model opus status", "`tommy ps`"),
        ("learning summary", "`tommy inspect approvals`"),
        ("db check", "`tommy doctor`"),
        ("upgrade", "`tommy --upgrade`"),
        ("cluade -c", "did you mean `tommy claude`"),
    ] {
        let ran = user.tommy(&line.split(' ').collect::<Vec<_>>());
        assert_has(ran.fails(2), advice);
        assert_eq!(ran.stdout, "", "{line}");
    }
    assert_eq!(user.tommy(&["upgrade", "the", "parser"]).ok(), "prompted: upgrade the parser\n");
    assert_eq!(user.tommy(&["--", "status"]).ok(), "prompted: status\n");
}

#[test]
fn options_before_a_command_are_that_commands() {
    let user = Sandbox::new().conf("HARNESS=agent");
    user.program("agent", r#"printf '[%s]' "$@""#);
    let forms = "[agent.headless]\nargs = [['--model', '{model}'], '{task}']\n[agent.interactive]";
    user.write(user.paths().harness_drop_ins().join("agent.toml"), forms);
    assert_has(user.tommy(&["--model", "opus", "run", "Paint it"]).ok(), "[--model][opus][Paint it]");
    assert_has(user.tommy(&["--timeout=600", "run", "Paint it", "--", "-x"]).ok(), "[Paint it][-x]");
    assert_has(user.tommy(&["--verbose", "run", "Paint it"]).fails(2), "'--verbose'");
    assert_eq!(user.json(&["--all", "ps"]).as_array().unwrap().len(), 2);
    assert_eq!(user.tommy(&["--permission-mode", "plan", "Paint it"]).ok(), "[--permission-mode][plan][Paint it]");
}
