mod landing;

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::{Command, ExitCode, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use serde::Serialize;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM},
    flag,
};
use tommy_proto::{Code, Error, IoContext, Result, sibling_binary};

use crate::{cli::Cli, output};

const AGENT: &str = include_str!("../../../../docs/examples/scripted-agent");
const PROFILE: &str = "[example]\ndescription = \"A script that stands in for a model\"\n\
                       models = { low = \"small\", medium = \"middling\", high = \"large\" }\n";
const PLAN: &str = r#"{"goal": "Build a small site", "verify": "test -s README.md", "subtasks": [
  {"id": "api", "description": "Write api.txt", "target_files": ["api.txt"]},
  {"id": "page", "description": "Write page.txt", "target_files": ["page.txt"]},
  {"id": "guide", "description": "Write guide.txt", "target_files": ["guide.txt"], "depends_on": ["api", "page"]}]}"#;

/// See the whole loop in a throwaway home, with a script in place of a model
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tommy tour")]
pub(super) struct Args {}

pub(super) fn run(cli: &Cli, _: Args) -> Result<ExitCode> {
    // Dying of one of these, as in `tommy tour | head`, would leave the folder and its daemon behind.
    let signal = Arc::new(AtomicUsize::new(0));
    for each in [SIGHUP, SIGINT, SIGPIPE, SIGTERM] {
        flag::register_usize(each, Arc::clone(&signal), each as usize)?;
    }
    let root = tempfile::Builder::new().prefix("tommy-tour").permissions(fs::Permissions::from_mode(0o700)).tempdir();
    let root = root.doing("create a folder in", std::env::temp_dir())?;
    let mut tour = Tour { root: root.path(), cli, steps: Vec::new(), signal: &signal };
    let outcome = tour.create_files().and_then(|()| tour.show_chapters());
    let _ = tour.stop_sessions();
    let _ = tour.tommy(&["daemon", "stop"]);
    if let Some(signal) = tour.interruption() {
        return Ok(ExitCode::from(128 + signal));
    }
    outcome?;
    cli.print(&serde_json::json!({ "steps": tour.steps }), |_| {
        "\nThat was the real daemon, in a folder that is now deleted. Next, try `tommy claude` and `tommy watch`."
            .into()
    })
}

struct Tour<'a> {
    root: &'a Path,
    cli: &'a Cli,
    steps: Vec<Step>,
    /// The signal that has come, or 0.
    signal: &'a AtomicUsize,
}

#[derive(Serialize)]
struct Step {
    command: String,
    exit_code: Option<i32>,
    output: String,
}

