//! Being the only daemon of a home, and staying reachable.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    os::unix::{
        fs::{MetadataExt, OpenOptionsExt},
        net,
    },
    path::Path,
    time::Duration,
};

use tokio::net::{UnixListener, UnixStream};
use tommy_proto::{IoContext, Paths, Result, socket};

use crate::base::platform::RemovalWatch;

/// Holds the lock that the kernel frees however the daemon ends.
pub(super) struct Instance {
    paths: Paths,
    lock: File,
    /// Made by the service manager, which keeps it open between daemons.
    passed: Option<net::UnixListener>,
}

impl Instance {
    pub(super) fn claim(paths: &Paths) -> Result<Option<Self>> {
        paths.create()?;
        let path = paths.lock();
        let lock = File::options().create(true).append(true).mode(0o600).open(&path).doing("open", &path)?;
        match lock.try_lock() {
            Ok(()) => {
                // The pid is only a way to signal the daemon, so a full disk that refuses it need not stop the start.
                let _ = lock.set_len(0).and_then(|()| (&lock).write_all(std::process::id().to_string().as_bytes()));
                Ok(Some(Self { paths: paths.clone(), lock, passed: None }))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).doing("lock", &path),
        }
    }

    pub(super) fn with_passed_socket(self, passed: Option<net::UnixListener>) -> Self {
        Self { passed, ..self }
    }

    pub(super) fn listen(&self) -> Result<Listener<'_>> {
        let removals = RemovalWatch::new(&[self.paths.socket_dir(), &self.paths.state()])?;
        let path = self.paths.socket();
        // Under the lock, only the manager's socket can be listening there.
        let (socket, own_file) = match &self.passed {
            Some(passed) if socket::connect(&path).is_ok() => {
                passed.set_nonblocking(true)?;
                (UnixListener::from_std(passed.try_clone()?)?, None)
            }
            _ => (bind(&path)?, inode(&path)),
        };
        Ok(Listener { instance: self, socket, own_file, removals })
    }

    fn still_holds_lock(&self) -> bool {
        matches!((self.lock.metadata(), fs::metadata(self.paths.lock())), (Ok(held), Ok(named)) if held.ino() == named.ino())
    }
}

pub(super) struct Listener<'a> {
    instance: &'a Instance,
    socket: UnixListener,
    /// The inode of the socket's file, unless the service manager made it.
    own_file: Option<u64>,
    removals: RemovalWatch,
}

impl Listener<'_> {
    /// The next client, or `None` if the home was deleted: without its lock file, a rival could start.
    pub(super) async fn accept(&mut self) -> Result<Option<UnixStream>> {
        loop {
            tokio::select! {
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, _)) => return Ok(Some(stream)),
                    Err(error) => {
                        // Out of descriptors, most likely. Retrying at once would spin until one is closed.
                        tracing::warn!("cannot accept a client: {error}");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                },
                () = self.removals.next() => {
                    if !self.instance.still_holds_lock() {
                        return Ok(None);
                    }
                    if !self.instance.paths.socket().exists() {
                        tracing::warn!("the socket was deleted; binding it again");
                        self.instance.paths.create()?;
                        *self = self.instance.listen()?;
                    }
                }
            }
        }
    }

    pub(super) fn close(self) {
        let paths = &self.instance.paths;
        if self.instance.still_holds_lock() || !paths.state().exists() {
            if self.own_file == inode(&paths.socket()) {
                let _ = fs::remove_file(paths.socket());
            }
            // This succeeds only for the separate socket folder of a home with a long path, once no keeper uses it.
            let _ = fs::remove_dir(paths.socket_dir());
        }
    }
}

fn inode(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|found| found.ino())
}

/// Under the lock, any socket already there is a dead daemon's.
fn bind(path: &Path) -> Result<UnixListener> {
    socket::listen(path).and_then(UnixListener::from_std).doing("listen on", path)
}
