//! What Codex asks of a person, and the form in which it takes the answer.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};

use crate::{
    base::agent::{Answer, Question},
    harness::{
        dialog::{Part, answer_text},
        driver::{LenientJson, as_request, text_and_options},
    },
};

pub(super) struct Request {
    pub id: Value,
    kind: Kind,
    params: Value,
}

#[derive(PartialEq)]
enum Kind {
    Approval,
    WiderSandbox,
    McpApproval,
    UserInput,
}

impl Request {
    /// `None` if Tommy does not serve the method.
    pub(super) fn new(id: Value, method: &str, params: Value) -> Option<Self> {
        let kind = match method {
            "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => Kind::Approval,
            "item/permissions/requestApproval" => Kind::WiderSandbox,
            "mcpServer/elicitation/request" => Kind::McpApproval,
            "item/tool/requestUserInput" => Kind::UserInput,
            _ => return None,
        };
        Some(Self { id, kind, params })
    }

    pub(super) fn is_permission(&self) -> bool {
        self.kind != Kind::UserInput
    }

    /// `running` says what each running tool call does, by item id.
    pub(super) fn question(&self, running: &BTreeMap<String, String>) -> Question {
        let (_, options) = text_and_options(&self.params["questions"]);
        let text = as_request(&self.text(running));
        Question { id: self.id.to_string(), text, options, is_permission: self.is_permission() }
    }

    /// What a dialog asks about it, one question at a time.
    pub(super) fn parts(&self, running: &BTreeMap<String, String>) -> Vec<Part> {
        let asks_for_fields =
            self.params["requestedSchema"]["properties"].as_object().is_some_and(|all| !all.is_empty());
        match self.kind {
            Kind::UserInput => Part::questions(&self.params["questions"]),
            Kind::McpApproval if asks_for_fields => vec![Part::form(self.text(running))],
            _ => vec![Part::permission(self.text(running))],
        }
    }

    pub(super) fn tool(&self) -> &'static str {
        match self.kind {
            Kind::Approval if self.params["command"].is_string() => "Bash",
            Kind::Approval => "apply_patch",
            Kind::WiderSandbox => "a wider sandbox",
            Kind::McpApproval | Kind::UserInput => "a tool",
        }
    }

    fn text(&self, running: &BTreeMap<String, String>) -> String {
        let params = &self.params;
        let text = match self.kind {
            Kind::Approval if let Some(command) = params["command"].string() => format!("shell {command}"),
            Kind::Approval => running.get(params["itemId"].text()).cloned().unwrap_or_default(),
            Kind::WiderSandbox => params["permissions"].to_string(),
            Kind::McpApproval => params["message"].text().to_owned(),
            Kind::UserInput => text_and_options(&params["questions"]).0,
        };
        let gap = if text.contains('\n') { '\n' } else { ' ' };
        params["reason"].string().map_or(text.clone(), |reason| format!("{text}{gap}({reason})"))
    }

    pub(super) fn result(&self, answer: &Answer) -> Value {
        self.result_of_parts(std::slice::from_ref(answer))
    }

    /// A single answer stands for all the questions.
    pub(super) fn result_of_parts(&self, answers: &[Answer]) -> Value {
        let is_allowed = answers == [Answer::Allow];
        let decision = if is_allowed { "accept" } else { "decline" };
        match self.kind {
            Kind::Approval => json!({ "decision": decision }),
            Kind::McpApproval => json!({ "action": decision, "content": {} }),
            Kind::WiderSandbox if is_allowed => json!({ "permissions": self.params["permissions"], "scope": "turn" }),
            Kind::WiderSandbox => json!({ "permissions": {} }),
            Kind::UserInput => {
                let questions = self.params["questions"].items().iter().zip(answers.iter().cycle().map(answer_text));
                let answers = questions.map(|(question, text)| (question["id"].text(), json!({ "answers": [text] })));
                json!({ "answers": answers.collect::<Value>() })
            }
        }
    }

    /// The model chooses the folder that a command runs in, and outside the workspace it would mean something else.
    pub(super) fn command_inside(&self, workspace: &Path) -> Option<String> {
        let folder = Path::new(self.params["cwd"].text());
        let stays_inside = folder.starts_with(workspace) && !folder.iter().any(|part| part == "..");
        if self.kind == Kind::Approval && stays_inside { self.params["command"].string() } else { None }
    }
}
