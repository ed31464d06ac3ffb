//! A user whose home and repository are on a small disk. `$SANDBOX` is not, so scripts can always note what they did.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{disk::Disk, process::Process};
use crate::support::{Sandbox, eventually, query};

pub struct Machine {
    pub user: Sandbox,
    pub disk: Disk,
}

impl Machine {
    pub fn new(set_up: impl FnOnce(Sandbox) -> Sandbox) -> Self {
        let (disk, user) = (Disk::mount(), Sandbox::new());
        let (home, identity) = (disk.path().join("home"), user.read(user.home.join(".gitconfig")));
        let mut user = user.var("HOME", &home);
        user.write(home.join(".gitconfig"), identity);
        (user.project, user.home) = (user.repository(disk.path().join("app").to_str().unwrap()), home);
        user.write("README.md", "# App\n");
        user.commit_all();
        Self { user: set_up(user), disk }
    }

    pub fn processes(&self) -> Vec<Process> {
        Process::all_with_home(&self.user.home)
    }

    /// Starts none.
    pub fn daemon(&self) -> Option<Process> {
        Process::with_home(tommy_proto::manager::daemon_pid(&self.user.paths())?, &self.user.home)
    }

    /// SQLite writes over its log's old pages, so a full disk stops it only once it has none to spare.
    /// Says whether the log could be emptied.
    pub fn empty_the_databases_log(&self) -> bool {
        query::<bool>(&self.user, "PRAGMA wal_checkpoint(TRUNCATE)").is_ok_and(|is_busy| is_busy == [false])
    }

    pub fn memories(&self) -> Vec<Value> {
        self.user.json(&["export"]).as_array().unwrap().clone()
    }

    /// The lines that scripts have added to `$SANDBOX/name`.
    pub fn noted(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.user.root.join(name)).unwrap_or_default().lines().map(str::to_owned).collect()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.disk.free();
        eventually("the machine's processes to end", || {
            (self.processes().iter().filter(|process| process.signal(Signal::SIGKILL)).count() == 0).then_some(())
        });
    }
}
