//! Every location that Tommy uses. They depend on `HOME` and `TOMMY_HOME` alone, since editors strip the rest.

use std::{
    env, fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use nix::unistd::geteuid;
use sha2::{Digest, Sha256};

use crate::{Code, Error, IoContext, Result, SessionId};

const USUAL_HOME: &str = ".memnos/agents/tommy";
/// macOS allows a socket path 103 bytes, and the longest name in the socket folder takes 30.
/// Limit (daemon): Bytes in the path of `TOMMY_HOME/state`. The sockets move to a private folder in `/tmp`.
const LONGEST_SOCKET_DIR: usize = 72;

#[derive(Debug, Clone)]
pub struct Paths {
    user_home: PathBuf,
    home: PathBuf,
    sockets: PathBuf,
}

impl Paths {
    pub fn from_env() -> Result<Self> {
        let user_home = env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
            Error::new(Code::Config, "HOME is not an absolute path").next("set HOME to your home folder")
        })?;
        let home = match env::var_os("TOMMY_HOME").filter(|home| !home.is_empty()).map(PathBuf::from) {
            None => user_home.join(USUAL_HOME),
            // Editors pass on a `~` from their settings without expanding it.
            Some(home) if home.starts_with("~") => user_home.join(home.iter().skip(1).collect::<PathBuf>()),
            Some(home) => std::path::absolute(&home).doing("resolve TOMMY_HOME", &home)?,
        };
        Ok(Self::new(user_home, home))
    }

    pub fn new(user_home: PathBuf, home: PathBuf) -> Self {
        // Every spelling of one home must lead to one socket.
        let state = resolve_existing_part(&home).join("state");
        let sockets = if state.as_os_str().len() <= LONGEST_SOCKET_DIR {
            state
        } else {
            let hash = Sha256::digest(state.as_os_str().as_bytes());
            let hash: String = hash[..8].iter().map(|byte| format!("{byte:02x}")).collect();
            PathBuf::from(format!("/tmp/tommy-{}-{hash}", geteuid()))
        };
        Self { user_home, home, sockets }
    }

    /// Makes the private folders, and refuses ones that another user could have prepared.
    pub fn create(&self) -> Result<()> {
        for dir in [self.state(), self.sockets.clone()] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir).doing("create", &dir)?;
            let found = fs::symlink_metadata(&dir).doing("inspect", &dir)?;
            if found.uid() != geteuid().as_raw() {
                return Err(Error::new(Code::Refused, format!("{} belongs to another user", dir.display()))
                    .next("remove it, or set TOMMY_HOME to a folder of your own"));
            }
            fs::set_permissions(&dir, fs::Permissions::from_mode(0o700)).doing("protect", &dir)?;
        }
        self.protect_settings();
        Ok(())
    }

    /// tommy-orchestrator left the settings readable by everyone, token included. A folder that the user chose may hold
    /// other things, and a link may lead to what is shared on purpose, so both keep their modes.
    fn protect_settings(&self) {
        let usual_home = Some(self.home.clone()).filter(|home| *home == self.user_home.join(USUAL_HOME));
        for path in [self.conf(), self.config_yaml(), self.prices(), self.prompts()].into_iter().chain(usual_home) {
            let Ok(found) = fs::symlink_metadata(&path) else { continue };
            if !found.is_symlink() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 != 0 {
                // Settings on a read-only mount are no reason not to start.
                let _ = fs::set_permissions(&path, fs::Permissions::from_mode(found.mode() & 0o700));
            }
        }
    }

    pub fn user_home(&self) -> &Path {
        &self.user_home
    }

    /// `TOMMY_HOME`.
    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn conf(&self) -> PathBuf {
        self.home.join("tommy.conf")
    }

    /// Settings under Threnody's names.
    pub fn config_yaml(&self) -> PathBuf {
        self.home.join("config.yaml")
    }

    pub fn prices(&self) -> PathBuf {
        self.home.join("prices.toml")
    }

    pub fn prompts(&self) -> PathBuf {
        self.home.join("prompts")
    }

    /// memnos's own folder, with its config and bindings.
    pub fn memnos_home(&self) -> PathBuf {
        self.user_home.join(".memnos")
    }

    pub fn harness_drop_ins(&self) -> PathBuf {
        self.memnos_home().join("harnesses")
    }

    pub fn state(&self) -> PathBuf {
        self.home.join("state")
    }

    pub fn database(&self) -> PathBuf {
        self.state().join("tommy.db")
    }

    pub fn lock(&self) -> PathBuf {
        self.state().join("tommyd.lock")
    }

    pub fn logs(&self) -> PathBuf {
        self.state().join("logs")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.state().join("worktrees")
    }

    pub fn sessions(&self) -> PathBuf {
        self.state().join("sessions")
    }

    pub fn session(&self, id: &SessionId) -> PathBuf {
        self.sessions().join(id.as_str())
    }

    /// The prompt, task and per-run settings of a session, which are deleted once it is journalled.
    pub fn run_files(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("run")
    }

    pub fn socket_dir(&self) -> &Path {
        &self.sockets
    }

    pub fn socket(&self) -> PathBuf {
        self.sockets.join("tommyd.sock")
    }

    pub fn keeper_socket(&self, id: &SessionId) -> PathBuf {
        self.sockets.join(format!("{id}.sock"))
    }

    pub fn control_socket(&self, id: &SessionId) -> PathBuf {
        self.sockets.join(format!("{id}.ctrl"))
    }
}

/// Another of Tommy's three binaries, which are installed side by side.
pub fn sibling_binary(name: &str) -> Result<PathBuf> {
    let ours = env::current_exe().doing("locate", "the running program")?;
    // macOS reports the symlink that was run. Linux adds " (deleted)" after an upgrade, which only the name carries.
    Ok(ours.canonicalize().unwrap_or(ours).with_file_name(name))
}

fn resolve_existing_part(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => resolve_existing_part(parent).join(name),
        _ => path.to_owned(),
    }
}
