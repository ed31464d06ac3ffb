//! A real memnos that no other test uses, so that it can be killed.

use std::{fs, process::Command};

use tempfile::TempDir;

use super::process::Process;
use crate::{real::team::Memnos, support::Ran};

pub struct OwnMemnos {
    pub server: Memnos,
    dir: TempDir,
}

impl OwnMemnos {
    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        memnos_up("start", &dir).ok();
        Self { server: Memnos::at(dir.path()), dir }
    }

    pub fn process(&self) -> Option<Process> {
        let pid = fs::read_to_string(self.dir.path().join("memnos.pid")).ok()?.split(' ').next()?.parse().ok()?;
        Process::working_in(pid, &self.dir.path().canonicalize().ok()?.join("home"))
    }

    pub fn revive(&self) {
        memnos_up("revive", &self.dir).ok();
    }
}

impl Drop for OwnMemnos {
    fn drop(&mut self) {
        memnos_up("stop", &self.dir);
    }
}

fn memnos_up(action: &str, dir: &TempDir) -> Ran {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/memnos-up"));
    Ran::of(script.arg(action).arg(dir.path()).env("MEMNOS_RERANK", "0"))
}
