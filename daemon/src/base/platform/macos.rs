//! Processes and folder watches on macOS, through libproc and kqueue.

use std::{
    fs::File,
    io,
    mem::MaybeUninit,
    net::SocketAddr,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    path::{Path, PathBuf},
    process::Command,
    ptr,
    time::Duration,
};

use nix::{errno::Errno, libc, unistd};
use tokio::io::{Interest, unix::AsyncFd};

use super::tree::{Entry, ProcessId};

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(super) fn name_process() {}

/// macOS has no subreaper. `started_by_keeper` finds an orphan by its session or its environment instead.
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
    let is_in_background = info.e_tpgid != 0 && info.e_tpgid != info.pbi_pgid;
    Some(Entry { pid, started, parent: info.pbi_ppid as i32, session, is_in_background })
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

/// The arguments and then the environment that the process was started with, as entries that each end in a zero byte.
pub(super) fn environment(pid: i32) -> Vec<u8> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    // This is the system's `kern.argmax`.
    let mut bytes = vec![0_u8; 1 << 20];
    let mut length = bytes.len();
    // SAFETY: the name and the buffer have the sizes that are passed, and nothing is set.
    let failed =
        unsafe { libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut length, ptr::null_mut(), 0) };
    bytes.truncate(if failed == 0 { length } else { 0 });
    bytes
}

/// Whether other machines may have the folder too.
pub(crate) fn is_on_network(dir: &Path) -> bool {
    let Ok(folder) = File::open(dir) else { return false };
    let mut found = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: the descriptor is open, and the call fills the whole structure when it succeeds.
    unsafe {
        libc::fstatfs(folder.as_raw_fd(), found.as_mut_ptr()) == 0
            && found.assume_init().f_flags & libc::MNT_LOCAL as u32 == 0
    }
}

/// Whether one of `processes` holds the client's end of a loopback TCP connection.
pub fn tcp_peer_among(client: SocketAddr, _server: SocketAddr, processes: impl Fn() -> Vec<ProcessId>) -> bool {
    let holders = Command::new("/usr/sbin/lsof").args(["-nP", "-t", &format!("-iTCP@{client}")]).output();
    let holders = holders.map(|done| String::from_utf8_lossy(&done.stdout).into_owned()).unwrap_or_default();
    holders.lines().any(|pid| processes().iter().any(|process| pid.parse() == Ok(process.pid)))
}

/// Wakes when something enters or leaves one of some folders.
pub struct RemovalWatch(Option<Queue>);

struct Queue {
    events: AsyncFd<OwnedFd>,
    /// Closing a folder ends its watch.
    _folders: Vec<File>,
}

impl RemovalWatch {
    pub fn new(dirs: &[&Path]) -> io::Result<Self> {
        // A file system that cannot be watched is no reason for the daemon not to start.
        Ok(Self(Queue::watching(dirs).ok()))
    }

    pub async fn next(&self) {
        let Some(queue) = &self.0 else { return tokio::time::sleep(Duration::from_secs(2)).await };
        if let Ok(mut ready) = queue.events.readable().await {
            while let Ok(Ok(())) = ready.try_io(|events| take_event(events.get_ref())) {}
        }
    }
}

impl Queue {
    fn watching(dirs: &[&Path]) -> io::Result<Self> {
        let folders = dirs.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
        // SAFETY: the descriptor is new, so nothing else owns it. No child inherits a kqueue.
        let queue = unsafe { OwnedFd::from_raw_fd(Errno::result(libc::kqueue())?) };
        for folder in &folders {
            let watch = libc::kevent {
                ident: folder.as_raw_fd() as usize,
                filter: libc::EVFILT_VNODE,
                flags: libc::EV_ADD | libc::EV_CLEAR,
                fflags: libc::NOTE_WRITE | libc::NOTE_DELETE | libc::NOTE_RENAME,
                data: 0,
                udata: ptr::null_mut(),
            };
            // SAFETY: the call reads one event and writes none.
            Errno::result(unsafe { libc::kevent(queue.as_raw_fd(), &watch, 1, ptr::null_mut(), 0, ptr::null()) })?;
        }
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
        // A kqueue can be watched only for reading.
        let events = unsafe { AsyncFd::register_with_interest(queue, Interest::READABLE) }?;
        Ok(Self { events, _folders: folders })
    }
}

fn take_event(queue: &OwnedFd) -> io::Result<()> {
    let mut event = MaybeUninit::uninit();
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes at most one event, for which there is room.
    match Errno::result(unsafe { libc::kevent(queue.as_raw_fd(), ptr::null(), 0, event.as_mut_ptr(), 1, &at_once) })? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}

/// The session id in the arguments of `tommyd keep ID`.
pub fn session_of_keeper(pid: i32) -> Option<tommy_proto::SessionId> {
    if !is_tommyd(pid) {
        return None;
    }
    let listing = Command::new("/bin/ps").args(["-o", "args=", "-p", &pid.to_string()]).output().ok()?;
    String::from_utf8(listing.stdout).ok()?.trim().strip_prefix("tommyd keep ")?.parse().ok()
}

pub(crate) fn desktop_notification(heading: &str, text: &str) -> tokio::process::Command {
    let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
    let mut command = tokio::process::Command::new("osascript");
    command.args(["-e", script, "--", heading, text]);
    command
}
