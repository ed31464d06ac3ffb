//! Follows what Codex's app-server tells its terminal interface, and speaks to the server beside that interface.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{failure_in, request::Request};
use crate::{
    base::agent::{Answer, Failure},
    harness::{
        dialog::Part,
        driver::{LenientJson, text_blocks},
    },
};

/// Starts the id of each of Tommy's requests, so that none is taken for one of the interface's.
const OUR_ID: &str = "tommy-";

/// What the keeper should know or do.
pub(crate) enum Report {
    /// The interface shows another conversation.
    Opened {
        id: String,
        name: Option<String>,
        first_prompt: Option<String>,
    },
    Named(Option<String>),
    TurnStarted,
    Prompted(String),
    TurnEnded {
        answer: Option<String>,
        failure: Option<Failure>,
    },
    Asked {
        request: String,
        tool: &'static str,
        parts: Vec<Part>,
    },
    Resolved {
        request: String,
    },
    /// A message of Tommy's did not reach the model, for this reason.
    Lost(String),
    ToServer(Value),
}

#[derive(Default)]
pub(crate) struct Observer {
    /// The conversation that the interface shows. Its subagents, and the requests that make titles, have other threads.
    thread: String,
    is_in_turn: bool,
    last_message: Option<String>,
    limit_resets_at: Option<Timestamp>,
    /// The diff of each edit that is under way, by item id. A request for approval names only the id.
    edits: BTreeMap<String, String>,
    requests: BTreeMap<String, Request>,
    last_id: u64,
    /// Tommy's messages that the model has not been given yet.
    unheard: Vec<Message>,
}

struct Message {
    request: String,
    text: String,
    /// It was to join a running turn, which drops it if it is interrupted first.
    joins_turn: bool,
    /// The turn that has taken it. `None` until the server has replied.
    turn: Option<String>,
}

impl Observer {
    /// Takes a line from the server. Returns whether the interface should get it.
    pub(crate) fn on_line(&mut self, line: &str, reports: &mut Vec<Report>) -> bool {
        let Ok(mut message @ Value::Object(_)) = serde_json::from_str(line) else { return false };
        let id = message["id"].take();
        let params = message["params"].take();
        match message["method"].as_str() {
            None if id.text().starts_with(OUR_ID) => {
                self.on_own_reply(id.text(), &message, reports);
                return false;
            }
            None => self.on_reply(&message["result"], reports),
            Some(method) if id.is_null() => self.on_notification(method, &params, reports),
            Some(method) => {
                if let Some(request) = Request::new(id.clone(), method, params) {
                    reports.push(Report::Asked {
                        request: id.to_string(),
                        tool: request.tool(),
                        parts: request.parts(&self.edits),
                    });
                    self.requests.insert(id.to_string(), request);
                }
            }
        }
        true
    }

    /// Gives the model a message as the user's. It starts a turn, or joins the one that is running.
    pub(crate) fn say(&mut self, text: String, reports: &mut Vec<Report>) {
        self.last_id += 1;
        let request = format!("{OUR_ID}{}", self.last_id);
        let params = json!({ "threadId": self.thread, "input": text_blocks([text.as_str()]) });
        reports.push(Report::ToServer(json!({ "id": request, "method": "turn/start", "params": params })));
        self.unheard.push(Message { request, text, joins_turn: self.is_in_turn, turn: None });
    }

    /// The server takes the first answer to a request, and tells the interface to close its dialog.
    pub(crate) fn answer(&mut self, request: &str, answers: &[Answer], reports: &mut Vec<Report>) {
        let Some(request) = self.requests.remove(request) else { return };
        // A refusal has no field for its reason, so the reason is sent as a message.
        if let [Answer::Deny(reason)] = answers
            && self.is_in_turn
        {
            self.say(reason.clone(), reports);
        }
        reports.push(Report::ToServer(json!({ "id": request.id, "result": request.result_of_parts(answers) })));
    }

