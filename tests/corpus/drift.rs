//! `tommy drift` and `tommy_drift_sweep`.

use serde_json::json;

use super::{NO_UNWRAP, contents, gated_project};
use crate::support::{Sandbox, assert_has, assert_lacks};

#[test]
fn drift_reads_all_of_a_large_change_with_bytes_that_are_not_utf8() {
    let user = gated_project(Sandbox::new());
    user.tommy(&["corpus", "add", "Never store plaintext passwords."]).ok();
    user.write(
        "a.txt",
        [&b"caf\xe9\n"[..], "padding\n".repeat(20_000).as_bytes(), b"plaintext_password = 1\n"].concat(),
    );
    user.commit_all();
    user.write("src/z.rs", "x.unwrap()\n");
    user.commit_all();

    let swept = user.mcp().call("tommy_drift_sweep", json!({}));
    assert_eq!(contents(&swept["possibly_relevant_constraints"]), [NO_UNWRAP, "Never store plaintext passwords."]);
    assert_eq!(contents(&swept["violations"]), [NO_UNWRAP]);
    let fields =
        ["ok", "mode", "commits_requested", "commits_used", "commits_available", "clamped", "chunks_truncated"];
    assert_eq!(json!(fields.map(|name| &swept[name])), json!([true, "recall_fallback", 20, 2, 2, true, false]));
    assert!(swept["diff_chars"].as_u64().unwrap() > 160_000);
    assert_eq!(swept["chunks_checked"], swept["chunks_available"]);

    assert_eq!(contents(&user.json(&["drift", "1"])["possibly_relevant_constraints"]), [NO_UNWRAP]);
    assert_eq!(user.json(&["drift", "--commits", "0"])["diff_chars"], 0);
    assert_has(user.tommy(&["drift"]).ok(), "a.txt:20002");
}

#[test]
fn a_failed_sweep_names_its_real_cause() {
    let user = Sandbox::new();
    let mut mcp = user.mcp();
    for (workspace, cause) in [("missing", "workspace"), ("", "no commits")] {
        let failed = mcp.call("tommy_drift_sweep", json!({ "workspace": workspace, "commits": "3" }));
        assert_eq!(
            json!([failed["ok"], failed["mode"], failed["commits_requested"]]),
            json!([false, "recall_fallback", 3])
        );
        assert_has(failed["error"].as_str().unwrap(), cause);
        assert_lacks(failed["error"].as_str().unwrap(), "git");
    }
    assert_has(user.tommy_in(&user.home, &["drift"]).fails(1), "not in a git repository");
}
