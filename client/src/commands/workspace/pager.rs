//! Shows text in the pager that the user has for git.

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::Arc,
};

use tommy_proto::{Code, Error, IoContext, Result};

/// The caller has made `text` safe for a terminal.
pub(super) fn show(text: &str) -> Result<()> {
    // Git looks at GIT_PAGER, core.pager and PAGER, in that order.
    let chosen = Command::new("git").args(["var", "GIT_PAGER"]).output().doing("run", "git")?.stdout;
    let chosen = String::from_utf8_lossy(&chosen);
    let pager = if chosen.trim().is_empty() { "cat" } else { chosen.trim() };
    let mut command = Command::new("/bin/sh");
    // Git names `less` whether or not it is installed.
    command.args(["-c", if pager == "less" { "command -v less >/dev/null && exec less; cat" } else { pager }]);
    if std::env::var_os("LESS").is_none() {
        command.env("LESS", "FRX");
    }
    let mut child = command.stdin(Stdio::piped()).spawn().doing("run", pager)?;
    // Ctrl-C and leaving early are the pager's business, and it needs the terminal until it exits.
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGPIPE] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    match child.wait()?.code() {
        Some(126 | 127) => Err(Error::new(Code::Config, format!("your pager, {pager}, cannot be run"))
            .next("mend GIT_PAGER, core.pager or PAGER, or add `| cat`")),
        _ => Ok(()),
    }
}
