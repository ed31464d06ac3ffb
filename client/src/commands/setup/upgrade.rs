//! `tommy --upgrade`: repeats however Tommy was installed, and then restarts the daemon.

use std::{
    fs, io,
    path::Path,
    process::{Command, ExitCode},
};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tommy_proto::{Code, Error, IoContext, RELEASE, Result, sibling_binary};

use crate::{cli::Cli, output};

const PACKAGE: &str = "tommy-orchestrator";

pub fn upgrade(cli: &Cli) -> Result<ExitCode> {
    let tommy = sibling_binary("tommy")?;
    let root = tommy.ancestors().nth(2).unwrap_or(Path::new("/"));
    let receipts = fs::read(root.join(".crates2.json")).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let source = receipts.as_ref().and_then(cargo_source).ok_or_else(|| cannot_upgrade(&tommy))?;
    output::remark(format!("running: cargo install --locked --root {} {}", root.display(), source.join(" ")));
    let mut cargo = Command::new("cargo");
    cargo.args(["install", "--locked", "--root"]).arg(root).args(&source).stdout(io::stderr());
    if source[0] == "--git" {
        // In a shared target folder, cargo can take another commit's build for this one's.
        cargo.env_remove("CARGO_TARGET_DIR");
    }
    if !cargo.status().doing("run", "cargo")?.success() {
        return Err(Error::new(Code::Unavailable, "cargo could not install Tommy, so the installed one stays"));
    }
    // The new client does this, since it may speak a newer protocol.
    let restart = Command::new(&tommy).args(["daemon", "restart", "--json"]).output().doing("run", &tommy)?;
    let daemon: Value = serde_json::from_slice(&restart.stdout).unwrap_or_default();
    let version = daemon["version"].as_str().ok_or_else(|| {
        Error::new(Code::Unavailable, "Tommy is upgraded, but its daemon did not restart").next("run `tommy doctor`")
    })?;
    cli.print(&json!({ "previous": RELEASE, "version": version }), |_| {
        format!("Tommy is at {version} (it was {RELEASE}), and the daemon has restarted. Sessions were not affected.")
    })
}

/// The arguments that give `cargo install` the same source, from a receipt such as `name 1.0.0 (git+URL?branch=x#1a2b)`.
fn cargo_source(receipts: &Value) -> Option<Vec<String>> {
    let receipt = receipts["installs"].as_object()?.keys().find(|key| key.split(' ').next() == Some(PACKAGE))?;
    let (kind, url) = receipt.split_once(" (")?.1.strip_suffix(')')?.split_once('+')?;
    let decoded = |part: &str| Some(percent_decode_str(part).decode_utf8().ok()?.into_owned());
    Some(match kind {
        "path" => vec!["--path".into(), decoded(url.strip_prefix("file://")?)?],
        "git" => {
            let mut args = vec!["--git".into(), url.split(['?', '#']).next()?.into(), PACKAGE.into()];
            if let Some((kind, name)) =
                url.split('#').next()?.split_once('?').and_then(|(_, query)| query.split_once('='))
            {
                args.extend([format!("--{kind}"), decoded(name)?]);
            }
            args
        }
        _ => vec![PACKAGE.into()],
    })
}

fn cannot_upgrade(tommy: &Path) -> Error {
    let owner = Command::new("dpkg-query").arg("--search").arg(tommy).output();
    let is_packaged = owner.is_ok_and(|found| found.stdout.starts_with(PACKAGE.as_bytes()));
    let (cause, step) = match is_packaged {
        true => ("belongs to a .deb package", "run `sudo apt install ./NEW.deb`"),
        false => ("was not installed by cargo or from a .deb", "replace tommy, tommyd and tommy-mcp in that folder"),
    };
    Error::new(Code::Refused, format!("{} {cause}, so it cannot upgrade itself", tommy.display()))
        .next(format!("{step}, then `tommy daemon restart`; sessions are not affected"))
}
