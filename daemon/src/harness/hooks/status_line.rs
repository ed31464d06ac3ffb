//! Claude Code's terminal interface tells its quota only to the status line, so Tommy's command stands before the user's.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use tommy_proto::{OsText, Result, ops::session::Mode, sibling_binary};

use crate::{
    harness::{Request, Style, quota, template::shell_quoted},
    state::project,
};

/// Changes the settings that the run gets on its command line. Claude Code merges the other keys of the user's status
/// line, such as its padding, with them.
pub(super) fn install(settings: &mut Value, style: Style, request: &Request) -> Result<()> {
    let has_no_windows = quota::is_paid_by_use(quota::CLAUDE, request.env);
    if request.mode != Mode::Interactive || style == Style::OneShot || has_no_windows {
        return Ok(());
    }
    let mut files = settings_files(request);
    match settings.get("statusLine") {
        Some(given) if !given.is_object() => return Ok(()),
        Some(given) => files.insert(0, request.write("status-line.json", &json!({ "statusLine": given }).to_string())?),
        None => {}
    }
    // Even an empty status line takes the place of a hint, and the alias must look as the bare harness does.
    let has_one =
        |file: &PathBuf| file.is_file() && fs::read_to_string(file).is_ok_and(|it| it.contains("\"statusLine\""));
    if style == Style::Lean && !files.iter().any(has_one) {
        return Ok(());
    }
    let quoted = |path: &Path| shell_quoted(&path.to_string_lossy());
    let files: Vec<String> = files.iter().map(|file| quoted(file)).collect();
    settings["statusLine"]["type"] = "command".into();
    settings["statusLine"]["command"] =
        format!("{} hook StatusLine {}", quoted(&sibling_binary("tommy")?), files.join(" ")).into();
    Ok(())
}

/// The files that Claude Code will read its settings from, the strongest first.
fn settings_files(request: &Request) -> Vec<PathBuf> {
    const LOCAL: &str = ".claude/settings.local.json";
    let home = request.env.get_os("HOME").map(|home| Path::new(home).join(".claude"));
    let user = request.env.get_os("CLAUDE_CONFIG_DIR").map(PathBuf::from).or(home);
    let git_dir = project::locate(request.dir).ok().and_then(|location| location.common_dir);
    let main_checkout = git_dir.as_deref().filter(|dir| dir.ends_with(".git")).and_then(Path::parent);
    let files = [
        ("local", main_checkout.map(|top| top.join(LOCAL))),
        ("local", Some(request.dir.join(LOCAL))),
        ("project", Some(request.dir.join(".claude/settings.json"))),
        ("user", user.map(|folder| folder.join("settings.json"))),
    ];
    let chosen = chosen_sources(request.args);
    let is_read = |source: &str| chosen.is_none_or(|chosen| chosen.split(',').any(|name| name.trim() == source));
    files.into_iter().filter(|(source, _)| is_read(source)).filter_map(|(_, file)| file).collect()
}

fn chosen_sources(args: &[OsText]) -> Option<&str> {
    const FLAG: &str = "--setting-sources";
    let word = |at: usize| args.get(at)?.0.to_str();
    (0..args.len()).rev().find_map(|at| match word(at)?.strip_prefix(FLAG)? {
        "" => word(at + 1),
        joined => joined.strip_prefix('='),
    })
}
