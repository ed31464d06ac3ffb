//! What holds for anything that an interactive harness reports or asks.

use serde_json::Value;

use super::{
    dialog::ToolRequest,
    driver::codex::observer::{Observer, Report},
};
use crate::base::agent::Answer;

/// Nothing is allowed unless it was answered with yes, and Codex's server gets one answer to a request.
pub(crate) fn dialogs(bytes: &[u8]) {
    let refusal = [Answer::Deny("no".into())];
    let mut observer = Observer::default();
    for line in String::from_utf8_lossy(bytes).lines() {
        let mut reports = Vec::new();
        observer.on_line(line, &mut reports);
        for report in reports {
            let Report::Asked { request, parts, .. } = report else { continue };
            parts.iter().for_each(|part| drop(part.chosen(line)));
            observer.answer(&request, &refusal, &mut Vec::new());
            let mut late = Vec::new();
            observer.answer(&request, &[Answer::Allow], &mut late);
            assert!(late.is_empty());
        }

        let Ok(mut hook @ Value::Object(_)) = line.parse() else { continue };
        let tool = hook["tool_name"].as_str().unwrap_or_default().to_owned();
        let request = ToolRequest { tool, input: hook["tool_input"].take() };
        let parts = request.parts();
        assert!(!parts.is_empty());
        assert_eq!(request.decision(&refusal)["behavior"], "deny");
        if parts.iter().all(|part| !part.is_permission) {
            let answers: Vec<Answer> = parts.iter().map(|part| Answer::Text(part.chosen("1"))).collect();
            assert!(request.decision(&answers)["updatedInput"]["answers"].is_object());
        }
    }
}
