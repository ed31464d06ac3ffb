//! How the keeper follows a conversation that a person has in a harness's own terminal interface.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tommy_proto::OsText;

use super::{Invocation, Profile, Purpose, profile::HookDialect};

const ALONE: &str = "--no-daemon";
/// Codex's interface does not pass these on to a server, so the server is started with them.
const SERVER_FLAGS: [&str; 5] = ["-c", "--config", "--enable", "--disable", "--strict-config"];
const SANDBOX_FLAGS: [&str; 5] =
    ["-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo"];
const APPROVAL_FLAGS: [&str; 2] = ["-a", "--ask-for-approval"];
const PERMISSION_SETTINGS: [&str; 4] = ["sandbox", "approval", "permissions", "default_permissions"];
const FOLDER_FLAGS: [&str; 2] = ["-C", "--cd"];
/// The other flags that mean the same with a server. Codex refuses or ignores some of the rest.
const INTERFACE_FLAGS: [&str; 9] =
    [ALONE, "-m", "--model", "-i", "--image", "--search", "--no-alt-screen", "--last", "--all"];

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Interface {
    /// There is none: the run is headless, on pipes, or answers once and exits.
    #[default]
    Absent,
    /// Claude Code, which keeps its status in a file in this folder.
    Claude { status_dir: PathBuf },
    /// Codex, which reaches its app-server through the keeper.
    Codex { server_args: Vec<String>, has_sandbox_flag: bool },
    /// Codex with its server built in, where only its hooks tell anything.
    CodexAlone,
    /// Any other harness. It may call hooks.
    Other,
}

/// What `choose` needs to know of an interactive launch.
pub(crate) struct Start<'a> {
    pub users_args: &'a [OsText],
    pub has_terminal: bool,
    pub dir: &'a Path,
    /// Where the keeper can listen for Codex's interface.
    pub socket: &'a Path,
}

impl Interface {
    /// Points Codex's command line at the keeper, if that changes the meaning of none of its arguments.
    pub(crate) fn choose(profile: &Profile, start: &Start, invocation: &mut Invocation) -> Self {
        if !profile.holds_conversation(start.users_args, start.has_terminal) {
            return Self::Absent;
        }
        let transcripts = invocation.journal.as_ref().and_then(|source| source.path.as_ref());
        match (profile.hooks, transcripts) {
            (Some(HookDialect::Claude), Some(path)) => Self::Claude { status_dir: path.with_file_name("sessions") },
            (Some(HookDialect::Codex), _) => relay_codex(profile, start, invocation).unwrap_or(Self::CodexAlone),
            _ => Self::Other,
        }
    }

    /// Codex's last words take it that the server at `socket` lives on. These are the ones that are untrue.
    pub(crate) fn untrue_last_words(socket: &Path) -> Vec<String> {
        let remote = format!(" --remote {}", shlex::try_quote(&address(socket)).unwrap_or_default());
        let advice = "Stop the current turn: run codex agents, select this task, and press x.";
        vec![remote, " Any running work continues.".to_owned(), advice.to_owned()]
    }
}

impl Profile {
    pub(super) fn holds_conversation(&self, args: &[OsText], has_terminal: bool) -> bool {
        has_terminal && self.purpose(args, has_terminal) == Purpose::Conversation
    }
}

fn address(socket: &Path) -> String {
    format!("unix://{}", socket.display())
}

fn relay_codex(profile: &Profile, start: &Start, invocation: &mut Invocation) -> Option<Interface> {
    if invocation.control_channel || start.users_args.iter().any(|arg| arg.0 == ALONE) {
        return None;
    }
    let place = invocation.args.iter().position(|arg| arg.0 == ALONE)?;
    let parsed = profile.command_line.as_ref()?.read(&invocation.args);
    let reopens = parsed.has_any(&["resume", "fork"]);
    let mut server_args = vec!["app-server".to_owned()];
    for (flag, value) in &parsed.options {
        let flag = flag.as_str();
        let setting = value.as_deref().filter(|_| SERVER_FLAGS.contains(&flag)).unwrap_or_default();
        let sets_permissions = SANDBOX_FLAGS.contains(&flag)
            || APPROVAL_FLAGS.contains(&flag)
            || PERMISSION_SETTINGS.iter().any(|key| setting.starts_with(key));
        // With a server, Codex refuses both of these.
        if (sets_permissions && reopens) || setting.contains("writable_roots") {
            return None;
        }
        if SERVER_FLAGS.contains(&flag) {
            server_args.push(flag.to_owned());
            server_args.extend(value.clone());
        } else if !sets_permissions && !FOLDER_FLAGS.contains(&flag) && !INTERFACE_FLAGS.contains(&flag) {
            return None;
        }
    }
    let mut remote: Vec<OsText> = vec!["--remote".into(), address(start.socket).into()];
    // Without a folder, Codex would not ask whether to trust it, and would offer the conversations of all folders.
    if !parsed.has_any(&FOLDER_FLAGS) {
        remote.extend(["--cd".into(), start.dir.into()]);
    }
    invocation.args.splice(place..=place, remote);
    Some(Interface::Codex { server_args, has_sandbox_flag: parsed.has_any(&SANDBOX_FLAGS) })
}
