//! `tommy setup --alias`: makes the user's shells start each harness through Tommy.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tommy_proto::{
    Code, Env, Error, IoContext, Result,
    ops::setup::{FileAction, FileChange, HostReport, SetupAliases, SetupReport},
    sibling_binary,
};

use super::{
    files::{changed_lines, read_bytes, refuse_read_only, unusable},
    rc_file::{self, Aliases, Syntax},
};
use crate::{
    base::service::Context,
    harness::{Profile, Registry},
    state::{config::replace_file, session},
};

struct Shell {
    name: &'static str,
    syntax: Syntax,
    /// What it reads when it starts.
    file: PathBuf,
}

pub(super) async fn handle_setup_aliases(cx: Context, op: SetupAliases) -> Result<SetupReport> {
    if !op.dry_run {
        session::refuse_inside_session(&cx, "change a shell's settings").await?;
    }
    let set_up = move || {
        let hosts = match op.remove {
            true => remove(cx.core.paths.user_home(), &cx.caller.process.env, &op.harnesses, op.dry_run),
            false => add(&cx, &op)?,
        };
        Ok(SetupReport { dry_run: op.dry_run, hosts })
    };
    tokio::task::spawn_blocking(set_up).await?
}

/// Takes out the aliases of these harnesses, or all if none is named. Only a shell that had any is reported.
pub(super) fn remove(home: &Path, env: &Env, names: &[String], dry_run: bool) -> Vec<HostReport> {
    let stays =
        |name: &String, harness: &mut String| !(names.is_empty() || names.contains(name) || names.contains(harness));
    let has_aliases = |shell: &Shell| {
        let content = read_bytes(&shell.file).ok().flatten().unwrap_or_default();
        rc_file::aliases_in(&content) != Ok(Aliases::new())
    };
    let report = |shell: Shell| shell.report(shell.edit(env, dry_run, |aliases, _| aliases.retain(stays)));
    shells(home, env).into_iter().filter(has_aliases).map(report).collect()
}

fn add(cx: &Context, op: &SetupAliases) -> Result<Vec<HostReport>> {
    let env = &cx.caller.process.env;
    let wanted = wanted(&Registry::load(&cx.core.paths)?, &op.harnesses, env)?;
    let login_shell = env.get_os("SHELL").and_then(|path| Path::new(path).file_name());
    let mut shells = shells(cx.core.paths.user_home(), env);
    shells.retain(|shell| shell.file.exists() || login_shell.is_some_and(|name| name == shell.name));
    if shells.is_empty() {
        let problem = "your shell is not bash, zsh or fish, and none of them has a start-up file";
        return Err(Error::new(Code::NotFound, problem)
            .next("make `claude` stand for `tommy claude` in your shell's own way, and likewise for other harnesses"));
    }
    let report = |shell: &Shell| {
        shell.report(shell.edit(env, op.dry_run, |aliases, content| {
            for (name, harness) in &wanted {
                match shell.users_definition(content, name) {
                    None => drop(aliases.insert(name.clone(), harness.clone())),
                    Some(file) => cx.warn(format!(
                        "{} has your own `{name}`, which stays; put `tommy {harness}` in it to go through Tommy",
                        file.display()
                    )),
                }
            }
        }))
    };
    Ok(shells.iter().map(report).collect())
}

fn wanted(registry: &Registry, names: &[String], env: &Env) -> Result<Aliases> {
    // Only built-in profiles have `install`. A drop-in of the user's own gets an alias only when it is named.
    let is_usual = |profile: &&Profile| profile.install.is_some() && profile.is_launchable(env);
    let profiles: Vec<&Profile> = match names.is_empty() {
        true => registry.profiles().filter(is_usual).collect(),
        false => names.iter().map(|name| installed(registry, name, env)).collect::<Result<_>>()?,
    };
    if profiles.is_empty() {
        return Err(Error::new(
            Code::NotFound,
            "no built-in harness is installed, so there is nothing to make an alias for",
        )
        .next("`tommy --list-harnesses` shows the choices, and `--alias NAME` takes one of your own"));
    }
    Ok(profiles.into_iter().map(|profile| (typed_name(profile).to_owned(), profile.name.clone())).collect())
}

