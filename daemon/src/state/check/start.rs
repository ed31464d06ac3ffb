//! Whether a check can start: before any money is spent, and again from how it ended.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::LazyLock,
};

use nix::unistd::{AccessFlags, access};
use regex::Regex;
use tommy_proto::{Code, Env, Error, Result, ops::keeper::Executed, text::one_line};

use super::{Check, below, files, pattern, shell};
use crate::state::config::Scope;

/// How programs that start other programs say that there is no such thing.
static NO_SUCH_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^(?:\S*python[\d.]*: (?:No module named|can't open file)|npm (?:error|ERR!) Missing script",
        r"|error: no such command|\S*sh: 0: (?:cannot|Can't) open|make: \*\*\* .*Error 12[67]$",
        r"|make: \*\*\* No rule to make target '[^']*'\.).*",
    ))
});
/// In a longer output, such a message is more likely a failing test's.
const LONGEST_COMPLAINT: usize = 15;

/// Why the check could not start, if that is how it ended.
pub(crate) fn failure(done: &Executed) -> Option<String> {
    let output = done.output.trim_end();
    if done.passed() || done.timed_out {
        None
    } else if matches!(done.exit_code, 126 | 127) {
        let complaint = output.lines().rfind(|line| line.contains("not found")).or(output.lines().last());
        Some(complaint.map_or(format!("exit code {}", done.exit_code), |line| one_line(line, 200)))
    } else if output.lines().count() <= LONGEST_COMPLAINT {
        NO_SUCH_PROGRAM.find(output).map(|complaint| one_line(complaint.as_str(), 200))
    } else {
        None
    }
}

/// Refuses a run in the checkout whose check cannot start.
pub(crate) async fn require(scope: &Scope, check: &Check, task: &str) -> Result<()> {
    let Some(why) = obstacle(scope, check, &scope.project.root, task).await? else { return Ok(()) };
    let message = format!("the check `{}` cannot start: {why}", one_line(&check.command, 120));
    Err(Error::new(Code::Usage, message)
        .next("correct the check; if the agent is to write its script, name that in the task"))
}

/// What is sure to keep the check from starting in the tree at `root`. What `task` asks for may still be missing.
pub(crate) async fn obstacle(scope: &Scope, check: &Check, root: &Path, task: &str) -> Result<Option<String>> {
    let caller = scope.caller.clone();
    let dir = below(root, &check.folder);
    let command = check.command.clone();
    let task = task.to_owned();
    let look = move || {
        if !dir.is_dir() {
            return Some(format!("its folder {} is missing", dir.display()));
        }
        let probe = Probe { env: &caller.process.env, dir, task: &task, script_depth: 0 };
        probe.syntax_error(&command).or_else(|| probe.first_command(&command))
    };
    Ok(tokio::task::spawn_blocking(look).await?)
}

/// Whether `obstacle` could find something in one tree that it does not in another.
pub(crate) fn depends_on_files(check: &Check) -> bool {
    let first = shell::commands(&check.command).next().unwrap_or_default();
    let names_a_file = first.first().is_some_and(|program| program == "cd" || program.contains('/'));
    let names_a_script = shell::script(&first).or(shell::package_script(&first)).is_some();
    names_a_file || names_a_script || !check.folder.as_os_str().is_empty()
}

struct Probe<'a> {
    env: &'a Env,
    dir: PathBuf,
    task: &'a str,
    /// How many scripts of package.json have led here.
    script_depth: u8,
}

impl Probe<'_> {
    fn syntax_error(&self, command: &str) -> Option<String> {
        let parsed = self.run("/bin/sh", &["-n", "-c", command])?;
        (!parsed.status.success()).then(|| one_line(&String::from_utf8_lossy(&parsed.stderr), 200))
    }

    /// Later commands are not looked at, since the first may build or install them.
    fn first_command(mut self, command: &str) -> Option<String> {
        // Such a command has a way of its own to do without a program, to find one, or to define one.
        if ["||", " PATH=", "()", "$("].iter().any(|sign| format!(" {command}").contains(sign)) {
            return None;
        }
        for words in shell::commands(command) {
            let program = words.first().filter(|program| shell::is_literal(program))?;
            if program != "cd" {
                return self.program(program).or_else(|| self.argument(&words));
            }
            let folder = words.get(1).filter(|folder| shell::is_literal(folder))?;
            if !self.dir.join(folder).is_dir() {
                return self.missing(folder);
            }
            self.dir.push(folder);
        }
        None
    }

    fn program(&self, program: &str) -> Option<String> {
        if program.contains('/') {
            let file = self.dir.join(program);
            if file.exists() && access(&file, AccessFlags::X_OK).is_err() {
                return Some(format!("{program} is not executable"));
            }
            return self.missing(program);
        }
        let has_it = |dir: &Path| dir.join("node_modules/.bin").join(program).exists();
        if self.script_depth > 0 && self.dir.ancestors().any(has_it) {
            return None;
        }
        // The shell knows its own keywords and built-in commands.
        let found = self.run("/bin/sh", &["-c", r#"command -v "$0""#, program])?;
        if found.status.success() { None } else { self.not_installed(program) }
    }

    fn argument(&self, words: &[String]) -> Option<String> {
        if let Some(script) = shell::script(words).filter(|script| shell::is_literal(script)) {
            // Node adds an extension of its own.
            return if self.dir.join(format!("{script}.js")).exists() { None } else { self.missing(script) };
        }
        match words {
            [python, flag, module, ..] if flag == "-m" && module == "pytest" => {
                let look = "import importlib.util as u; print(u.find_spec('pytest'))";
                let found = self.run("/usr/bin/env", &[python.as_str(), "-c", look])?;
                if found.stdout.trim_ascii() == b"None" { self.not_installed("pytest") } else { None }
            }
            // With flags, the script may be another package's.
            [manager, ..]
                if manager == "npm"
                    && self.script_depth < shell::DEEPEST_SCRIPT
                    && words.iter().all(|it| shell::is_literal(it)) =>
            {
                self.package_script(shell::package_script(words)?)
            }
            _ => None,
        }
    }

    fn package_script(&self, name: &str) -> Option<String> {
        let package = files::package_json(&self.dir);
        // Without one here, npm looks in the folders above.
        package.as_object()?;
        let script = |name: &str| package["scripts"][name].as_str();
        match script(&format!("pre{name}")).or(script(name)) {
            Some(first) => {
                Probe { dir: self.dir.clone(), script_depth: self.script_depth + 1, ..*self }.first_command(first)
            }
            None if self.task.contains("package.json") || self.task.contains("script") => None,
            None => Some(format!("package.json has no script {name}")),
        }
    }

    fn missing(&self, path: &str) -> Option<String> {
        let name = Path::new(path).file_name()?.to_str()?;
        (!self.dir.join(path).exists() && !self.task.contains(name)).then(|| format!("there is no {path}"))
    }

    fn not_installed(&self, program: &str) -> Option<String> {
        let is_the_task = self.task.to_lowercase().contains("install") && self.task.contains(program);
        (!is_the_task).then(|| format!("{program} is not found"))
    }

    fn run(&self, program: &str, args: &[&str]) -> Option<Output> {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.dir).env_clear().envs(self.env.iter()).stdin(Stdio::null());
        command.output().ok()
    }
}
