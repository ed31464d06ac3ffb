//! Opens the Unix sockets of the daemon and the keepers.

use std::{
    io,
    os::{
        fd::OwnedFd,
        unix::net::{UnixListener, UnixStream},
    },
    path::Path,
};

use interprocess::{
    local_socket::{ConnectOptions, GenericFilePath, ListenerNonblockingMode, ListenerOptions, ToFsName},
    os::unix::uds_local_socket::{Listener, Stream},
};

/// A non-blocking listener, in place of any file that a dead owner left at `path`.
///
/// Dropping it leaves the file, since by then the path may belong to a successor.
pub fn listen(path: &Path) -> io::Result<UnixListener> {
    let options = ListenerOptions::new().name(path.to_fs_name::<GenericFilePath>()?);
    let options = options.try_overwrite(true).reclaim_name(false).nonblocking(ListenerNonblockingMode::Accept);
    options.create_sync_as::<Listener>().map(UnixListener::from)
}

/// A blocking connection.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let stream: Stream = ConnectOptions::new().name(path.to_fs_name::<GenericFilePath>()?).connect_sync_as()?;
    Ok(OwnedFd::from(stream).into())
}
