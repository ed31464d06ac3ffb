//! A small file system that a test can really fill. Only the test's thread, and what that starts, can see it.

use std::{
    ffi::CString,
    fs::File,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    ptr::null,
};

use nix::libc;
use tempfile::TempDir;

pub struct Disk(TempDir);

impl Disk {
    pub fn mount() -> Self {
        let disk = Self(tempfile::Builder::new().prefix("tommy-disk").tempdir_in("/tmp").unwrap());
        let (point, tmpfs) = (disk.mount_point(), c"tmpfs".as_ptr());
        // SAFETY: every pointer is null or a string that outlives the call.
        let is_mounted = unsafe {
            libc::unshare(libc::CLONE_NEWNS) == 0
                && libc::mount(null(), c"/".as_ptr(), null(), libc::MS_REC | libc::MS_PRIVATE, null()) == 0
                && libc::mount(tmpfs, point.as_ptr(), tmpfs, 0, c"size=128m,mode=700".as_ptr().cast()) == 0
        };
        assert!(is_mounted, "cannot mount a tmpfs in a private namespace: {}", io::Error::last_os_error());
        // In a user namespace, what this thread starts would otherwise have its right to ignore file modes.
        // SAFETY: the request takes no pointer.
        unsafe { libc::prctl(libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) };
        disk
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Takes whatever space is free just now.
    pub fn fill(&self) {
        let (mut ballast, block) =
            (File::options().create(true).append(true).open(self.ballast()).unwrap(), [1; 1 << 16]);
        let refusal = std::iter::repeat_with(|| ballast.write_all(&block)).find_map(Result::err).unwrap();
        assert_eq!(refusal.kind(), io::ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        File::create(self.ballast()).unwrap();
    }

    fn ballast(&self) -> PathBuf {
        self.path().join("ballast")
    }

    fn mount_point(&self) -> CString {
        CString::new(self.path().as_os_str().as_bytes()).unwrap()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // SAFETY: the string outlives the call.
        unsafe { libc::umount2(self.mount_point().as_ptr(), libc::MNT_DETACH) };
    }
}
