//! The flags of `codex exec` that its app-server does not take, turned into what it does take.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use tommy_proto::{Code, Env, Error, OsText, Result};

use crate::{
    harness::{driver::Extras, template::json_quoted},
    state::config,
};

/// Moves those flags out of the command line, into `-c` settings or the extras. The rest stay as they are.
pub(crate) fn translate(args: &mut Vec<OsText>, extras: &mut Extras, dir: &Path, env: &Env) -> Result<()> {
    let mut settings = Vec::new();
    let mut set = |key: &str, value: &str| settings.push(format!("{key}={}", json_quoted(value)));
    let mut rest = std::mem::take(args).into_iter();
    while let Some(arg) = rest.next() {
        let word = arg.0.to_string_lossy().into_owned();
        let (flag, joined) = split_flag(&word);
        let mut value = || {
            let value = joined.map(str::to_owned).or_else(|| Some(rest.next()?.0.to_string_lossy().into_owned()));
            value.ok_or_else(|| Error::new(Code::Usage, format!("{flag} needs a value")).next("give it one"))
        };
        match flag {
            "--model" | "-m" => set("model", &value()?),
            "--sandbox" | "-s" => set("sandbox_mode", &value()?),
            "--ask-for-approval" | "-a" => set("approval_policy", &value()?),
            "--dangerously-bypass-approvals-and-sandbox" | "--yolo" => {
                set("sandbox_mode", "danger-full-access");
                set("approval_policy", "never");
            }
            "--search" => set("web_search", "live"),
            "--profile" | "-p" => extras.profile = read_profile(&value()?, env)?,
            "--add-dir" => extras.added_dirs.push(dir.join(value()?)),
            "--image" | "-i" => extras.images.extend(value()?.split(',').map(|name| dir.join(name))),
            "--output-schema" => extras.output_schema = Some(read_schema(&dir.join(value()?))?),
            // The app-server makes no such check.
            "--skip-git-repo-check" => {}
            _ => args.push(arg),
        }
    }
    args.extend(settings.into_iter().flat_map(|setting| ["-c".into(), setting.into()]));
    Ok(())
}

/// A value may be joined to its flag, as in `--model=NAME`, `-m=NAME` and `-mNAME`.
fn split_flag(word: &str) -> (&str, Option<&str>) {
    if word.starts_with("--") {
        return word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
    }
    match word.split_at_checked(2) {
        Some((flag, value)) if !value.is_empty() => (flag, Some(value.strip_prefix('=').unwrap_or(value))),
        _ => (word, None),
    }
}

fn read_schema(path: &Path) -> Result<Value> {
    serde_json::from_str(&config::read_text(path)?).map_err(|error| {
        Error::new(Code::Usage, format!("{} is not JSON: {error}", path.display())).next("correct that schema")
    })
}

/// A profile may hold keys, so it travels in the protocol, and not on the command line that other users can see.
fn read_profile(name: &str, env: &Env) -> Result<Map<String, Value>> {
    let usual_home = || Path::new(env.get_os("HOME").unwrap_or_default()).join(".codex");
    let home = env.get_os("CODEX_HOME").filter(|home| !home.is_empty()).map_or_else(usual_home, PathBuf::from);
    let path = home.join(format!("{name}.config.toml"));
    let text = config::read_text(&path).map_err(|error| error.next("give --profile the name of a Codex profile"))?;
    let faulty = |problem: &str| Error::new(Code::Config, format!("cannot use {}: {problem}", path.display()));
    let profile: Map<String, Value> =
        toml::from_str(&text).map_err(|error| faulty(error.message()).next("correct that file"))?;
    // Codex trusts a hook by the file that it is in, so these would be skipped without a word.
    if profile.contains_key("hooks") {
        return Err(faulty("a headless run cannot take hooks from a profile").next("move them to config.toml"));
    }
    Ok(profile)
}
