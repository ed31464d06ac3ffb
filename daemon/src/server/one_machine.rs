//! Keeps a home on a network file system to one machine at a time.
//!
//! SQLite's log is shared through memory, which two machines do not have in common, and such a file system may keep
//! its locks to each machine. A second machine's daemon would therefore damage the database.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::PathBuf,
};

use tommy_proto::{Code, Error, IoContext, Paths, Result, text::one_line};

use crate::base::platform;

/// Writes this machine's name into the home, unless another machine's is there.
pub(super) fn claim(paths: &Paths) -> Result<()> {
    if !platform::is_on_network(&paths.state()) {
        return Ok(());
    }
    let path = file(paths);
    let ours = nix::unistd::gethostname()?.to_string_lossy().into_owned();
    let holder = match File::create_new(&path) {
        Ok(mut made) => return made.write_all(ours.as_bytes()).and_then(|()| made.sync_all()).doing("write", &path),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => fs::read_to_string(&path).doing("read", &path)?,
        Err(error) => return Err(error).doing("create", &path),
    };
    if holder == ours {
        return Ok(());
    }
    let home = paths.home().display();
    let problem =
        format!("{home} is on a network file system, and the machine {:?} is using it", one_line(&holder, 80));
    Err(Error::new(Code::Conflict, problem).next(format!(
        "set TOMMY_HOME to a folder on this machine's own disk, or run `tommy daemon stop` on that one. \
         If Tommy no longer runs there, delete {}",
        path.display()
    )))
}

/// Call this once the database is closed, and no session is left that would start the daemon again.
pub(super) fn release(paths: &Paths) {
    let _ = fs::remove_file(file(paths));
}

fn file(paths: &Paths) -> PathBuf {
    paths.state().join("machine")
}
