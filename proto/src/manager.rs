//! The user's service manager, once `tommy service install` has handed it the daemon.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use nix::unistd::geteuid;
use serde::Serialize;

use crate::{Code, Error, IoContext, Paths, Result};

pub const LAUNCHD_LABEL: &str = "io.memnos.tommyd";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    /// The manager that runs the daemon of this home, if one does.
    pub fn in_charge(paths: &Paths) -> Option<Self> {
        let name = fs::read_to_string(Self::marker(paths)).ok()?;
        [Self::Systemd, Self::Launchd].into_iter().find(|manager| manager.name() == name.trim())
    }

    /// The file that holds the name of the manager in charge.
    pub fn marker(paths: &Paths) -> PathBuf {
        paths.state().join("service")
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Systemd => "systemd",
            Self::Launchd => "launchd",
        }
    }

    /// Does nothing if the daemon is running. launchd returns before the daemon is ready.
    pub fn start_daemon(self) -> Result<()> {
        match self {
            Self::Systemd => self.run(&["start", "tommyd.service"]),
            Self::Launchd => self.run(&["kickstart", &format!("{}/{LAUNCHD_LABEL}", launchd_domain())]),
        }
        .map(drop)
    }

    /// Runs `systemctl --user` or `launchctl`, and gives its output.
    pub fn run(self, args: &[&str]) -> Result<String> {
        let program = if self == Self::Systemd { "systemctl" } else { "launchctl" };
        let mut command = Command::new(program);
        if self == Self::Systemd {
            // Editors strip the variable by which systemctl finds the user's manager.
            let runtime = std::env::var_os("XDG_RUNTIME_DIR").unwrap_or(format!("/run/user/{}", geteuid()).into());
            command.arg("--user").env("XDG_RUNTIME_DIR", runtime);
        }
        let done = command.args(args).stdin(Stdio::null()).output().doing("run", program)?;
        if done.status.success() {
            return Ok(String::from_utf8_lossy(&done.stdout).trim().to_owned());
        }
        let complaint = String::from_utf8_lossy(&done.stderr);
        Err(Error::new(Code::Unavailable, format!("`{program} {}` failed: {}", args.join(" "), complaint.trim())))
    }
}

pub fn launchd_domain() -> String {
    format!("gui/{}", geteuid())
}

/// The daemon that holds this home's lock. The socket cannot tell: under activation, its owner is the manager.
pub fn daemon_pid(paths: &Paths) -> Option<i32> {
    let Err(fs::TryLockError::WouldBlock) = fs::File::open(paths.lock()).ok()?.try_lock_shared() else { return None };
    fs::read_to_string(paths.lock()).ok()?.trim().parse().ok().filter(|&pid| pid > 0)
}
