//! A review of cheap work that has passed its check.

use serde_json::json;

use super::{
    launches::{run, starts},
    text, user, with_agent,
};
use crate::support::{Sandbox, assert_has};

/// Each start costs $0.25. A reviewer runs `reviewing`, which sets `answer`.
fn reviewed_by(reviewing: &str) -> Sandbox {
    let script = format!(
        r#"read -r task
cp "$1" "$SANDBOX/prompt-$TOMMY_TIER"
answer=Done.
case $task in *VERDICT*) {reviewing} ;; *) echo "paged by $TOMMY_TIER" > list.txt ;; esac
printf '{{"type":"assistant","message":{{"content":[{{"type":"text","text":"%s"}}]}}}}\n' "$answer"
echo '{{"type":"result","modelUsage":{{"small":{{"inputTokens":9,"outputTokens":9,"costUSD":0.25}}}}}}'"#
    );
    with_agent(user(), "agent", "headless.driver = 'claude'", &script).conf("REVIEW=medium")
}

const TASK: [&str; 3] = ["add paging", "--verify", "true"];
const REJECTING: &str = r"answer='The last page is lost.\n\n**Verdict:** REJECT'";

#[test]
fn rejected_work_goes_again_with_the_objection_and_the_review_is_part_of_its_cost() {
    let user = reviewed_by(REJECTING);
    let ended = run(&user, &[&TASK[..], &["--ticket", "APP-1"]].concat());
    assert_eq!((text(&ended["state"]), text(&ended["tier"])), ("done", "high"));
    assert_eq!(starts(&user), ["agent low small", "agent medium middle", "agent high large"]);
    assert_has(&user.read("../prompt-medium"), "+paged by low");
    assert_has(&user.read("../prompt-high"), "The last page is lost.");
    assert_eq!(user.json(&["inspect", "task", text(&ended["id"])])["cost_usd"], 0.75);
    let totals = user.json(&["gain"])["totals"].take();
    assert_eq!((&totals["subtask_count"], &totals["savings_usd"]), (&json!(1), &json!(-0.5)));
}

#[test]
fn accepted_work_stands_and_the_top_tier_is_not_reviewed() {
    let user = reviewed_by("answer='VERDICT: ACCEPT'");
    assert_eq!(run(&user, &TASK)["tier"], "low");
    assert_eq!(run(&user, &[&TASK[..], &["--tier", "high"]].concat())["state"], "done");
    assert_eq!(starts(&user), ["agent low small", "agent medium middle", "agent high large"]);
    assert_has(user.tommy(&["run", "add paging", "--review", "high"]).fails(2), "a review follows a check");
}

#[test]
fn a_review_with_no_verdict_is_noted_and_a_rejection_that_cannot_be_followed_fails_the_run() {
    let ran = reviewed_by("answer='Hard to say.'").tommy(&[&["run"], &TASK[..]].concat());
    ran.ok();
    assert_has(&ran.stderr, "the work is not reviewed");
    let ended = run(&reviewed_by(REJECTING), &[&TASK[..], &["--budget", "0.4"]].concat());
    assert_eq!(ended["state"], "failed");
    assert_has(text(&ended["reason"]), "a review rejected the work; the budget of $0.40 is used up");
}

#[test]
fn a_review_outlives_the_daemon_and_ends_with_its_run() {
    let user = reviewed_by(&format!(r#"echo > "$SANDBOX/reviewing"; read -r go < "$GATE"; {REJECTING}"#));
    let start = || {
        let id = run(&user, &[&TASK[..], &["--detach"]].concat())["id"].take();
        user.await_file("reviewing");
        std::fs::remove_file(user.root.join("reviewing")).unwrap();
        id
    };
    let id = start();
    user.kill_daemon();
    user.open_gate();
    assert_eq!(user.wait(text(&id))["tier"], "high");
    assert_eq!(starts(&user).len(), 3);

    user.json(&["stop", text(&start())]);
    assert_eq!(user.json(&["ps"]), json!([]));
}
