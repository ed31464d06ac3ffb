//! The bundled unit files, filled in for this user. No I/O happens here.

use std::path::{Path, PathBuf};

use tommy_proto::{
    Code, Error, Paths, Result,
    manager::{LAUNCHD_LABEL, Manager},
};

use crate::connection::Client;

const SERVICE: &str = include_str!("../../../../systemd/tommyd.service");
const SOCKET: &str = include_str!("../../../../systemd/tommyd.socket");
const PLIST: &str = include_str!("../../../../launchd/io.memnos.tommyd.plist");

pub(super) fn files(manager: Manager, Client { paths, caller }: &Client) -> Vec<PathBuf> {
    let config = caller.process.env.get_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let systemd = config.unwrap_or_else(|| paths.user_home().join(".config")).join("systemd/user");
    match manager {
        Manager::Systemd => vec![systemd.join("tommyd.service"), systemd.join("tommyd.socket")],
        Manager::Launchd => vec![paths.user_home().join(format!("Library/LaunchAgents/{LAUNCHD_LABEL}.plist"))],
    }
}

/// What each of `files` should hold.
pub(super) fn texts(manager: Manager, paths: &Paths, tommyd: &Path) -> Result<Vec<String>> {
    let tommyd = path_text(tommyd)?;
    let home = path_text(paths.home())?;
    Ok(match manager {
        Manager::Systemd => {
            let start = format!("ExecStart={} --service\n{}", quoted(tommyd), home_line(manager, home));
            let listen = format!("ListenStream={}", path_text(&paths.socket())?.replace('%', "%%"));
            vec![with_line(SERVICE, "ExecStart=", &start), with_line(SOCKET, "ListenStream=", &listen)]
        }
        Manager::Launchd => {
            let plist = PLIST.replace("<dict></dict>", &home_line(manager, home));
            vec![plist.replacen("/usr/local/bin/tommyd", &escaped(tommyd), 1)]
        }
    })
}

/// Whether an installed unit is for this home, and not for another of the user's.
pub(super) fn serves(manager: Manager, unit: &str, paths: &Paths) -> bool {
    !unit.contains("TOMMY_HOME") || unit.contains(&home_line(manager, &paths.home().to_string_lossy()))
}

fn home_line(manager: Manager, home: &str) -> String {
    match manager {
        Manager::Systemd => format!("Environment={}", quoted(&format!("TOMMY_HOME={home}"))),
        Manager::Launchd => format!("<dict><key>TOMMY_HOME</key><string>{}</string></dict>", escaped(home)),
    }
}

fn path_text(path: &Path) -> Result<&str> {
    path.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        Error::new(Code::Config, format!("the path {path:?} cannot be written in a service file"))
            .next("move it, or do without the service: any `tommy` command starts the daemon")
    })
}

fn with_line(unit: &str, key: &str, replacement: &str) -> String {
    unit.lines().flat_map(|line| [if line.starts_with(key) { replacement } else { line }, "\n"]).collect()
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
