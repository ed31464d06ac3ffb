//! Which of Claude Code's and Codex's conversations are open, from the files that each keeps for itself.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde_json::Value;
use tommy_proto::{Env, ops::details::Activity};

use crate::{
    base::{
        disk,
        platform::{self, ProcessId},
        store,
    },
    knowledge::journal::{Format, Source, transcript},
};

/// Where the two harnesses keep their files.
#[derive(Clone)]
pub(super) struct Homes {
    claude: PathBuf,
    codex: PathBuf,
}

pub(super) struct Open {
    pub format: Format,
    pub since: Timestamp,
    /// Only Claude Code says these.
    pub folder: Option<PathBuf>,
    pub name: Option<String>,
    pub activity: Option<(Activity, Timestamp)>,
    /// A program drives it, as Tommy itself does to ask for the quota.
    pub is_headless: bool,
    /// Its process is below one of Tommy's keepers.
    pub is_tommys: bool,
}

impl Homes {
    pub(super) fn of(env: &Env) -> Self {
        let home = |format| Some(Source::new(format, env).path?.parent()?.to_owned());
        Self { claude: home(Format::Claude).unwrap_or_default(), codex: home(Format::Codex).unwrap_or_default() }
    }

    /// What changes when a conversation is opened, closed or renamed, or when Codex writes to one.
    pub(super) fn telltales(&self) -> [PathBuf; 4] {
        let Self { claude, codex } = self;
        [
            claude.join("sessions"),
            codex.join("thread-writer-locks"),
            codex.join("session_index.jsonl"),
            codex.join("sessions"),
        ]
    }

    /// By the harness's id for the conversation. It blocks.
    pub(super) fn open_conversations(&self) -> HashMap<String, Open> {
        let [claude_sessions, codex_locks, ..] = self.telltales();
        let of_claude = disk::entries(&claude_sessions).filter_map(|path| claude_session(&path));
        of_claude.chain(disk::entries(&codex_locks).filter_map(|path| codex_thread(&path))).collect()
    }

    pub(super) fn codex_server(&self) -> PathBuf {
        self.codex.join("app-server-control/app-server-control.sock")
    }

    /// Codex's names for its conversations, by id. It blocks.
    pub(super) fn codex_names(&self) -> HashMap<String, String> {
        let [_, _, index, _] = self.telltales();
        let named = |entry: Value| Some((entry["id"].as_str()?.to_owned(), entry["thread_name"].as_str()?.to_owned()));
        transcript::records(&index).filter_map(named).collect()
    }
}

/// A Claude Code that was killed leaves its file behind, and its process id may have been given out again.
fn claude_session(path: &Path) -> Option<(String, Open)> {
    if path.extension()? != "json" || !path.is_file() {
        return None;
    }
    let file: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let process = ProcessId::of(file["pid"].as_i64()?.try_into().ok()?)?;
    let start_time = file["procStart"].as_str().and_then(|ticks| ticks.parse::<u64>().ok());
    if start_time.is_some_and(|ticks| ticks != process.start_time()) {
        return None;
    }
    let time = |field: &str| file[field].as_i64().map_or_else(Timestamp::now, store::timestamp);
    let activity = match file["status"].as_str() {
        Some("busy") => Some(Activity::Working),
        Some("waiting") => Some(Activity::Asking),
        Some("idle" | "shell") => Some(Activity::Idle),
        _ => None,
    };
    // A derived name is only the folder's with two characters added.
    let name = if file["nameSource"] == "derived" { None } else { file["name"].as_str().map(str::to_owned) };
    let open = Open {
        format: Format::Claude,
        since: time("startedAt"),
        folder: file["cwd"].as_str().map(PathBuf::from),
        name,
        activity: activity.map(|activity| (activity, time("statusUpdatedAt"))),
        is_headless: file["entrypoint"].as_str().is_some_and(|entry| entry.starts_with("sdk")),
        is_tommys: platform::ancestors(process.pid)
            .iter()
            .any(|above| platform::session_of_keeper(above.pid).is_some()),
    };
    Some((file["sessionId"].as_str()?.to_owned(), open))
}

/// Codex locks `ID.lock` for as long as it may write to that conversation.
fn codex_thread(path: &Path) -> Option<(String, Open)> {
    let id = path.file_name()?.to_str()?.strip_suffix(".lock")?;
    // The lock that begins with a dot is for all threads, and trying it could get in Codex's way.
    if id.starts_with('.') || !path.is_file() {
        return None;
    }
    let lock = File::open(path).ok()?;
    let Err(TryLockError::WouldBlock) = lock.try_lock_shared() else { return None };
    let since = lock.metadata().ok()?.modified().ok()?.try_into().ok()?;
    Some((
        id.to_owned(),
        Open {
            format: Format::Codex,
            since,
            folder: None,
            name: None,
            activity: None,
            is_headless: false,
            is_tommys: false,
        },
    ))
}
