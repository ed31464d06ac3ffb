//! The one error type, as it crosses the socket and as a user reads it.

use std::{fmt, io, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    /// The cause.
    pub message: String,
    /// What the user can do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Fields for programs. An MCP result holds them at its top level.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<Map<String, Value>>>,
}

/// Codes are stable: add one, but never rename one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The arguments are wrong.
    Usage,
    /// A configuration or input file is wrong.
    Config,
    NotFound,
    /// Policy or missing trust forbids it.
    Refused,
    /// It does not fit the present state of things.
    Conflict,
    TicketHeld,
    TooLarge,
    /// A program or server that is needed is missing or does not answer.
    Unavailable,
    Protocol,
    Cancelled,
    Io,
    /// Also stands for any code that a later release adds.
    #[serde(other)]
    Internal,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), next: None, details: None }
    }

    pub fn next(mut self, step: impl Into<String>) -> Self {
        self.next = Some(step.into());
        self
    }

    pub fn detail(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.get_or_insert_default().insert(name.to_owned(), value.into());
        self
    }

    pub fn exit_code(&self) -> u8 {
        match self.code {
            Code::Usage => 2,
            Code::TicketHeld => 75,
            _ => 1,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.next.as_ref().map_or(Ok(()), |next| write!(f, "\n  next: {next}"))
    }
}

/// For failures that a user cannot cause. `Error` leaves `std::error::Error` unimplemented to allow this.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(Code::Internal, error.to_string())
    }
}

/// Gives an I/O error the action and the path, which the system leaves out.
pub trait IoContext<T> {
    fn doing(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            Error::new(Code::Io, format!("cannot {action} {}: {}", path.as_ref().display(), error.into()))
        })
    }
}
