//! The documented example harness and control client, and tommy-orchestrator's own client.

use std::path::Path;

use super::support::installed;
use crate::support::{Sandbox, assert_has};

#[test]
#[ignore = "needs Python"]
fn the_example_harness_is_steered_over_the_unix_socket_and_over_tcp() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/examples/steerable.py");
    for transport in ["", "unset TOMMY_CTRL_SOCKET"] {
        let script = format!("{transport}\nexec '{}' -B '{}'", installed("python").display(), example.display());
        let user = Sandbox::new().harness("example", &script);
        let id = user.run_detached("example", "paint the door");
        assert_eq!(user.await_session(&id, "state", "blocked")["reason"], "asks: Which colour? (red / blue)");
        user.json(&["steer", &id, "pivot", "paint the gate"]);
        user.json(&["steer", &id, "answer", "blue"]);
        assert_eq!(user.wait(&id)["state"], "done");
        assert_has(&user.logs(&id), "[ctrl:done] {'type': 'done', 'summary': 'paint the gate: blue'}");
        let totals = &user.json(&["gain"])["totals"];
        assert_eq!((&totals["input_tokens"], &totals["est_cost_usd"]), (&120.into(), &0.002.into()));
    }
}
