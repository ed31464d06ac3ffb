//! How a session reads, on the board and in `tommy ps`.

use jiff::{Timestamp, ZonedDateTime};
use tommy_proto::ops::{
    board::Row,
    check::{CheckResult, CheckState},
    details::{Activity, Conflict, ConflictKind, Question},
    session::{Mode, State},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Asking,
    AtLimit,
    Working,
    Idle,
    /// It has ended, or its harness does not say what it is doing.
    Other(State),
}

impl Status {
    pub(crate) fn of(Row { session, details, .. }: &Row) -> Self {
        match (session.state, details.activity) {
            (state, _) if state.is_final() => Self::Other(state),
            _ if details.question.is_some() => Self::Asking,
            (State::Queued, _) => Self::Other(State::Queued),
            _ if details.usage_limit.is_some() => Self::AtLimit,
            (_, Some(Activity::Asking)) => Self::Asking,
            (State::Running, Some(Activity::Working)) => Self::Working,
            (State::Running, Some(Activity::Idle)) => Self::Idle,
            (state, _) => Self::Other(state),
        }
    }

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Asking => "asking",
            Self::AtLimit => "limited",
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Other(state) => state.as_str(),
        }
    }
}

/// Whether it cannot go on without a person.
pub(super) fn is_held_up(row: &Row) -> bool {
    match Status::of(row) {
        Status::Asking | Status::Other(State::Blocked) => true,
        // A headless run moves to another harness, or waits for the reset, by itself.
        Status::AtLimit => row.session.mode == Mode::Interactive,
        _ => false,
    }
}

/// Whether it is held up, or has come to rest with work that fails its check or clashes with another's.
pub(super) fn needs_you(row: &Row) -> bool {
    let has_bad_work = has_failed_check(row) || !row.details.conflicts.is_empty();
    is_held_up(row) || (Status::of(row) == Status::Idle && has_bad_work)
}

pub(super) fn has_failed_check(row: &Row) -> bool {
    row.details.check.as_ref().is_some_and(|check| check.state == CheckState::Failed)
}

/// Its question, if that can be answered from outside its terminal.
pub(super) fn answerable(row: &Row) -> Option<&Question> {
    let question = row.details.question.as_ref()?;
    let is_for_its_terminal = !row.details.managed || (question.is_permission && question.options.is_empty());
    (!is_for_its_terminal).then_some(question)
}

pub(crate) fn title(row: &Row) -> String {
    let title = row.details.title.as_ref().or(row.session.task.as_ref());
    title.cloned().unwrap_or_else(|| format!("new session in {}", folder(row)))
}

pub(crate) fn folder(row: &Row) -> String {
    row.session.workspace.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The one thing that is most worth knowing of it. `all` has the sessions that it may conflict with.
pub(crate) fn note(row: &Row, all: &[Row]) -> String {
    let Row { session, details, .. } = row;
    if let Some(question) = &details.question {
        return format!("{}: {}", if question.is_permission { "asks permission" } else { "asks" }, question.text);
    }
    let conflict = details.conflicts.first().map(|first| conflict(first, all));
    let answer = if Status::of(row) == Status::Working { None } else { details.last_answer.clone() };
    limit(row).or(session.reason.clone()).or(check_failure(row)).or(conflict).or(answer).unwrap_or_default()
}

pub(super) fn limit(row: &Row) -> Option<String> {
    let limit = row.details.usage_limit.as_ref()?;
    Some(match limit.resets_at {
        Some(time) => format!("at its usage limit until {}", clock(time)),
        None => format!("at its usage limit: {}", limit.message),
    })
}

pub(super) fn check_failure(row: &Row) -> Option<String> {
    let check = row.details.check.as_ref().filter(|check| check.state == CheckState::Failed)?;
    let failures = &row.details.check_failures;
    Some(format!("check failed: {}", if failures.is_empty() { check.command.clone() } else { failures.join(", ") }))
}

pub(super) fn conflict(conflict: &Conflict, all: &[Row]) -> String {
    let other = all.iter().find(|other| other.session.id == conflict.with);
    let other = other.map_or(conflict.with.to_string(), |other| format!("\"{}\"", crate::tui::cut(&title(other), 24)));
    let files = conflict.files.join(", ");
    match conflict.kind {
        ConflictKind::Check => format!("fails together with {other}: {files}"),
        _ => format!("conflicts with {other}: {files}"),
    }
}

/// Whether its work changed the check itself, or deleted tests. An unverified check's notes say why it is so instead.
pub(super) fn is_flagged(check: &CheckResult) -> bool {
    check.state != CheckState::Unverified && !check.notes.is_empty()
}

pub(crate) fn check(row: &Row) -> Option<String> {
    let check = row.details.check.as_ref()?;
    Some(format!("{}{}", check.state.as_str(), if is_flagged(check) { ", flagged" } else { "" }))
}

pub(crate) fn dollars(cost: f64) -> String {
    format!("${cost:.2}")
}

/// The local time, with the day unless that is today.
pub(super) fn clock(time: Timestamp) -> String {
    let now = ZonedDateTime::now();
    let time = time.to_zoned_datetime(now.time_zone().clone());
    time.strftime(if time.date() == now.date() { "%H:%M" } else { "%a %H:%M" }).to_string()
}
