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

use tommy_proto::{Env, Paths, SessionId};

const VARIABLE: &str = "SSH_AUTH_SOCK";
/// macOS's limit, which is the lower.
const LONGEST_SOCKET_PATH: usize = 103;

pub(crate) struct AgentLink {
    paths: Paths,
    link: PathBuf,
}

impl AgentLink {
    pub(crate) fn new(paths: &Paths, id: &SessionId) -> Self {
        let mut link = paths.session(id).join("agent");
        if link.as_os_str().len() > LONGEST_SOCKET_PATH {
            link = paths.socket_dir().join(format!("{id}.agent"));
        }
        Self { paths: paths.clone(), link }
    }

    /// A harness that was started with no agent is given none, since scripts take the variable to mean that there is one.
    pub(crate) fn give_to(&self, harness: &mut Command) {
        let agent = harness.get_envs().find(|(name, _)| *name == VARIABLE).and_then(|(_, value)| value);
        // If the link cannot be made, the harness keeps the agent that it was started with.
        if agent.is_some_and(|agent| self.point_at(agent.as_ref()).is_ok()) {
            harness.env(VARIABLE, &self.link);
        }
    }

    /// If the terminal has no agent, the session keeps the one that it has.
    pub(super) fn switch_to(&self, terminal: &Env) {
        if let Some(agent) = terminal.get_os(VARIABLE)
            && self.link.is_symlink()
        {
            let _ = self.point_at(agent.as_ref());
        }
    }

    fn point_at(&self, agent: &Path) -> io::Result<()> {
        if !agent.is_absolute() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // A client inside a session has that session's link. Links to links could form a ring.
        let is_tommys = agent.starts_with(self.paths.sessions()) || agent.starts_with(self.paths.socket_dir());
        let agent = if is_tommys { fs::read_link(agent)? } else { agent.to_owned() };
        let staged = self.link.with_extension("new");
        symlink(agent, &staged)?;
        fs::rename(staged, &self.link)
    }
}
