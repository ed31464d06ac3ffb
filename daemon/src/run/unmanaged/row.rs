//! Describes a conversation that Tommy did not start as it would one of its own sessions.

use sha2::{Digest, Sha256};
use tommy_proto::{
    SessionId,
    ops::{
        board::Row,
        details::{Activity, Detailed, Details, Question},
        session::{Mode, Session, State},
    },
    text,
};

use super::live::Open;
use crate::{
    base::{redact::Redactor, store},
    harness::dialog::ToolRequest,
    knowledge::journal::{
        Conversation, Format,
        transcript::{Glance, Speaker},
    },
    state::session,
};

const MESSAGE_BYTES: usize = 2000;
const SUBAGENT_TOOLS: [&str; 2] = ["Agent", "Task"];

pub(super) fn row(
    native_id: String,
    open: Option<&Open>,
    conversation: Option<&Conversation>,
    glance: &Glance,
    redactor: &Redactor,
) -> Row {
    let shown = |text: &str, bytes| text::clip(&redactor.redact(text), bytes);
    let activity = open.and_then(|open| open.activity);
    let folder = open.and_then(|open| open.folder.clone()).or(conversation.map(|it| it.folder.clone()));
    let modified = conversation.map(|it| store::timestamp(it.modified));
    let began_at = glance.began_at.map(store::timestamp).or(open.map(|open| open.since)).or(modified);
    let format = conversation.map_or(Format::Claude, |it| it.format);

    let mut details = Details::default();
    details.managed = false;
    let title = glance.name.as_ref().or(glance.first_prompt.as_ref());
    details.title = title.map(|title| text::one_line(&redactor.redact(title), session::LONGEST_TITLE));
    details.activity = activity.map(|(activity, _)| activity);
    details.activity_since = activity.map(|(_, since)| since);
    let answer = glance.latest_messages.last().filter(|(speaker, _)| *speaker == Speaker::Assistant);
    details.last_answer = answer.map(|(_, text)| shown(text, MESSAGE_BYTES));
    details.workdir.clone_from(&folder);
    details.branch = glance.branch.clone().filter(|branch| branch != "HEAD");
    let is_asking = details.activity == Some(Activity::Asking);
    if is_asking && format == Format::Claude {
        details.question = claude_question(glance, redactor);
    }
    let session = Session {
        // Codex's ids begin with the time, so their first characters would not tell two sessions apart.
        id: SessionId::from_bits(
            Sha256::digest(&native_id)[..4].iter().fold(0, |bits, &byte| bits << 8 | u32::from(byte)),
        ),
        state: match open {
            Some(_) if is_asking => State::Blocked,
            Some(_) => State::Running,
            None => State::Done,
        },
        harness: store::variant_name(&format),
        ticket: None,
        exit_code: None,
        signal: None,
        reason: is_asking.then(|| "asks in its own terminal".to_owned()),
        mode: if glance.is_headless { Mode::Headless } else { Mode::Interactive },
        attached: false,
        task: glance.first_prompt.as_ref().map(|prompt| shown(prompt, MESSAGE_BYTES)),
        tier: None,
        model: None,
        project_id: String::new(),
        workspace: folder.unwrap_or_default(),
        parent: None,
        depth: 0,
        skip_permissions: false,
        read_only: false,
        native_id: Some(native_id),
        resumed_from: None,
        attempt: 1,
        queued_messages: 0,
        created_at: began_at.unwrap_or_default(),
        started_at: began_at,
        ended_at: if open.is_some() { None } else { modified },
    };
    let mut row = Row::from(Detailed { released: session, added: details });
    let message = |(speaker, text): &(Speaker, String)| {
        format!("{} {}", if *speaker == Speaker::User { '>' } else { '•' }, shown(text, MESSAGE_BYTES))
    };
    row.excerpt = glance.latest_messages.iter().map(message).collect::<Vec<_>>().join("\n\n");
    row
}

/// Claude Code asks about its calls in order. What a subagent asks is not in this transcript.
fn claude_question(glance: &Glance, redactor: &Redactor) -> Option<Question> {
    let call = glance.open_calls.first().filter(|call| !SUBAGENT_TOOLS.contains(&call.tool.as_str()))?;
    let part = ToolRequest { tool: call.tool.clone(), input: call.input.clone() }.parts().into_iter().next()?;
    let mut question = Question::default();
    question.id.clone_from(&call.id);
    question.text = text::clip(&redactor.redact(&part.text), MESSAGE_BYTES);
    question.is_permission = part.is_permission;
    if !part.is_permission {
        question.options = part.options.iter().map(|option| redactor.redact(option).to_string()).collect();
    }
    Some(question)
}
