//! The one error type, as it crosses the socket and as a user reads it.

use std::{any::TypeId, error::Error as StdError, fmt, io, iter, path::Path, sync::OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    /// What failed, followed by its causes.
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

/// A cause that the daemon acts on. It is kept in `details`, so it survives a socket and a reworded message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An exceeded quota counts too.
    DiskFull,
    DatabaseDamaged,
    /// A session was to have a worktree, so it must not start in the checkout instead.
    NoWorktree,
}

const KIND_DETAIL: &str = "error_kind";

type Classifier = fn(&(dyn StdError + 'static)) -> Option<ErrorKind>;
static CLASSIFIER: OnceLock<Classifier> = OnceLock::new();

/// Lets the daemon give kinds to SQLite's errors, whose types this crate cannot name since clients link no SQL.
pub fn classify_errors_with(classifier: Classifier) {
    CLASSIFIER.get_or_init(|| classifier);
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

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        self.detail(KIND_DETAIL, json!(kind))
    }

    pub fn kind(&self) -> Option<ErrorKind> {
        ErrorKind::deserialize(self.details.as_ref()?.get(KIND_DETAIL)?).ok()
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
impl<E: StdError> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        let mut kind = as_io_error(&error).and_then(|error| kind_of(error));
        for source in iter::successors(error.source(), |&source| source.source()) {
            kind = kind.or_else(|| kind_of(source));
            let cause = source.to_string();
            // Many errors already repeat their source in their own message.
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        let error = Self::new(Code::Internal, message);
        match kind {
            Some(kind) => error.with_kind(kind),
            None => error,
        }
    }
}

fn kind_of(error: &(dyn StdError + 'static)) -> Option<ErrorKind> {
    match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => Some(ErrorKind::DiskFull),
        _ => CLASSIFIER.get()?(error),
    }
}

/// `downcast_ref` would need `E: 'static`, a bound that the released `From` does not have.
fn as_io_error<E>(error: &E) -> Option<&io::Error> {
    // SAFETY: the ids are equal only if `E` is `io::Error`, which has no lifetimes that the comparison could miss.
    (typeid::of::<E>() == TypeId::of::<io::Error>()).then(|| unsafe { &*std::ptr::from_ref(error).cast() })
}

/// Gives an I/O error the action and the path, which the system leaves out.
pub trait IoContext<T> {
    fn doing(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let cause = Error::from(Into::<io::Error>::into(error));
            let message = format!("cannot {action} {}: {}", path.as_ref().display(), cause.message);
            Error { code: Code::Io, message, ..cause }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_known_by_its_kind_and_not_by_its_words() {
        let full = || Err::<(), _>(io::Error::from(io::ErrorKind::StorageFull));
        for error in [full().unwrap_err().into(), full().doing("write", "notes").unwrap_err()] {
            let received: Error = serde_json::from_value(json!(error)).unwrap();
            assert_eq!(received.kind(), Some(ErrorKind::DiskFull));
        }
        assert_eq!(
            std::fs::read("No space left on device").doing("read", "No space left on device").unwrap_err().kind(),
            None
        );
    }
}
