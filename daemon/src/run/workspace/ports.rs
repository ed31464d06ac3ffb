//! Gives each worktree ports of its own, so that two sessions' development servers can run at once.

use std::net::{Ipv4Addr, TcpListener};

/// Limit (sessions): Ports in a worktree's range. Others may be another session's.
const PORTS_EACH: u16 = 10;
/// Above the ports that servers usually take, and below those that systems give to outgoing connections.
const FIRST: u16 = 20_000;
const END: u16 = 30_000;

/// The first port of a range that no other worktree has, and in which nothing is listening.
pub(super) fn choose(taken: &[u16]) -> Option<u16> {
    let is_free =
        |first: &u16| (*first..=last(*first)).all(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok());
    (FIRST..END).step_by(PORTS_EACH.into()).filter(|first| !taken.contains(first)).find(is_free)
}

/// The first port of a range for a repository's checks. It is above the sessions', and `seed` chooses it.
pub(super) fn for_checks(seed: u8) -> u16 {
    END + u16::from(seed) * PORTS_EACH
}

pub(super) fn variables(first: u16) -> Vec<(String, String)> {
    vec![("TOMMY_PORT".into(), first.to_string()), ("TOMMY_PORT_LAST".into(), last(first).to_string())]
}

pub(super) fn last(first: u16) -> u16 {
    first + PORTS_EACH - 1
}
