//! Stops asking a server that keeps failing slowly, so that nobody waits for it in vain.

use std::time::{Duration, Instant};

use super::failure::{Cause, Failure};

/// Limit (teams): Failed calls in a row. Recall, hooks and rules skip memnos until it answers again.
const FAILURES_TO_OPEN: u32 = 3;
/// The pause is short, because a single request finds out whether the server is back.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Breaker {
    failures: u32,
    open: Option<(Instant, Failure)>,
}

impl Breaker {
    /// While open it lets one request through after each pause, and refuses the rest with the last failure.
    pub(super) fn admit(&mut self, now: Instant) -> Result<(), Failure> {
        match &mut self.open {
            Some((until, failure)) if now < *until => return Err(failure.clone()),
            Some((until, _)) => *until = now + PAUSE,
            None => {}
        }
        Ok(())
    }

    pub(super) fn record(&mut self, failure: Option<&Failure>, now: Instant) {
        match failure {
            // A refused connection costs no time, and a verdict on the request shows that the server works.
            Some(failure) if matches!(failure.cause, Cause::Timeout | Cause::Overloaded) => {
                self.failures = self.failures.saturating_add(1);
                if self.failures >= FAILURES_TO_OPEN {
                    self.open = Some((now + PAUSE, failure.clone()));
                }
            }
            _ => *self = Self::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_after_repeated_timeouts_probes_once_and_closes_on_success() {
        let mut breaker = Breaker::default();
        let start = Instant::now();
        for _ in 0..FAILURES_TO_OPEN {
            assert!(breaker.admit(start).is_ok());
            breaker.record(Some(&Failure::new(Cause::Timeout, "late".into())), start);
        }
        assert!(breaker.admit(start).is_err());
        assert!(breaker.admit(start + PAUSE).is_ok());
        assert!(breaker.admit(start + PAUSE).is_err());
        breaker.record(None, start + PAUSE);
        assert!(breaker.admit(start + PAUSE).is_ok());
    }
}
