//! Talking to a live session: sending it a message, and answering what it asks.

use serde::{Deserialize, Serialize};

use super::session::Delivery;
use crate::op;

/// Wakes an idle session, or reaches a working one at its next step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SendMessage {
    pub id: String,
    pub text: String,
}
op!(SendMessage, "session.send" => Receipt);

/// Fails with `Conflict` if that question is no longer open, and with `Refused` if an agent tries to grant a request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnswerQuestion {
    pub id: String,
    /// The id of the question that the person saw.
    pub question: String,
    /// One of the question's options, or any other text. For a permission request, only a plain yes allows.
    pub answer: String,
}
op!(AnswerQuestion, "session.answer" => Receipt);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    pub delivery: Arrival,
    /// When it will arrive, or why it will not.
    pub note: Option<String>,
}

impl Receipt {
    pub fn new(delivery: Delivery, note: Option<&str>) -> Self {
        Self { delivery: delivery.into(), note: note.map(str::to_owned) }
    }
}

/// A `Delivery` in the words that a person is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrival {
    Sent,
    Queued,
    #[serde(rename = "not delivered")]
    NotDelivered,
}

impl From<Delivery> for Arrival {
    fn from(delivery: Delivery) -> Self {
        match delivery {
            Delivery::Sent => Self::Sent,
            Delivery::Queued => Self::Queued,
            Delivery::Undeliverable => Self::NotDelivered,
        }
    }
}

impl std::fmt::Display for Receipt {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self.delivery {
            Arrival::Sent => "sent",
            Arrival::Queued => "queued",
            Arrival::NotDelivered => "not delivered",
        })?;
        self.note.iter().try_for_each(|note| write!(formatter, ": {note}"))
    }
}