impl Tour<'_> {
    fn show_chapters(&mut self) -> Result<()> {
        self.say("The agent in this tour is a shell script, not a model. It uses no account and no tokens.");
        self.chapter("1. Memory. What one run decides, the next one is told.")?;
        self.show(&["run", "Choose job queue"], 0)?;
        self.show(&["run", "Recall the job queue"], 0)?;

        self.chapter("2. Leases. Two runs cannot work on one ticket.")?;
        let holder = self.show(&["run", "Hold the ticket", "--ticket", "APP-142", "--detach"], 0)?;
        let refused = self.show(&["run", "Write fix.txt", "--ticket", "APP-142"], 75);
        self.show(&["stop", holder.trim()], 0).and(refused)?;

        self.chapter("3. Escalation. A run starts cheap, and goes again on a better model if its check fails.")?;
        self.show(&["run", "Write fix.txt", "--verify", "grep -q careful fix.txt"], 0)?;
        self.commit()?;

        self.chapter("4. Swarms. Subtasks run in parallel worktrees, and merge into one branch.")?;
        self.show(&["swarm", "run", "../plan.json"], 0)?;

        self.chapter("5. Landing. Three sessions work at once, and every turn is checked, alone and with the others.")?;
        self.show_landings()
    }

    fn create_files(&self) -> Result<()> {
        self.write_files(&[
            ("bin/example", AGENT),
            (".memnos/harnesses/example.toml", PROFILE),
            (".memnos/agents/tommy/tommy.conf", "HARNESS=example\nTOMMY_USER=you\n"),
            (".gitconfig", "[user]\nname = Tour\nemail = tour@example.invalid\n"),
            ("plan.json", PLAN),
            ("shop/README.md", "A project for the tour.\n"),
        ])?;
        symlink(sibling_binary("tommy")?, self.root.join("bin/tommy"))?;
        fs::set_permissions(self.root.join("bin/example"), fs::Permissions::from_mode(0o755))?;
        self.git(&["init", "-q", "-b", "main"]).and_then(|()| self.commit())
    }

    fn write_files(&self, files: &[(&str, &str)]) -> Result<()> {
        for (path, content) in files {
            let path = self.root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(self.root))
                .and_then(|()| fs::write(&path, content))
                .doing("write", &path)?;
        }
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.git(&["add", "-A"]).and_then(|()| self.git(&["commit", "-q", "-m", "Work so far"]))
    }

    fn git(&self, args: &[&str]) -> Result<()> {
        let step = self.execute(Path::new("git"), args).map_err(|error| error.next("the tour needs git on PATH"))?;
        expect(&step, 0)
    }

    fn tommy(&self, args: &[&str]) -> Result<Step> {
        self.execute(&sibling_binary("tommy")?, args)
    }

    /// Runs a command in front of the user, and gives its output.
    fn show(&mut self, args: &[&str], exit_code: i32) -> Result<String> {
        let step = self.tommy(args)?;
        self.say(&format!("\n   $ {}", step.command));
        step.output.lines().for_each(|line| self.say(&format!("   {line}")));
        let output = expect(&step, exit_code).map(|()| step.output.clone());
        self.steps.push(step);
        output
    }

    /// Nothing of the user's environment but `PATH` comes along, so none of their settings or servers is touched.
    fn execute(&self, program: &Path, args: &[&str]) -> Result<Step> {
        let users_path = self.cli.client.caller.process.env.get("PATH").unwrap_or("/usr/bin:/bin");
        let mut command = Command::new(program);
        command.args(args).current_dir(self.root.join("shop")).stdin(Stdio::null()).env_clear().env("HOME", self.root);
        command.env("PATH", format!("{}:{users_path}", self.root.join("bin").display()));
        // One file takes both streams, so that they keep their order. A pipe could be held open by a session.
        let output = tempfile::NamedTempFile::new_in(self.root)?;
        command.stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
        let status = command.status().doing("run", program)?;
        let name = program.file_name().unwrap_or_default().display();
        Ok(Step {
            command: format!("{name} {}", shlex::try_join(args.iter().copied())?),
            exit_code: status.code(),
            output: String::from_utf8_lossy(&fs::read(output.path())?).into_owned(),
        })
    }

    fn say(&self, line: &str) {
        if !self.cli.json {
            // A closed pipe ends the tour at the next chapter, by its signal.
            let _ = output::data(&format!("{line}\n"));
        }
    }

    fn chapter(&self, title: &str) -> Result<()> {
        self.end_if_interrupted()?;
        self.say(&format!("\n{title}"));
        Ok(())
    }

    fn end_if_interrupted(&self) -> Result<()> {
        match self.interruption() {
            Some(_) => Err(Error::new(Code::Cancelled, "the tour was interrupted")),
            None => Ok(()),
        }
    }

    fn interruption(&self) -> Option<u8> {
        Some(self.signal.load(Ordering::SeqCst) as u8).filter(|&signal| signal != 0)
    }
}

fn expect(step: &Step, exit_code: i32) -> Result<()> {
    if step.exit_code == Some(exit_code) {
        return Ok(());
    }
    let message = format!("`{}` did not exit with {exit_code}: {}", step.command, step.output.trim());
    Err(Error::new(Code::Internal, message).next("`tommy doctor` looks for the cause"))
}
