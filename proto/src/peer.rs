//! Who is at the other end of a Unix socket.

use std::{io, os::fd::AsFd};

use nix::{sys::socket, unistd};

use crate::{Code, Error, Result};

/// The peer's process id. Both sides call this before they send anything, and it refuses any other user.
pub fn same_user(stream: &impl AsFd) -> Result<i32> {
    same_user_even_if_gone(stream)?.ok_or_else(|| Error::new(Code::Unavailable, "the other end of the socket has gone"))
}

/// The same, but `None` for a peer that has closed its end. macOS then still knows its user, but not its process.
pub fn same_user_even_if_gone(stream: &impl AsFd) -> Result<Option<i32>> {
    let (uid, pid) = credentials(stream)?;
    if uid == unistd::geteuid().as_raw() {
        return Ok(pid);
    }
    Err(Error::new(Code::Refused, format!("the other end of Tommy's socket belongs to another user (uid {uid})"))
        .next("give each user a HOME or TOMMY_HOME of their own"))
}

#[cfg(target_os = "linux")]
fn credentials(stream: &impl AsFd) -> io::Result<(u32, Option<i32>)> {
    let peer = socket::getsockopt(stream, socket::sockopt::PeerCredentials)?;
    Ok((peer.uid(), Some(peer.pid())))
}

#[cfg(not(target_os = "linux"))]
fn credentials(stream: &impl AsFd) -> io::Result<(u32, Option<i32>)> {
    let (uid, _) = unistd::getpeereid(stream)?;
    match socket::getsockopt(stream, socket::sockopt::LocalPeerPid) {
        Err(nix::Error::ENOTCONN) => Ok((uid.as_raw(), None)),
        pid => Ok((uid.as_raw(), Some(pid?))),
    }
}
