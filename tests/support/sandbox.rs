use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tommy_proto::Paths;

use super::{PATIENCE, eventually, files_under, is_alive, signal};

/// An empty home and environment, and an empty git repository to work in. Dropping it ends what it started.
pub struct Sandbox {
    _temporary: TempDir,
    /// Scripts see this as `$SANDBOX`, and the client as `$TOMMY`. Its `bin` is first on `PATH`.
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where commands run.
    pub project: PathBuf,
    pub env: BTreeMap<String, OsString>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with_home("home")
    }

    pub fn with_home(name: &str) -> Self {
        let temporary = tempfile::Builder::new().prefix("tommy").tempdir_in("/tmp").unwrap();
        let root = temporary.path().canonicalize().unwrap();
        let (home, project) = (root.join(name), root.join("app"));
        let user =
            Self { _temporary: temporary, root: root.clone(), home: home.clone(), project, env: BTreeMap::new() }
                .var("HOME", &home)
                .var("SANDBOX", &root)
                .var("GATE", root.join("gate"))
                .var("PATH", format!("{}/bin:/usr/bin:/bin", root.display()))
                .var("TOMMY", env!("CARGO_BIN_EXE_tommy"))
                .var("LANG", "C.UTF-8")
                .var("GIT_CONFIG_NOSYSTEM", "1");
        user.write(home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
        nix::unistd::mkfifo(&root.join("gate"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        user.repository("app");
        user
    }

    pub fn var(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// Adds lines to tommy.conf.
    pub fn conf(self, lines: &str) -> Self {
        let before = fs::read_to_string(self.paths().conf()).unwrap_or_default();
        self.write(self.paths().conf(), format!("{before}{lines}\n"));
        self
    }

    /// Adds a drop-in harness that is this shell script. Its `$1` is the prompt file.
    pub fn harness(self, name: &str, script: &str) -> Self {
        self.program(name, script);
        self.write(self.paths().harness_drop_ins().join(format!("{name}.toml")), format!("[{name}]\n"));
        self
    }

    /// Puts a shell script on `PATH`.
    pub fn program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.root.join("bin").join(name);
        fs::create_dir_all(self.root.join("bin")).unwrap();
        // Written by a child: if another test forked while this process had it open, it could not be run.
        let mut writer = self.outside("sh");
        Ran::with_input(writer.args(["-c", r#"cat > "$0""#]).arg(&path), format!("#!/bin/sh\n{script}\n")).ok();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Makes an empty git repository at this path below the root.
    pub fn repository(&self, name: &str) -> PathBuf {
        let dir = self.root.join(name);
        Ran::of(
            self.outside("git").current_dir(&self.root).args(["init", "-q", "--template=", "-b", "main"]).arg(&dir),
        )
        .ok();
        dir
    }

    pub fn paths(&self) -> Paths {
        Paths::new(self.home.clone(), self.home.join(".memnos/agents/tommy"))
    }

    /// A relative path is in the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Waits until a script has written a whole line to `$SANDBOX/name`.
    #[track_caller]
    pub fn await_file(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.root.join(name)).ok().filter(|text| text.ends_with('\n'));
        eventually(name, read).trim_end().to_owned()
    }

    /// Lets a script that waits in `read go < $GATE` go on.
    pub fn open_gate(&self) {
        use std::os::unix::fs::OpenOptionsExt;
        let open = || fs::File::options().write(true).custom_flags(nix::libc::O_NONBLOCK).open(self.root.join("gate"));
        eventually("a script to reach the gate", || open().ok()).write_all(b"go\n").unwrap();
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.outside("git").args(args)).ok().trim_end().to_owned()
    }

    pub fn commit_all(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "work"]);
    }

    /// Any program, in the project and with only this user's environment.
    pub fn outside(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.outside(env!("CARGO_BIN_EXE_tommy"));
        command.args(args);
        command
    }

    #[track_caller]
    pub fn tommy(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    #[track_caller]
    pub fn tommy_in(&self, dir: &Path, args: &[&str]) -> Ran {
        Ran::of(self.command(args).current_dir(dir))
    }

    /// Runs a command with `--json`, and expects it to succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let ran = self.tommy(&[&["--json"], args].concat());
        ran.ok();
        ran.json()
    }

    #[track_caller]
    pub fn run_detached(&self, harness: &str, task: &str) -> String {
        self.json(&["run", task, "--harness", harness, "--detach"])["id"].as_str().unwrap().to_owned()
    }

    /// The session once it has ended, however it ended.
    #[track_caller]
    pub fn wait(&self, id: &str) -> Value {
        self.tommy(&["wait", id, "--json"]).json()
    }

    /// Waits until `ps` shows the session with this value in this field.
    #[track_caller]
    pub fn await_session(&self, id: &str, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        eventually(&format!("{field} of {id} to be {value}"), || {
            let all = self.json(&["ps", "--all"]);
            all.as_array()?.iter().find(|session| session["id"] == id && session[field] == value).cloned()
        })
    }

    #[track_caller]
    pub fn logs(&self, id: &str) -> String {
        self.tommy(&["logs", id]).ok().to_owned()
    }

    /// Starts the daemon if need be.
    #[track_caller]
    pub fn daemon_pid(&self) -> i32 {
        self.json(&["daemon", "start"])["pid"].as_i64().unwrap() as i32
    }

    pub fn kill_daemon(&self) {
        let pid = self.daemon_pid();
        signal(pid, Signal::SIGKILL);
        eventually("the daemon to die", || (!is_alive(pid)).then_some(()));
    }

    #[track_caller]
    pub fn assert_not_on_disk(&self, text: &str) {
        for path in files_under(self.paths().home()) {
            let content = fs::read(&path).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&content).contains(text), "{} holds {text:?}", path.display());
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if !self.paths().lock().exists() {
            return;
        }
        // With no PATH, nothing here can be taken for a prompt and start a harness.
        let quietly =
            |args: &[&str]| self.command(args).env("PATH", "/none").current_dir("/").output().map(|done| done.stdout);
        let sockets = fs::read_dir(self.paths().socket_dir()).into_iter().flatten().flatten();
        if sockets.filter(|entry| entry.path().extension().is_some_and(|kind| kind == "sock")).count() > 1 {
            for (list, end, field) in
                [(&["swarm", "list"][..], &["swarm", "cancel"][..], "swarm_id"), (&["ps"], &["stop"], "id")]
            {
                let unfinished = serde_json::from_slice(&quietly(&[&["--json"], list].concat()).unwrap_or_default());
                for each in unfinished.unwrap_or(json!([])).as_array().into_iter().flatten() {
                    let _ = quietly(&[end, &[each[field].as_str().unwrap_or_default()]].concat());
                }
            }
        }
        let _ = quietly(&["daemon", "stop"]);
        if std::thread::panicking() {
            for log in files_under(&self.paths().logs()) {
                eprintln!("--- {}\n{}", log.display(), fs::read_to_string(&log).unwrap_or_default());
            }
        }
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Self::finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    #[track_caller]
    pub fn with_input(command: &mut Command, input: impl Into<Vec<u8>>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.into());
        std::thread::spawn(move || stdin.write_all(&input));
        Self::finish(child)
    }

    /// A command that hangs fails its test, instead of hanging the whole run.
    #[track_caller]
    pub fn finish(child: std::process::Child) -> Self {
        let (pid, (sender, ended)) = (child.id() as i32, mpsc::channel());
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let Ok(done) = ended.recv_timeout(PATIENCE * 2) else {
            signal(pid, Signal::SIGKILL);
            panic!("the command did not end: {:?}", ended.recv_timeout(PATIENCE / 30));
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: done.status.code().unwrap_or(-1), stdout: text(&done.stdout), stderr: text(&done.stderr) }
    }

    /// Expects success, and gives standard output.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.code, 0, "{self:#?}");
        &self.stdout
    }

    /// Expects this exit code, and gives standard error.
    #[track_caller]
    pub fn fails(&self, code: i32) -> &str {
        assert_eq!(self.code, code, "{self:#?}");
        &self.stderr
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
