//! What a session leaves in memory. The files in samples/ were written by the real harnesses, and those in
//! samples/authors/ are invented in their shapes.

mod authors;
mod distill;
mod formats;
mod git;
mod history;
mod record;
mod reversals;
mod secrets;
mod transcripts;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Shell functions for a scripted harness: `report FILE` names its transcript, and `turn_ended` does as it says.
const HOOKS: &str = r#"
report() { printf '{"session_id":"%s","transcript_path":"%s"}' "$(basename "$1" .jsonl)" "$1" | "$TOMMY" hook SessionStart >/dev/null; }
turn_ended() { echo '{}' | "$TOMMY" hook Stop >/dev/null; }
"#;

/// A harness that writes `$SANDBOX/<its task>` as its transcript.
const REPLAY: &str = r#"name=$(cat "$TOMMY_TASK_FILE"); report "$HOME/$TOMMY_SESSION.jsonl"
cat "$SANDBOX/$name" > "$HOME/$TOMMY_SESSION.jsonl""#;

pub fn asked(text: &str) -> String {
    format!("{}\n", json!({ "type": "user", "message": { "role": "user", "content": text } }))
}

pub fn answered(text: &str) -> String {
    format!("{}\n", json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": text }] } }))
}

impl Sandbox {
    pub fn hooked_harness(self, name: &str, script: &str) -> Self {
        self.harness(name, &format!("{HOOKS}{script}"))
    }

    pub fn replaying() -> Self {
        Self::new().hooked_harness("replay", REPLAY)
    }

    /// Runs a session whose transcript this is, and gives its id.
    #[track_caller]
    pub fn replay(&self, transcript: impl AsRef<[u8]>) -> String {
        self.write(self.root.join("work"), transcript);
        self.run_to_end("replay", "work")
    }

    #[track_caller]
    pub fn run_to_end(&self, harness: &str, task: &str) -> String {
        let id = self.run_detached(harness, task);
        assert_eq!(self.wait(&id)["state"], "done", "{}", self.logs(&id));
        id
    }

    /// A session's turns, as `speaker: text`.
    pub fn journalled_turns(&self, session: &str) -> Vec<String> {
        let line = |turn: &Value| format!("{}: {}", turn["speaker"].as_str().unwrap(), turn["text"].as_str().unwrap());
        self.journalled(session, "turn").iter().map(line).collect()
    }

    #[track_caller]
    pub fn session_record(&self, session: &str) -> String {
        let [record] = &self.journalled(session, "summary")[..] else { panic!("{session} has no single record") };
        record["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn decided(&self, session: &str) -> Vec<String> {
        self.session_record(session)
            .lines()
            .filter_map(|line| line.strip_prefix("Decided: "))
            .map(String::from)
            .collect()
    }

    fn briefed(&self, task: &str) -> String {
        let args = if task.is_empty() { &["briefing"][..] } else { &["briefing", task] };
        self.json(args)["briefing"].as_str().unwrap().to_owned()
    }

    fn journalled(&self, session: &str, kind: &str) -> Vec<Value> {
        let export = self.tommy(&["export"]);
        let records = export.ok().lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["session"] == session && record["kind"] == kind).collect()
    }

    /// Fresh, cached and output tokens of all runs so far.
    pub fn tokens_used(&self) -> [u64; 3] {
        let totals = self.json(&["gain"])["totals"].take();
        ["input_tokens", "cache_read_tokens", "output_tokens"].map(|count| totals[count].as_u64().unwrap())
    }
}
