//! Checks and set-up commands that the daemon runs itself. An agent may have written them, so they are no person.

use crate::base::{
    platform,
    service::{Context, Core, lock},
};

/// Marks a process and all below it, until it is dropped.
pub(crate) struct ProjectCommand<'a> {
    core: &'a Core,
    pid: i32,
}

impl<'a> ProjectCommand<'a> {
    /// `pid` has to lead its own process group.
    pub(crate) fn note(core: &'a Core, pid: i32) -> Self {
        lock(&core.in_memory.session.project_commands).insert(pid);
        Self { core, pid }
    }
}

impl Drop for ProjectCommand<'_> {
    fn drop(&mut self) {
        lock(&self.core.in_memory.session.project_commands).remove(&self.pid);
    }
}

pub(super) fn is_in_project_command(cx: &Context) -> bool {
    let running = lock(&cx.core.in_memory.session.project_commands).clone();
    // A process whose parent has exited is still in the group.
    let is_in_group = |pid: i32| {
        nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid))).is_ok_and(|group| running.contains(&group.as_raw()))
    };
    let ancestors = cx.peer_pid.filter(|_| !running.is_empty()).map(platform::ancestors).unwrap_or_default();
    ancestors.iter().any(|process| is_in_group(process.pid))
}
