//! What Tommy's processes must agree on: frames, operations, error codes and paths.

mod call;
pub mod detach_key;
mod error;
mod extended;
pub mod frame;
mod id;
pub mod manager;
pub mod ops;
mod paths;
pub mod peer;
mod process;
pub mod slash_command;
pub mod socket;
pub mod text;

pub use call::{Call, Caller, Empty, Op, Via};
pub use error::{Code, Error, ErrorKind, IoContext, Result, classify_errors_with};
pub use extended::Extended;
pub use id::SessionId;
pub use paths::{Paths, sibling_binary};
pub use process::{Env, Limit, OsText, Process};

/// This build's release. It is shown to people and never decides compatibility; `frame::PROTOCOL` does.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
