//! Processes and folder watches on Linux, through /proc and inotify.

use std::{
    fs,
    io::{self, BufRead, Read},
    net::SocketAddr,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
};

use nix::sys::{
    inotify::{AddWatchFlags, InitFlags, Inotify},
    prctl, statfs,
};
use tokio::io::unix::AsyncFd;

use super::tree::{Entry, ProcessId};
use crate::base::disk;

/// This very build, even after an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Started through `own_program`, the process would be called `exe`.
pub(super) fn name_process() {
    let _ = prctl::set_name(c"tommyd");
}

/// Makes this process the parent of every orphan below it.
pub fn adopt_orphans(is_on: bool) -> io::Result<()> {
    Ok(prctl::set_child_subreaper(is_on)?)
}

pub(super) fn entry(pid: i32) -> Option<Entry> {
    // Every keystroke comes through here, so it is one read. The fields that are needed end well within this.
    let mut stat = [0; 1024];
    let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut stat).ok()?;
    let stat = &stat[..length];
    // The name before this bracket may hold anything, brackets included.
    let after_name = str::from_utf8(&stat[memchr::memrchr(b')', stat)? + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().take(20).collect();
    let [state, parent, group, session, _terminal, foreground, .., threads, _, started] = fields[..] else {
        return None;
    };
    if matches!(state, "Z" | "X") && threads.parse::<u32>().ok()? <= 1 {
        return None;
    }
    let is_in_background = foreground != "-1" && foreground != group;
    let [parent, session] = [parent, session].map(|number| number.parse().ok());
    Some(Entry { pid, started: started.parse().ok()?, parent: parent?, session: session?, is_in_background })
}

pub(super) fn entries() -> Vec<Entry> {
    disk::entries("/proc".as_ref()).filter_map(|path| entry(path.file_name()?.to_str()?.parse().ok()?)).collect()
}

pub(super) fn is_tommyd(pid: i32) -> bool {
    let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    let is_ours = program.file_name().is_some_and(|name| name == "tommyd" || name == "tommyd (deleted)");
    // Between fork and exec a harness is a copy of its keeper, but it leads no session.
    is_ours && entry(pid).is_some_and(|entry| entry.session == pid)
}

/// The environment that the process was started with, as entries that each end in a zero byte.
pub(super) fn environment(pid: i32) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()
}

/// Whether other machines may have the folder too. FUSE counts, since sshfs and its kin do not say what they are.
pub(crate) fn is_on_network(dir: &Path) -> bool {
    // These are NFS, SMB, CIFS, SMB2, FUSE, 9P, AFS, kAFS, Ceph, Lustre and GPFS.
    const KINDS: [u32; 11] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x6573_5546,
        0x0102_1997,
        0x5346_414f,
        0x6b41_4653,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x4750_4653,
    ];
    statfs::statfs(dir).is_ok_and(|found| KINDS.contains(&(found.filesystem_type().0 as u32)))
}

/// Whether one of `processes` holds the client's end of a loopback TCP connection.
pub fn tcp_peer_among(client: SocketAddr, server: SocketAddr, processes: impl Fn() -> Vec<ProcessId>) -> bool {
    // Both tables end an IPv4 or mapped address with these digits.
    let suffix = |address: SocketAddr| match address {
        SocketAddr::V4(v4) => format!("{:08X}:{:04X}", u32::from_ne_bytes(v4.ip().octets()), v4.port()),
        SocketAddr::V6(_) => "none".to_owned(),
    };
    let client = suffix(client);
    let server = suffix(server);
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(fs::File::open);
    let socket = tables.flat_map(|table| io::BufReader::new(table).lines().map_while(Result::ok)).find_map(|line| {
        let [_, local, remote, _, _, _, _, _, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        (local.ends_with(&client) && remote.ends_with(&server)).then(|| PathBuf::from(format!("socket:[{inode}]")))
    });
    let holds = |process: &ProcessId| {
        disk::entries(format!("/proc/{}/fd", process.pid).as_ref()).any(|link| fs::read_link(link).ok() == socket)
    };
    socket.is_some() && processes().iter().any(holds)
}

/// Wakes when something leaves one of some folders.
pub struct RemovalWatch(Option<AsyncFd<OwnedFd>>);

impl RemovalWatch {
    pub fn new(dirs: &[&Path]) -> io::Result<Self> {
        // Editors can use up a user's inotify instances. That is no reason for the daemon not to start.
        let Ok(inotify) = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC) else { return Ok(Self(None)) };
        let removals = AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVED_FROM | AddWatchFlags::IN_MOVE_SELF;
        if dirs.iter().any(|dir| inotify.add_watch(*dir, removals).is_err()) {
            return Ok(Self(None));
        }
        Ok(Self(Some(super::watch_descriptor(inotify.as_fd().try_clone_to_owned()?)?)))
    }

    pub async fn next(&self) {
        let Some(inotify) = &self.0 else { return tokio::time::sleep(std::time::Duration::from_secs(2)).await };
        if let Ok(mut ready) = inotify.readable().await {
            while let Ok(Ok(_)) = ready.try_io(|events| Ok(nix::unistd::read(events, &mut [0; 4096])?)) {}
        }
    }
}

/// The session id in the arguments of `tommyd keep ID`.
pub fn session_of_keeper(pid: i32) -> Option<tommy_proto::SessionId> {
    let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
    arguments.strip_prefix("tommyd\0keep\0")?.trim_end_matches('\0').parse().ok()
}

pub(crate) fn desktop_notification(heading: &str, text: &str) -> tokio::process::Command {
    // notify-send reads escapes in the text, and the desktop reads markup in it.
    let text = text.replace('\\', r"\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut command = tokio::process::Command::new("notify-send");
    command.args(["--app-name=Tommy", "--", heading, &text]);
    command
}
