use std::{
    io,
    mem::MaybeUninit,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use nix::{libc, unistd};

use super::tree::{Entry, ProcessId};

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(super) fn name_process() {}

/// macOS has no subreaper. An orphan that stays in the keeper's session is still found by `kept_by`.
pub fn adopt_orphans(_is_on: bool) -> io::Result<()> {
    Ok(())
}

fn info(pid: i32) -> Option<libc::proc_bsdinfo> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as i32;
    // SAFETY: the buffer has the size that is passed.
    let written = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size) };
    // SAFETY: the kernel has filled all of it.
    (written == size).then(|| unsafe { info.assume_init() })
}

pub(super) fn entry(pid: i32) -> Option<Entry> {
    let info = info(pid).filter(|info| info.pbi_status != libc::SZOMB)?;
    let session = unistd::getsid(Some(unistd::Pid::from_raw(pid))).ok()?.as_raw();
    let started = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
    Some(Entry { pid, started, parent: info.pbi_ppid as i32, session })
}

pub(super) fn entries() -> Vec<Entry> {
    // The system allows far fewer processes than this.
    let mut pids = vec![0_i32; 100_000];
    // SAFETY: the buffer has the size that is passed.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32) };
    pids.into_iter().take(count.max(0) as usize).filter_map(entry).collect()
}

pub(super) fn is_tommyd(pid: i32) -> bool {
    let is_ours = info(pid).is_some_and(|info| info.pbi_comm.map(|c| c as u8).starts_with(b"tommyd\0"));
    is_ours && entry(pid).is_some_and(|entry| entry.session == pid)
}

/// Whether one of `processes` holds the client's end of a loopback TCP connection.
pub fn tcp_peer_among(client: SocketAddr, _server: SocketAddr, processes: impl Fn() -> Vec<ProcessId>) -> bool {
    let holders = Command::new("/usr/sbin/lsof").args(["-nP", "-t", &format!("-iTCP@{client}")]).output();
    let holders = holders.map(|done| String::from_utf8_lossy(&done.stdout).into_owned()).unwrap_or_default();
    holders.lines().any(|pid| processes().iter().any(|process| pid.parse() == Ok(process.pid)))
}

/// Wakes every two seconds, so that the caller looks for itself.
pub struct RemovalWatch;

impl RemovalWatch {
    pub fn new(_dirs: &[&Path]) -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&self) {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

/// The session id in the arguments of `tommyd keep ID`.
pub fn kept_session(pid: i32) -> Option<tommy_proto::SessionId> {
    let listing =
        is_tommyd(pid).then(|| Command::new("/bin/ps").args(["-o", "args=", "-p", &pid.to_string()]).output());
    String::from_utf8(listing?.ok()?.stdout).ok()?.trim().strip_prefix("tommyd keep ")?.parse().ok()
}
