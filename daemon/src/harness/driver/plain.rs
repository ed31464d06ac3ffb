//! A harness with no protocol: it is given its task at the start, and prints text.

use serde::{Deserialize, Serialize};
use tommy_proto::ops::session::Delivery;

use super::outcome::{Outcome, api_failure};
use crate::base::agent::{Action, Answer, Driver, Failure, FailureKind};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Written to standard input, which is then closed.
    pub stdin: Option<String>,
    /// A line that starts with one of these reports a failed request to the model.
    pub failure_lines: Vec<String>,
    /// A line that starts with one of these shows that a later request succeeded.
    pub recovery_lines: Vec<String>,
}

pub(super) struct Plain {
    options: Options,
    outcome: Outcome,
}

impl Plain {
    pub(super) fn new(options: Options) -> Self {
        Self { options, outcome: Outcome::default() }
    }
}

impl Driver for Plain {
    fn stdout_is_protocol(&self) -> bool {
        false
    }

    fn start(&mut self, actions: &mut Vec<Action>) {
        actions.extend(self.options.stdin.take().map(Action::Send));
        actions.push(Action::CloseStdin);
    }

    fn on_line(&mut self, line: &str, actions: &mut Vec<Action>) {
        let starts_with = |prefixes: &[String]| prefixes.iter().any(|prefix| line.starts_with(prefix));
        if starts_with(&self.options.failure_lines) {
            self.outcome.retry(api_failure(None, line), 0, actions);
        } else if starts_with(&self.options.recovery_lines) {
            self.outcome.recover();
        }
    }

    fn steer(&mut self, _: &str, _: bool, _: &mut Vec<Action>) -> Delivery {
        Delivery::Undeliverable
    }

    fn answer(&mut self, _: &str, _: Answer, _: &mut Vec<Action>) {}

    /// The output is not searched for a cause: it is the agent's own talk, which may well be about a 401.
    fn finish(&mut self, exit_code: Option<i32>, _: &str, _: &mut Vec<Action>) -> Option<Failure> {
        let by_code = |code| Failure::new(FailureKind::Other, format!("the harness exited with code {code}"));
        self.outcome.failure.take().or(exit_code.filter(|&code| code != 0).map(by_code))
    }
}
