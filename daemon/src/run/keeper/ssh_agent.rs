//! Lets a session reach the SSH agent of the terminal that attached last.
//!
//! Each login has its own agent socket, and a running harness's environment cannot be changed. So the harness is given
//! a link, and an attach moves the link. It outlives the session, as may what the harness started.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use tommy_proto::Env;

use super::Keeper;

const VARIABLE: &str = "SSH_AUTH_SOCK";
/// macOS's limit, which is the lower.
const LONGEST_SOCKET_PATH: usize = 103;

/// A harness that was started with no agent is given none, since scripts take the variable to mean that there is one.
pub(super) fn give_link(keeper: &Keeper, harness: &mut Command) {
    let agent = harness.get_envs().find(|(name, _)| *name == VARIABLE).and_then(|(_, value)| value);
    // If the link cannot be made, the harness keeps the agent that it was started with.
    if agent.is_some_and(|agent| point_link_at(keeper, agent.as_ref()).is_ok()) {
        harness.env(VARIABLE, link(keeper));
    }
}

/// A terminal with no agent leaves the session the one that it has.
pub(super) fn follow(keeper: &Keeper, terminal: &Env) {
    if let Some(agent) = terminal.get_os(VARIABLE)
        && link(keeper).is_symlink()
    {
        let _ = point_link_at(keeper, agent.as_ref());
    }
}

fn link(keeper: &Keeper) -> PathBuf {
    let with_the_session = keeper.paths.session(&keeper.id).join("agent");
    if with_the_session.as_os_str().len() <= LONGEST_SOCKET_PATH {
        return with_the_session;
    }
    keeper.paths.socket_dir().join(format!("{}.agent", keeper.id))
}

fn point_link_at(keeper: &Keeper, agent: &Path) -> io::Result<()> {
    if !agent.is_absolute() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // A client inside a session has that session's link. Links to links could form a ring.
    let is_tommys = agent.starts_with(keeper.paths.sessions()) || agent.starts_with(keeper.paths.socket_dir());
    let agent = if is_tommys { fs::read_link(agent)? } else { agent.to_owned() };
    let link = link(keeper);
    let staged = link.with_extension("new");
    symlink(agent, &staged)?;
    fs::rename(staged, link)
}
