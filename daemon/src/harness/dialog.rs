//! What a harness's dialog asks, read from the request behind it, and the form in which it takes the answer.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::driver::{LenientJson, tool_target};
use crate::base::agent::Answer;

const ASKING_TOOL: &str = "AskUserQuestion";
const PLAN_TOOL: &str = "ExitPlanMode";
/// Comparing longer texts could hold up the session's terminal, so they are shown as replaced whole.
const LONGEST_COMPARED: usize = 32 << 10;

/// A permission request, or one of the questions of a dialog that has several.
#[derive(Debug, Default)]
pub(crate) struct Part {
    pub text: String,
    pub options: Vec<String>,
    pub is_permission: bool,
    takes_several: bool,
}

impl Part {
    pub(crate) fn permission(text: String) -> Self {
        Self { text, options: vec!["yes".into(), "no".into()], is_permission: true, takes_several: false }
    }

    /// An MCP server's form, which only the session's own terminal can fill in.
    pub(crate) fn form(text: String) -> Self {
        Self { text, is_permission: true, ..Self::default() }
    }

    pub(crate) fn can_be_answered(&self) -> bool {
        !self.is_permission || !self.options.is_empty()
    }

    /// The model's questions to the user, in the form that Claude Code and Codex share.
    pub(crate) fn questions(questions: &Value) -> Vec<Self> {
        let part = |question: &Value| Self {
            text: question["question"].text().to_owned(),
            options: question["options"].items().iter().filter_map(|option| option["label"].string()).collect(),
            is_permission: false,
            takes_several: question["multiSelect"] == true,
        };
        questions.items().iter().map(part).collect()
    }

    /// An option may be named in any letter case, or by its number. Any other text stands as it is.
    pub(crate) fn chosen(&self, answer: &str) -> String {
        let option = |word: &str| {
            let word = word.trim();
            let named = self.options.iter().find(|option| option.to_lowercase() == word.to_lowercase());
            named.or_else(|| self.options.get(word.parse::<usize>().ok()?.checked_sub(1)?)).cloned()
        };
        let mut chosen = option(answer);
        if chosen.is_none() && self.takes_several {
            chosen = answer.split(',').map(option).collect::<Option<Vec<_>>>().map(|options| options.join(", "));
        }
        chosen.unwrap_or_else(|| answer.to_owned())
    }
}

/// What a PermissionRequest hook is asked.
pub(crate) struct ToolRequest {
    pub tool: String,
    pub input: Value,
}

impl ToolRequest {
    /// There is always at least one.
    pub(crate) fn parts(&self) -> Vec<Part> {
        let questions = if self.tool == ASKING_TOOL { Part::questions(&self.input["questions"]) } else { Vec::new() };
        if questions.is_empty() { vec![Part::permission(self.text())] } else { questions }
    }

    /// The hook's decision, given an answer to each part.
    pub(crate) fn decision(&self, answers: &[Answer]) -> Value {
        let mut input = self.input.clone();
        match answers {
            [Answer::Deny(reason)] => return json!({ "behavior": "deny", "message": reason }),
            // Claude Code leaves these two tools' dialogs open unless it is given their input back.
            [Answer::Allow] if self.tool == PLAN_TOOL => {}
            [Answer::Allow] => return json!({ "behavior": "allow" }),
            _ => {
                let asked = self.input["questions"].items().iter().map(|question| question["question"].text());
                input["answers"] = asked.zip(answers.iter().map(answer_text)).collect();
            }
        }
        json!({ "behavior": "allow", "updatedInput": input })
    }

    pub(crate) fn text(&self) -> String {
        let input = &self.input;
        let path = input["file_path"].text();
        let edit = |edit: &Value| diff(edit["old_string"].text(), edit["new_string"].text());
        let text = match self.tool.as_str() {
            "Edit" if input["replace_all"] == true => format!("Edit {path}, wherever this stands\n{}", edit(input)),
            "Edit" => format!("Edit {path}\n{}", edit(input)),
            "MultiEdit" => format!("Edit {path}\n{}", input["edits"].items().iter().map(edit).collect::<String>()),
            "Write" => format!("Write {path}\n{}", diff(&present_content(path), input["content"].text())),
            PLAN_TOOL => format!("Go ahead with this plan?\n{}", input["plan"].text()),
            // No one field says what an MCP tool will do.
            tool if tool.starts_with("mcp__") && input.is_object() => format!("{tool} {input}"),
            tool => format!("{tool} {}", tool_target(input)),
        };
        text.trim_end().to_owned()
    }
}

pub(crate) fn answer_text(answer: &Answer) -> &str {
    match answer {
        Answer::Allow => "yes",
        Answer::Deny(text) | Answer::Text(text) => text,
    }
}

/// Empty unless it is a short text file.
fn present_content(path: &str) -> String {
    let path = Path::new(path);
    let is_short = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LONGEST_COMPARED as u64);
    if is_short { fs::read_to_string(path).unwrap_or_default() } else { String::new() }
}

/// The lines of a diff, without line numbers, since an edit does not say where in its file it applies.
fn diff(before: &str, after: &str) -> String {
    let marked = |mark: char, text: &str| text.lines().map(|line| format!("{mark}{line}\n")).collect::<String>();
    if before.len().max(after.len()) > LONGEST_COMPARED {
        return marked('-', before) + marked('+', after).as_str();
    }
    let line = |line: &diffy::Line<str>| match line {
        diffy::Line::Context(text) => marked(' ', text),
        diffy::Line::Delete(text) => marked('-', text),
        diffy::Line::Insert(text) => marked('+', text),
    };
    let patch = diffy::create_patch(before, after);
    let hunks: Vec<String> = patch.hunks().iter().map(|hunk| hunk.lines().iter().map(line).collect()).collect();
    hunks.join("@@\n")
}
