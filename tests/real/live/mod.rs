//! Seeing, answering and waking real Claude Code and Codex, each in its own terminal.

mod activity;
mod answers;
mod codex;
mod messages;

use serde_json::{Value, json};

use super::support::{Harness, Model, Step, Window};
use crate::support::{Sandbox, eventually};

const ESC: &str = "\x1b";

fn set_up(harness: Harness) -> (Sandbox, Model) {
    let model = Model::start();
    (Sandbox::new().real(harness, &model), model)
}

/// A session in a terminal, and what Tommy says of it.
struct Live<'a> {
    user: &'a Sandbox,
    window: Window<'a>,
    id: String,
}

impl<'a> Live<'a> {
    /// Starts `tommy HARNESS`, in a mode that asks before a command.
    fn open(user: &'a Sandbox, harness: Harness) -> Self {
        let args: &[&str] = if harness == Harness::Claude { &["--permission-mode", "default"] } else { &[] };
        Self::of(user, harness, &[&[harness.name()], args].concat())
    }

    fn of(user: &'a Sandbox, harness: Harness, command: &[&str]) -> Self {
        let mut live = Self::starting(user, harness, command);
        live.window.await_ready();
        live.await_field("activity", "idle");
        live
    }

    fn starting(user: &'a Sandbox, harness: Harness, command: &[&str]) -> Self {
        let window = Window::of(user, harness, command);
        let id = eventually("a session", || user.json(&["ps"])[0]["id"].as_str().map(str::to_owned));
        Self { user, window, id }
    }

    /// Waits until the session's row in `tommy ps` passes the test, and keeps its terminal going meanwhile.
    #[track_caller]
    fn await_row(&mut self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut row = Value::Null;
        self.window.until(what, |_| {
            row = self.user.json(&["ps"])[0].take();
            holds(&row)
        });
        row
    }

    #[track_caller]
    fn await_field(&mut self, field: &str, value: &str) -> Value {
        self.await_row(&format!("{field} to be {value}"), |row| row[field] == value)
    }

    #[track_caller]
    fn await_answer(&mut self, answer: &str) -> Value {
        self.await_row(answer, |row| row["activity"] == "idle" && row["last_answer"] == answer)
    }

    #[track_caller]
    fn await_question(&mut self, text: &str) -> Value {
        let asks = |row: &Value| row["question"]["text"].as_str().is_some_and(|asked| asked.contains(text));
        let mut row = self.await_row(text, asks);
        assert_eq!((&row["activity"], &row["state"]), (&json!("asking"), &json!("blocked")));
        row["question"].take()
    }

    /// Presses a key until the open dialog has gone, since a dialog ignores keys for its first moments.
    #[track_caller]
    fn press_in_dialog(&mut self, key: &str) {
        self.window.expect("Yes");
        let is_closed = |_: &_| self.user.json(&["ps"])[0]["question"].is_null();
        self.window.press_until(&["", key, ""], "the dialog to close", is_closed);
    }

    #[track_caller]
    fn answer(&self, text: &str) {
        assert_eq!(self.user.json(&["steer", &self.id, "answer", text])["delivery"], "sent");
    }

    /// Gives the delivery.
    #[track_caller]
    fn send(&self, text: &str) -> Value {
        self.user.json(&["send", &self.id, text])["delivery"].take()
    }
}

/// A command that the harness asks about, and that runs until the gate is opened.
fn gated_command(harness: Harness) -> Step {
    harness.shell("touch started; read go < $GATE")
}

/// The texts that the user's side has added to a request since the model last spoke in words.
fn said_by_user(request: &str) -> Vec<String> {
    let request: Value = serde_json::from_str(request).unwrap();
    let items = request["messages"].as_array().or(request["input"].as_array()).unwrap();
    let texts = |item: &Value| match &item["content"] {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str().map(str::to_owned)).collect(),
        text => Vec::from_iter(text.as_str().map(str::to_owned)),
    };
    let latest = items.iter().rev().take_while(|item| item["role"] != "assistant");
    latest.filter(|item| item["role"] == "user").flat_map(texts).map(|text| text.trim().to_owned()).collect()
}
