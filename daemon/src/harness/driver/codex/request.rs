//! What Codex asks of a person, and the form in which it takes the answer.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};

use crate::{
    base::agent::{Answer, Question},
    harness::driver::{LenientJson, as_request, text_and_options},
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
        let params = &self.params;
        let (asked, options) = text_and_options(&params["questions"]);
        let mut text = match self.kind {
            Kind::Approval if let Some(command) = params["command"].string() => format!("shell {command}"),
            Kind::Approval => running.get(params["itemId"].text()).cloned().unwrap_or_default(),
            Kind::WiderSandbox => params["permissions"].to_string(),
            Kind::McpApproval => params["message"].text().to_owned(),
            Kind::UserInput => asked,
        };
        if let Some(reason) = params["reason"].string() {
            text += &format!(" ({reason})");
        }
        Question { id: self.id.to_string(), text: as_request(&text), options, is_permission: self.is_permission() }
    }

    pub(super) fn result(&self, answer: &Answer) -> Value {
        let is_allowed = *answer == Answer::Allow;
        let decision = if is_allowed { "accept" } else { "decline" };
        match self.kind {
            Kind::Approval => json!({ "decision": decision }),
            Kind::McpApproval => json!({ "action": decision, "content": {} }),
            Kind::WiderSandbox if is_allowed => json!({ "permissions": self.params["permissions"], "scope": "turn" }),
            Kind::WiderSandbox => json!({ "permissions": {} }),
            Kind::UserInput => {
                let text = if let Answer::Deny(text) | Answer::Text(text) = answer { text.as_str() } else { "yes" };
                let questions = self.params["questions"].items().iter();
                let answers = questions.map(|question| (question["id"].text(), json!({ "answers": [text] })));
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
