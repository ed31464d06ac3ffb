//! What `tommy watch` shows: sessions, those that Tommy did not start, their screens, and notifications.

use serde::{Deserialize, Serialize};

use super::{
    details::{Detailed, Details},
    session::Session,
};
use crate::{Empty, SessionId, op};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    #[serde(flatten)]
    pub session: Session,
    #[serde(flatten)]
    pub details: Details,
    /// `None` while it is unknown.
    pub cost_usd: Option<f64>,
    /// The latest messages of a session that Tommy did not start, and so has no output of.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub excerpt: String,
}

impl From<Detailed<Session>> for Row {
    fn from(Detailed { released: session, added: details }: Detailed<Session>) -> Self {
        Self { session, details, cost_usd: None, excerpt: String::new() }
    }
}

/// The unfinished sessions, oldest first, and then those that ended last, latest first. It leaves out their costs.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListRecent {
    pub finished: u32,
}
op!(ListRecent, "session.list_recent" => Vec<Row>);

/// The caller's Claude Code and Codex sessions that Tommy did not start: the live ones, and those that ended lately.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListUnmanaged {
    /// Look a week back for ended ones, and not only an hour.
    pub all: bool,
}
op!(ListUnmanaged, "unmanaged.list" => Vec<Row>);

/// Sends that list as an event, at once and whenever it changes. It never replies.
#[derive(Debug, Serialize, Deserialize)]
pub struct FollowUnmanaged {}
op!(FollowUnmanaged, "unmanaged.follow" => Empty);

/// Records an ended session that Tommy did not start, so that it can be resumed like any other.
#[derive(Debug, Serialize, Deserialize)]
pub struct Adopt {
    /// Tommy's id for it, the harness's own, or the start of its title.
    pub id: String,
    /// The harness that is to continue it. For another than its own, the conversation is journalled first.
    pub harness: Option<String>,
}
op!(Adopt, "unmanaged.adopt" => Session);

/// Sends as an event each notification that no desktop can show. It never replies.
#[derive(Debug, Serialize, Deserialize)]
pub struct FollowNotifications {}
op!(FollowNotifications, "notifications.follow" => Empty);

/// This is also what a `NOTIFY` command reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notification {
    pub id: SessionId,
    pub title: String,
    pub event: NotifiedEvent,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NotifiedEvent {
    Asking,
    /// A long turn or headless run has ended.
    Finished,
    CheckFailed,
    Limit,
}

impl Notification {
    /// Such as `"Fix the login test" needs an answer`.
    pub fn heading(&self) -> String {
        let event = match self.event {
            NotifiedEvent::Asking => "needs an answer",
            NotifiedEvent::Finished => "has finished",
            NotifiedEvent::CheckFailed => "failed its check",
            NotifiedEvent::Limit => "is at a usage limit",
        };
        format!("\"{}\" {event}", crate::text::one_line(&self.title, 60))
    }

    /// Has a terminal show it (OSC 9), and rings the bell for those that cannot, such as tmux.
    pub fn terminal_codes(&self) -> String {
        format!("\x1b]9;Tommy: {}: {}\x07\x07", self.heading(), crate::text::one_line(&self.text, 200))
    }
}

/// Asks a keeper for its `Screen` as an event, at once and whenever its output changes. It replies at the end.
#[derive(Debug, Serialize, Deserialize)]
pub struct FollowScreen {}
op!(FollowScreen, "keeper.follow_screen" => Empty);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Screen {
    /// `None` if the session has no terminal, so that only its log shows the output.
    pub rows: Option<Vec<Vec<StyledText>>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StyledText {
    pub text: String,
    pub style: TextStyle,
}

/// It has no background, since the harness chose that for another terminal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TextStyle {
    pub colour: Option<Colour>,
    pub bold: bool,
    pub dim: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Colour {
    Indexed(u8),
    Rgb(u8, u8, u8),
}
