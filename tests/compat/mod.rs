//! What each release stored and said, which every later one has to read and answer. `record.py` adds a release.

mod frames;
mod home;
mod surface;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    support::{Ran, Sandbox, files_under},
    team::server::Server,
};

const RECORDED_ROOT: &str = "/tmp/tommyRECORD";

/// A recorded release, whose user has moved into a sandbox.
struct Recording {
    folder: PathBuf,
    user: Sandbox,
    /// Stands in for the server that the recorded outbox is waiting for.
    memnos: Server,
}

fn recordings() -> impl Iterator<Item = Recording> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compat")).unwrap();
    let folders: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|it| it.join("home.tar.gz").exists()).collect();
    assert!(!folders.is_empty());
    folders.into_iter().map(|folder| Recording { folder, user: Sandbox::new(), memnos: Server::closed() })
}

impl Recording {
    fn unpack_home(&self) {
        let user = &self.user;
        fs::remove_dir_all(user.project.join(".git")).unwrap();
        Ran::of(user.outside("tar").arg("-xzf").arg(self.folder.join("home.tar.gz")).arg("-C").arg(&user.root)).ok();
        for file in files_under(&user.root) {
            let (recorded, moved) = (fs::read(&file).unwrap(), self.read_moved(&file));
            if moved != recorded {
                fs::write(&file, moved).unwrap();
            }
        }
    }

    fn surface(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join("surface.json")).unwrap()).unwrap()
    }

    fn calls(&self) -> Vec<Value> {
        let lines = self.read_moved(&self.folder.join("calls.jsonl"));
        serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect()
    }

    /// The names are swapped for ones of the same length, so that frames and database pages stay valid.
    fn read_moved(&self, file: &Path) -> Vec<u8> {
        let (mut bytes, surface) = (fs::read(file).unwrap(), self.surface());
        let (root, url) = (self.user.root.to_str().unwrap(), surface["memnos_url"].as_str().unwrap());
        for (recorded, ours) in [(RECORDED_ROOT, root), (url, &self.memnos.url)] {
            let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(recorded.as_bytes())).collect();
            places.into_iter().for_each(|at| bytes[at..at + recorded.len()].copy_from_slice(ours.as_bytes()));
        }
        bytes
    }

    /// Repeats a recorded command or tool call with today's client.
    fn repeat(&self, call: &Value) -> Value {
        match call["args"].as_array() {
            Some(args) => {
                let args: Vec<&str> = ["--json"].into_iter().chain(args.iter().filter_map(Value::as_str)).collect();
                self.user.tommy(&args).json()
            }
            None => self.user.mcp().call(call["tool"].as_str().unwrap(), call["arguments"].clone()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Match {
    Values,
    /// For answers with new ids and times in them.
    Types,
}

/// Today's answer has all that the recorded one had. It may have more fields.
#[track_caller]
fn assert_covers(today: &Value, recorded: &Value, how: Match, place: &str) {
    match (today, recorded) {
        (Value::Object(today), Value::Object(recorded)) => {
            for (name, value) in recorded {
                let found = today.get(name).unwrap_or_else(|| panic!("{place}.{name} is gone from {today:?}"));
                // Each release has a newer price table.
                let how = if name == "prices_as_of" { Match::Types } else { how };
                assert_covers(found, value, how, &format!("{place}.{name}"));
            }
        }
        (Value::Array(today), Value::Array(recorded)) => {
            assert!(how == Match::Types || today.len() == recorded.len(), "{place}: {today:#?} was {recorded:#?}");
            for (index, (today, recorded)) in today.iter().zip(recorded).enumerate() {
                assert_covers(today, recorded, how, &format!("{place}[{index}]"));
            }
        }
        _ if how == Match::Values => assert_eq!(today, recorded, "{place}"),
        (_, Value::Null) => {}
        _ => assert_eq!(std::mem::discriminant(today), std::mem::discriminant(recorded), "{place}: {today}"),
    }
}

fn expected_match(call: &Value) -> Match {
    if call["only_reads"] == true { Match::Values } else { Match::Types }
}

fn name(call: &Value) -> String {
    call.get("args").unwrap_or(&call["tool"]).to_string()
}
