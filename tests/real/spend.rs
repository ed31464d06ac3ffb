//! `tommy spend` beside the real ccusage, on transcripts that the real harnesses wrote.

use std::{fs, process::Stdio};

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, installed};
use crate::support::{Ran, Sandbox, eventually, files_under};

#[test]
#[ignore = "needs Claude Code, Codex and ccusage"]
fn totals_equal_those_of_ccusage() {
    let model = Model::start();
    let user = Sandbox::new().real(Harness::Claude, &model).real(Harness::Codex, &model);
    // ccusage has to know the models from the prices that it carries.
    let claude = |args: &[&str]| {
        let mut command = user.outside("claude");
        command.args(["-p", "--model", "claude-sonnet-4-5"]).args(args);
        command
    };
    let codex =
        |args: &[&str]| Ran::of(user.outside("codex").args(["exec", "-m", "gpt-5.5"]).args(args)).ok().to_owned();

    let subagent = json!({ "description": "Look", "prompt": "Look around", "run_in_background": false });
    model.script([Step::call("Agent", subagent), Step::say("Looked"), Step::say("Done")]);
    Ran::of(&mut claude(&["Hand it on"])).ok();
    Ran::of(&mut claude(&["--continue", "Go on"])).ok();
    Ran::of(&mut claude(&["--continue", "--fork-session", "Try another way"])).ok();
    codex(&["Say hello"]);
    codex(&["resume", "--last", "Say it again"]);
    let rollout = files_under(&user.home.join(".codex/sessions")).remove(0);
    let archive = user.home.join(".codex/archived_sessions");
    fs::create_dir_all(&archive).unwrap();
    fs::rename(&rollout, archive.join(rollout.file_name().unwrap())).unwrap();
    codex(&["Say goodbye"]);
    user.json(&["run", "add paging", "--harness", "claude", "--model", "claude-opus-4-5"]);

    model.script([Harness::Claude.shell("echo hello"), Step::say("Never sent").held()]);
    let mut running = claude(&["Get killed"]).stdout(Stdio::null()).spawn().unwrap();
    model.await_held();
    // Claude Code writes its transcript a moment after it has sent the next request.
    let transcripts = || files_under(&user.home.join(".claude/projects")).into_iter().flat_map(fs::read_to_string);
    eventually("the call in the transcript", || transcripts().find(|text| text.contains("echo hello")));
    running.kill().unwrap();
    running.wait().unwrap();

    let ours = user.json(&["spend"])["total"].take();
    let theirs =
        Ran::of(user.outside(installed("ccusage")).args(["daily", "--json", "--offline"])).json()["totals"].take();
    let counts = |total: &Value, names: [&str; 4]| names.map(|name| total[name].as_u64().unwrap());
    assert_eq!(
        counts(&ours, ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"]),
        counts(&theirs, ["inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens"]),
    );
    assert_eq!(ours["output_tokens"], 10 * 20, "the model gave ten replies");
    let ratio = ours["cost_usd"].as_f64().unwrap() / theirs["totalCost"].as_f64().unwrap();
    assert!((0.99..1.01).contains(&ratio), "{ours} against {theirs}");
}
