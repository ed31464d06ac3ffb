//! Where one run's transcript is, and how it is written.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tommy_proto::Env;

/// A hook or driver that reports an id or a transcript adds to this, and wins over it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// `None`: told from the transcript's content.
    pub format: Option<Format>,
    /// The transcript itself, the harness's database, or the folder under which it keeps its transcripts.
    pub path: Option<PathBuf>,
    /// The harness's id for the conversation, if it was given one or resumes one.
    pub native_id: Option<String>,
    /// A name that only this run has, for a harness that takes a name but no id.
    pub title: Option<String>,
    /// A file in which the harness reports its usage, apart from the transcript.
    pub usage_path: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Claude,
    Codex,
    Gemini,
    Copilot,
    Cursor,
    Aider,
    Goose,
    Opencode,
    Hermes,
    Vibe,
}

impl Source {
    /// Looks where a harness started with `env` keeps its conversations.
    pub fn new(format: Format, env: &Env) -> Self {
        Self { format: Some(format), path: format.usual_place(env), ..Self::default() }
    }
}

impl Format {
    fn usual_place(self, env: &Env) -> Option<PathBuf> {
        let var = |name: &str| env.get_os(name).map(PathBuf::from);
        let home = |folder: &str| Some(var("HOME")?.join(folder));
        let data = || var("XDG_DATA_HOME").or_else(|| home(".local/share"));
        Some(match self {
            Self::Claude => var("CLAUDE_CONFIG_DIR").or_else(|| home(".claude"))?.join("projects"),
            Self::Codex => var("CODEX_HOME").or_else(|| home(".codex"))?.join("sessions"),
            Self::Gemini => var("GEMINI_CLI_HOME").or_else(|| var("HOME"))?.join(".gemini/tmp"),
            Self::Copilot => var("COPILOT_HOME").or_else(|| home(".copilot"))?.join("session-state"),
            Self::Cursor => home(".cursor/projects")?,
            Self::Aider => return None,
            Self::Goose => match var("GOOSE_PATH_ROOT") {
                Some(root) => root.join("data/sessions/sessions.db"),
                None => data()?.join("goose/sessions/sessions.db"),
            },
            Self::Opencode => data()?.join("opencode/opencode.db"),
            Self::Hermes => var("HERMES_HOME").or_else(|| home(".hermes"))?.join("state.db"),
            Self::Vibe => var("VIBE_HOME").or_else(|| home(".vibe"))?.join("logs/session/unified"),
        })
    }
}
