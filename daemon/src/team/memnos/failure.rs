//! Why a request to memnos failed, in terms that decide what happens next and words that name the cause.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tommy_proto::{Code, Error, text::one_line};

use crate::base::redact;

#[derive(Debug, Clone)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The request may or may not have taken effect. So too for the next two.
    ReplyLost,
    Timeout,
    /// The server is starting, or has lost its database.
    Overloaded,
    /// Something answered, but not as memnos does.
    NotMemnos,
    /// A 500, which memnos also gives for some bad input.
    ServerError,
    /// The token that this needs is no longer to be found.
    NoToken,
    BadToken,
    Forbidden,
    NotFound,
    /// The request itself is wrong.
    Rejected,
}

impl Cause {
    /// Whether the request certainly had no effect.
    pub fn had_no_effect(self) -> bool {
        self == Self::Unreachable || self.is_lasting()
    }

    /// Whether the same request would fail again until someone changes something.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::NoToken | Self::BadToken | Self::Forbidden | Self::NotFound | Self::Rejected)
    }
}

impl Failure {
    pub fn new(cause: Cause, message: String) -> Self {
        Self { cause, message }
    }

    pub(crate) fn timed_out(url: &str) -> Self {
        Self::new(Cause::Timeout, format!("memnos at {url} did not answer in time"))
    }

    pub(super) fn of_transport(url: &str, error: &reqwest::Error) -> Self {
        let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let root = root.map(ToString::to_string).unwrap_or_default();
        if error.is_builder() {
            Self::new(Cause::BadToken, "the memnos token holds characters that no token has".into())
        } else if error.is_timeout() {
            Self::timed_out(url)
        } else if error.is_connect() {
            Self::new(Cause::Unreachable, format!("memnos at {url} is unreachable: {root}"))
        } else {
            Self::new(Cause::ReplyLost, format!("memnos at {url} broke off its reply: {root}"))
        }
    }

    pub(super) fn of_shape(url: &str, error: &serde_json::Error) -> Self {
        let message = format!("{url} answered with JSON that is not memnos's ({:?} error)", error.classify());
        Self::new(Cause::NotMemnos, message)
    }
}

/// The parts of a request that a failure's message needs.
pub(super) struct Asked<'a> {
    pub url: &'a str,
    pub route: &'a str,
    pub namespace: Option<&'a str>,
    pub token: &'a str,
}

/// The reply's JSON object if it is a success.
pub(super) fn interpret(asked: &Asked, status: u16, body: &[u8]) -> Result<Value, Failure> {
    let Asked { url, route, .. } = asked;
    let json = match serde_json::from_slice::<Value>(body).ok().filter(Value::is_object) {
        Some(json) if status == 200 => return Ok(json),
        json => json,
    };
    let stated = json.as_ref().and_then(|json| json["error"].as_str());
    let said = stated.map_or_else(|| String::from_utf8_lossy(&body[..body.len().min(4096)]), Into::into);
    // A proxy's error page may repeat the request's headers.
    let said = one_line(&redact::Redactor::new([asked.token]).redact(&said), 120);
    let (cause, message) = match status {
        401 => (Cause::BadToken, format!("memnos at {url} does not accept the token (401 unauthorized)")),
        403 => (Cause::Forbidden, forbidden(asked, &said)),
        408 | 429 | 502..=504 => (Cause::Overloaded, format!("memnos at {url} is not ready ({status}: {said})")),
        413 => (Cause::Rejected, format!("memnos refused {route} as too large (413)")),
        _ if json.is_none() => {
            (Cause::NotMemnos, format!("{url} answered {route} with something that is not JSON ({status}: {said})"))
        }
        404 => (Cause::NotFound, format!("memnos answered {route} with 404: {said}")),
        400..500 => (Cause::Rejected, format!("memnos refused {route} ({status}: {said})")),
        _ => (Cause::ServerError, format!("memnos at {url} failed on {route} ({status}: {said})")),
    };
    Err(Failure::new(cause, message))
}

fn forbidden(asked: &Asked, said: &str) -> String {
    const WRITES: [&str; 7] = ["remember", "consolidate", "ingest", "deviation", "acquire", "heartbeat", "release"];
    match asked.namespace {
        Some(namespace) if WRITES.iter().any(|write| asked.route.ends_with(write)) => {
            format!("the memnos token is read-only for {namespace}, or has no grant on it (403 forbidden)")
        }
        Some(namespace) => format!("the memnos token may not read {namespace} (403 forbidden)"),
        None => format!("the memnos token has no grant for this (403: {said})"),
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (code, next) = match failure.cause {
            Cause::NoToken | Cause::BadToken => (
                Code::Refused,
                "set MEMNOS_TOKEN, in tommy.conf or the environment, to a token from `memnos token mint`",
            ),
            Cause::Forbidden => (Code::Refused, "ask a memnos admin for a grant (`memnos grant add`)"),
            Cause::NotMemnos => (Code::Unavailable, "check MEMNOS_URL, and any proxy or sign-in page in front of it"),
            Cause::NotFound => return Self::new(Code::NotFound, failure.message),
            Cause::Rejected => return Self::new(Code::Usage, failure.message),
            _ => (Code::Unavailable, "`tommy memnos status` checks the server"),
        };
        Self::new(code, failure.message).next(next)
    }
}