    /// Only a reply that starts, resumes or forks a thread names both the thread and its model.
    fn on_reply(&mut self, result: &Value, reports: &mut Vec<Report>) {
        let thread = &result["thread"];
        let is_conversation = thread["ephemeral"] != true && thread["parentThreadId"].is_null();
        let Some(id) = thread["id"].string().filter(|id| *id != self.thread) else { return };
        if is_conversation && result["model"].is_string() {
            self.thread = id;
            self.is_in_turn = thread["status"]["type"] == "active";
            reports.push(Report::Opened {
                id: self.thread.clone(),
                name: thread["name"].string(),
                first_prompt: thread["preview"].string(),
            });
            if self.is_in_turn {
                reports.push(Report::TurnStarted);
            }
        }
    }

    fn on_own_reply(&mut self, request: &str, reply: &Value, reports: &mut Vec<Report>) {
        let Some(place) = self.unheard.iter().position(|message| message.request == request) else { return };
        let message = &mut self.unheard[place];
        message.turn = reply["result"]["turn"]["id"].string();
        if reply["error"].is_null() {
            return;
        }
        // A review or a compaction takes no message, so it is sent again when that is over.
        if self.is_in_turn {
            message.turn = Some(String::new());
        } else if message.joins_turn {
            let text = self.unheard.remove(place).text;
            self.say(text, reports);
        } else {
            self.unheard.remove(place);
            reports.push(Report::Lost(reply["error"]["message"].text().to_owned()));
        }
    }

    fn on_notification(&mut self, method: &str, params: &Value, reports: &mut Vec<Report>) {
        let is_main = params["threadId"] == *self.thread;
        let item = &params["item"];
        match (method, item["type"].text()) {
            ("turn/started", _) if is_main => {
                self.is_in_turn = true;
                reports.push(Report::TurnStarted);
            }
            ("turn/completed", _) if is_main => self.on_turn_end(&params["turn"], reports),
            ("thread/name/updated", _) if is_main => reports.push(Report::Named(params["threadName"].string())),
            ("item/started", "userMessage") if is_main => {
                let text: String = item["content"].items().iter().map(|block| block["text"].text()).collect();
                if let Some(place) = self.unheard.iter().position(|message| message.text == text) {
                    self.unheard.remove(place);
                }
                reports.push(Report::Prompted(text));
            }
            ("item/completed", "agentMessage") if is_main => self.last_message = item["text"].string(),
            ("item/started", "fileChange") => {
                let changes: Vec<String> = item["changes"].items().iter().map(describe_change).collect();
                self.edits.insert(item["id"].text().to_owned(), changes.join("\n"));
            }
            ("item/completed", "fileChange") => drop(self.edits.remove(item["id"].text())),
            ("serverRequest/resolved", _) => {
                let request = params["requestId"].to_string();
                self.requests.remove(&request);
                reports.push(Report::Resolved { request });
            }
            ("account/rateLimits/updated", _) => {
                let windows = ["primary", "secondary"].map(|name| &params["rateLimits"][name]);
                let spent = windows.iter().filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
                let latest = spent.filter_map(|window| window["resetsAt"].as_i64()).max();
                self.limit_resets_at = latest.and_then(|second| Timestamp::from_second(second).ok());
            }
            _ => {}
        }
    }

    fn on_turn_end(&mut self, turn: &Value, reports: &mut Vec<Report>) {
        self.is_in_turn = false;
        let failure = (turn["status"] == "failed")
            .then(|| Failure { resets_at: self.limit_resets_at, ..failure_in(&turn["error"]) });
        reports.push(Report::TurnEnded { answer: self.last_message.take(), failure });
        let is_over =
            |message: &mut Message| message.turn.as_ref().is_some_and(|id| id.is_empty() || turn["id"] == **id);
        let dropped: Vec<Message> = self.unheard.extract_if(.., is_over).collect();
        for message in dropped {
            if message.joins_turn {
                self.say(message.text, reports);
            } else {
                reports.push(Report::Lost("its turn ended before the model was given it".to_owned()));
            }
        }
    }
}

/// For a new or a deleted file, Codex gives the content in place of a diff.
fn describe_change(change: &Value) -> String {
    let path = change["path"].text();
    let diff = change["diff"].text().trim_end();
    let marked = |mark: char| diff.lines().map(|line| format!("\n{mark}{line}")).collect::<String>();
    match change["kind"]["type"].text() {
        "add" => format!("Write {path}{}", marked('+')),
        "delete" => format!("Delete {path}{}", marked('-')),
        _ => format!("Edit {path}\n{diff}"),
    }
}
