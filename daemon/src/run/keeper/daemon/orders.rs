//! What the daemon has ordered so far.

use std::cell::{Cell, RefCell};

use super::protocol::{Attempt, Order};
use crate::run::keeper::state::wake;

#[derive(Default)]
pub(crate) struct Orders {
    pub next_attempt: RefCell<Option<Attempt>>,
    latest_attempt_number: Cell<u32>,
    pub has_started: Cell<bool>,
    pub has_given_up: Cell<bool>,
    pub is_released: Cell<bool>,
}

impl Orders {
    pub(crate) fn new(first: Option<Attempt>) -> Self {
        Self { next_attempt: first.into(), latest_attempt_number: 1.into(), ..Self::default() }
    }

    pub(crate) fn receive(&self, order: Order) {
        match order {
            Order::Start => self.has_started.set(true),
            Order::Retry(attempt) if attempt.number > self.latest_attempt_number.get() => {
                self.latest_attempt_number.set(attempt.number);
                self.next_attempt.replace(Some(*attempt));
            }
            Order::Retry(_) => {}
            Order::GiveUp => self.has_given_up.set(true),
            Order::Release => self.is_released.set(true),
        }
        wake();
    }

    pub(crate) fn has_attempt(&self) -> bool {
        self.next_attempt.borrow().is_some()
    }
}
