//! Decides whether a run did its work. An exit code of 0 does not show that.

use jiff::Timestamp;

use super::{Actions, LONGEST_SUMMARY, shorten};
use crate::base::agent::{Action, AgentEvent, Failure, FailureKind, Usage};

const LONGEST_REASON: usize = 600;
/// With the usual doubling from half a second, these take about 15 s. Harnesses would go on for minutes.
/// Limit (harnesses): Retries of a failed model request. The run fails with the cause.
const MOST_RETRIES: u32 = 5;
/// The first refusal may only mean that a token has to be renewed.
/// Limit (harnesses): Retries with a refused key. The run fails with the cause.
const MOST_RETRIES_WITH_A_BAD_KEY: u32 = 1;
/// Limit (harnesses): Milliseconds until a harness's next retry. The run fails with the cause.
const LONGEST_RETRY_DELAY_MS: u64 = 45_000;
/// A key's rate limit ends in minutes. A longer delay with no window behind it is more likely a spent account.
/// Limit (harnesses): Milliseconds of a rate limit that a run queues for, if it is no window's. The run fails.
const LONGEST_AWAITED_DELAY_MS: u64 = 900_000;

#[derive(Debug, Default)]
pub(super) struct Outcome {
    /// Whether the last turn reached its end.
    pub is_complete: bool,
    pub failure: Option<Failure>,
    /// When the usage limit that has been reached ends.
    resets_at: Option<Timestamp>,
    pub tool_calls: usize,
    denials: usize,
    first_denied: String,
    retries: u32,
}

impl Outcome {
    pub(super) fn deny(&mut self, what: &str) {
        if self.denials == 0 {
            self.first_denied = shorten(what, LONGEST_SUMMARY);
        }
        self.denials += 1;
    }

    pub(super) fn note_limit_reset(&mut self, unix_seconds: Option<i64>) {
        self.resets_at = unix_seconds.and_then(|second| Timestamp::from_second(second).ok());
    }

    /// The model has answered, so earlier failures no longer count.
    pub(super) fn recover(&mut self) {
        self.retries = 0;
        self.failure = None;
    }

    /// The harness is about to repeat a failed request.
    pub(super) fn retry(&mut self, failure: Failure, delay_ms: u64, actions: &mut Vec<Action>) {
        self.retries += 1;
        let most = if failure.kind == FailureKind::Authentication { MOST_RETRIES_WITH_A_BAD_KEY } else { MOST_RETRIES };
        if (LONGEST_RETRY_DELAY_MS + 1..=LONGEST_AWAITED_DELAY_MS).contains(&delay_ms) {
            let retry_at = Timestamp::from_millisecond(Timestamp::now().as_millisecond() + delay_ms as i64);
            self.resets_at = self.resets_at.or(retry_at.ok());
        }
        if self.retries > most || delay_ms > LONGEST_RETRY_DELAY_MS {
            return self.give_up(failure, actions);
        }
        actions.notice(&format!("retrying: {}", failure.reason));
        self.failure = Some(failure);
    }

    pub(super) fn give_up(&mut self, failure: Failure, actions: &mut Vec<Action>) {
        self.failure = Some(failure);
        actions.push(Action::GiveUp);
    }

    /// Gives up for a reason that has no `FailureKind` of its own.
    pub(super) fn give_up_because(&mut self, reason: impl Into<String>, actions: &mut Vec<Action>) {
        self.give_up(Failure::new(FailureKind::Other, reason), actions);
    }

    /// The harness has exited, and so has ended a command that the agent left running.
    pub(super) fn note_killed_command(&mut self, command: &str) {
        if self.is_complete {
            let reason = format!("the harness exited while `{command}` was still running");
            self.failure.get_or_insert(Failure::new(FailureKind::Other, reason));
        }
    }

    /// For a run that the model never answered. If a usage limit refused it, its cost is zero and not unknown.
    pub(super) fn note_no_answer(&self, actions: &mut Vec<Action>) {
        if self.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::UsageLimit) {
            actions.emit(AgentEvent::Usage(Usage { cost_usd: Some(0.0), ..Usage::default() }));
        }
    }

    pub(super) fn verdict(&mut self, exit_code: Option<i32>, stderr_tail: &str) -> Option<Failure> {
        if let Some(mut failure) = self.failure.take() {
            if failure.kind == FailureKind::UsageLimit {
                failure.resets_at = self.resets_at;
            }
            return Some(failure);
        }
        // Once the turn is complete, how the process then goes down says nothing about the work.
        if self.is_complete {
            let reason = format!("every tool call was denied, starting with: {}", self.first_denied);
            let all_denied = self.denials > 0 && self.denials >= self.tool_calls;
            return all_denied.then(|| Failure::new(FailureKind::ToolsDenied, reason));
        }
        let how = match exit_code {
            Some(0) | None => "the harness ended without a result".to_owned(),
            Some(code) => format!("the harness exited with code {code}"),
        };
        Some(match last_error_line(stderr_tail) {
            Some(line) => {
                Failure::new(failure_kind(None, &line).unwrap_or(FailureKind::Other), format!("{how}: {line}"))
            }
            None => Failure::new(FailureKind::Other, how),
        })
    }
}

/// A failed request to the model, from its HTTP status if that is known, or else from the harness's words.
pub(super) fn api_failure(status: Option<u64>, message: &str) -> Failure {
    let kind = failure_kind(status, message).unwrap_or(FailureKind::Api);
    let label = match kind {
        FailureKind::Authentication => "authentication failed",
        FailureKind::UsageLimit => "usage limit reached",
        _ => "the model request failed",
    };
    let status = status.filter(|status| !message.contains(&status.to_string()));
    let status = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    Failure::new(kind, format!("{label}{status}: {}", shorten(message, LONGEST_REASON)))
}

pub(super) fn failure_kind(status: Option<u64>, message: &str) -> Option<FailureKind> {
    // Case and punctuation are dropped, so that `RateLimitError`, `rate_limit` and `Rate limit` all match.
    let folded: String = message.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| folded.contains(phrase));
    let is_status = |code: u64| match status {
        Some(status) => status == code,
        None => {
            message.split_whitespace().any(|word| word.trim_matches(|c| "()[]{}:,.\"".contains(c)).parse() == Ok(code))
        }
    };
    let limit = ["ratelimit", "usagelimit", "spendlimit", "quota", "toomanyrequests", "creditbalance", "billingerror"];
    let key = ["authenticat", "unauthorized", "invalidapikey", "incorrectapikey", "notloggedin", "pleaserunlogin"];
    if is_status(401) {
        Some(FailureKind::Authentication)
    } else if is_status(429) || is_status(402) || says(&limit) {
        Some(FailureKind::UsageLimit)
    } else if is_status(403) || says(&key) {
        Some(FailureKind::Authentication)
    } else {
        None
    }
}

/// The last line that speaks of an error, since usage text or a stack trace often follows it.
fn last_error_line(stderr: &str) -> Option<String> {
    let mut lines = stderr.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    let error = lines.clone().find(|line| line.to_lowercase().contains("error") && !line.starts_with("at "));
    error.or_else(|| lines.next()).map(|line| shorten(line, LONGEST_REASON))
}
