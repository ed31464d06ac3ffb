//! Who is at the other end of a Unix socket.

use std::{io, os::fd::AsFd};

use nix::{sys::socket, unistd};

use crate::{Code, Error, Result};

/// The peer's process id. Both sides call this before they send anything, and it refuses any other user.
pub fn same_user(stream: &impl AsFd) -> Result<i32> {
    let (uid, pid) = credentials(stream)?;
    if uid == unistd::geteuid().as_raw() {
        return Ok(pid);
    }
    Err(Error::new(Code::Refused, format!("the other end of Tommy's socket belongs to another user (uid {uid})"))
        .next("give each user a HOME or TOMMY_HOME of their own"))
}

#[cfg(target_os = "linux")]
fn credentials(stream: &impl AsFd) -> io::Result<(u32, i32)> {
    let peer = socket::getsockopt(stream, socket::sockopt::PeerCredentials)?;
    Ok((peer.uid(), peer.pid()))
}

#[cfg(not(target_os = "linux"))]
fn credentials(stream: &impl AsFd) -> io::Result<(u32, i32)> {
    let (uid, _) = unistd::getpeereid(stream)?;
    Ok((uid.as_raw(), socket::getsockopt(stream, socket::sockopt::LocalPeerPid)?))
}