fn installed<'a>(registry: &'a Registry, name: &str, env: &Env) -> Result<&'a Profile> {
    let profile = registry.pick(name, env)?;
    if !is_plain_word(&profile.name) {
        return Err(Error::new(Code::Usage, format!("{:?} cannot be the name of an alias", profile.name)));
    }
    Ok(profile)
}

/// The command that the user types, such as `kiro-cli` for Kiro. A binary such as `npx` or `python` is never aliased.
fn typed_name(profile: &Profile) -> &str {
    let binary = profile.binary();
    if binary.starts_with(&profile.name) && is_plain_word(binary) { binary } else { &profile.name }
}

fn is_plain_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn shells(home: &Path, env: &Env) -> Vec<Shell> {
    let folder = |variable: &str| env.get_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let config = folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    // Terminals on macOS start login shells, for which bash does not read .bashrc.
    let bash_file =
        if cfg!(target_os = "macos") && home.join(".bash_profile").exists() { ".bash_profile" } else { ".bashrc" };
    vec![
        Shell { name: "bash", syntax: Syntax::Bourne, file: home.join(bash_file) },
        Shell { name: "zsh", syntax: Syntax::Bourne, file: folder("ZDOTDIR").unwrap_or(home.into()).join(".zshrc") },
        Shell { name: "fish", syntax: Syntax::Fish, file: config.join("fish/config.fish") },
    ]
}

impl Shell {
    /// `change` is given the aliases that the file has, and all of its content.
    fn edit(&self, env: &Env, dry_run: bool, change: impl FnOnce(&mut Aliases, &[u8])) -> Result<FileChange> {
        let before = read_bytes(&self.file)?;
        let content = before.as_deref().unwrap_or_default();
        let left_alone = |problem: String| unusable(&self.file, &problem);
        let mut aliases = rc_file::aliases_in(content).map_err(left_alone)?;
        change(&mut aliases, content);
        let mut after = rc_file::with_aliases(before.as_deref(), &aliases, self.syntax, &tommy_command(env)?)
            .map_err(left_alone)?;
        if self.file.is_symlink() {
            after.get_or_insert_default();
        }
        let action = match (&before, &after) {
            _ if before == after => FileAction::UpToDate,
            (None, _) => FileAction::Created,
            (_, None) => FileAction::Removed,
            _ => FileAction::Updated,
        };
        if action == FileAction::UpToDate {
            return Ok(FileChange { path: self.file.clone(), action, diff: None });
        }
        if !dry_run {
            refuse_read_only(&self.file)?;
            match &after {
                Some(after) => replace_file(&self.file, after, 0o644)?,
                None => fs::remove_file(&self.file).doing("remove", &self.file)?,
            }
        }
        Ok(FileChange { path: self.file.clone(), action, diff: Some(diff(content, &after.unwrap_or_default())) })
    }

    /// Where the user defines `name`, among the usual places. The shell itself looks everywhere else.
    fn users_definition(&self, content: &[u8], name: &str) -> Option<PathBuf> {
        if rc_file::defines(content, name) {
            return Some(self.file.clone());
        }
        let other = match self.name {
            "bash" => self.file.with_file_name(".bash_aliases"),
            "fish" => self.file.with_file_name(format!("functions/{name}.fish")),
            _ => return None,
        };
        rc_file::defines(&read_bytes(&other).ok()??, name).then_some(other)
    }

    fn report(&self, change: Result<FileChange>) -> HostReport {
        let error = change.as_ref().err().cloned();
        HostReport { host: self.name.into(), files: change.into_iter().collect(), error }
    }
}

/// `tommy` if that is on PATH, so that the file suits other machines too, and otherwise the full path.
fn tommy_command(env: &Env) -> Result<String> {
    Ok(match which::which_in("tommy", env.get_os("PATH"), "/") {
        Ok(_) => "tommy".into(),
        Err(_) => sibling_binary("tommy")?.to_string_lossy().into_owned(),
    })
}

/// Only the block is compared, so that no line of the user's is shown: it may export a key.
fn diff(before: &[u8], after: &[u8]) -> String {
    let lines = changed_lines(&rc_file::block_text(before), &rc_file::block_text(after));
    lines.into_iter().map(|line| line + "\n").collect()
}
