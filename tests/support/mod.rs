//! A user with a home of their own, and the ways that they reach Tommy.

mod database;
mod mcp;
mod sandbox;
mod terminal;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use database::query;
pub use mcp::Mcp;
pub use sandbox::{Ran, Sandbox};
pub use terminal::Terminal;

/// Reached only when a test is failing, so it can be generous enough for a machine under load.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Waits for something that announces itself in no other way, such as a file or another process's exit.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((began.elapsed() / 5).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}

/// A zombie counts as ended.
pub fn is_alive(pid: i32) -> bool {
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => {
            !stat.contains(") Z ") || fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|all| all.count() > 1)
        }
        Err(_) if Path::new("/proc/self").exists() => false,
        Err(_) => nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None).is_ok(),
    }
}

pub fn signal(pid: i32, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), signal).unwrap();
}

/// Every regular file below `dir`.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let expand = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_under(&entry.path()),
        Ok(kind) if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    };
    entries.flat_map(expand).collect()
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is missing from:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "{unwanted:?} should not be in:\n{text}");
}

/// The heap and stack that a process has in use. Only Linux tells, so elsewhere this is 0.
pub fn private_kilobytes(pid: i32) -> u64 {
    let Ok(status) = fs::read_to_string(format!("/proc/{pid}/status")) else {
        assert!(!Path::new("/proc/self").exists(), "process {pid} has gone");
        return 0;
    };
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}
