//! Mistral Vibe's session folder: a snapshot in chunks, and a journal of the changes since.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Listed, Reader, Speaker, file,
    reader::{self, less_cached, millis, prose, string, usage},
};
use crate::base::disk;

/// Vibe starts a new snapshot long before a file grows to this.
/// Limit (journal): Bytes in one of Vibe's session files. The session is not read, or its journal only in part.
const LARGEST_FILE: u64 = 64 << 20;

pub(super) fn list(store: &Path, since: i64) -> Vec<Listed> {
    let listed = |folder: PathBuf| {
        let meta = document(&folder.join("meta.json")).ok()?;
        (millis(&meta["start_time"])? >= since && meta["parent_session_id"].is_null()).then(|| Listed {
            id: string(&meta["session_id"]).to_owned(),
            title: string(&meta["title"]).to_owned(),
            folder: string(&meta["origin_directory"]).to_owned(),
        })
    };
    disk::entries(store).filter_map(listed).collect()
}

/// Reads it all each time, since it is rewritten in place. Turns that are known are dropped later, by their keys.
pub(super) fn read(folder: &Path, reader: &mut Reader) -> io::Result<()> {
    let model = document(&folder.join("meta.json")).unwrap_or_default()["config"]["model_name"].clone();
    let generation = folder.join("generations").join(string(&document(&folder.join("CURRENT"))?["generation"]));
    let manifest = document(&generation.join("manifest.json"))?;
    let mut state = document(&generation.join("projection-state.json"))?;
    let mut snapshot = state.get_mut("snapshot").map(Value::take).unwrap_or_default();
    reader::list(&snapshot["history"]["entries"]).iter().for_each(|it| entry(it, reader));
    for digest in reader::list(&manifest["projection_state"]["chunks"]) {
        let chunk = document(&folder.join(format!("chunks/{}.json", string(digest))))?;
        reader::list(&chunk).iter().for_each(|it| entry(it, reader));
    }
    let journal = file::open(&folder.join(string(&manifest["recovery_journal_segment"]["path"])))?;
    for line in BufReader::new(journal.take(LARGEST_FILE)).split(b'\n') {
        let record: Value = String::from_utf8_lossy(&line?).parse().unwrap_or_default();
        for change in reader::list(&record["payload"]["delta"]) {
            reader::list(&change["entries"]).iter().chain([&change["entry"]]).for_each(|it| entry(it, reader));
            snapshot = change.get("state").cloned().unwrap_or(snapshot);
        }
    }
    let names = ["inputTokens", "cachedInputTokens", "", "outputTokens"];
    let total = less_cached(usage(&model, &snapshot["session"]["tokenUsage"], names));
    reader.current_total("", total, &snapshot["session"]["createdAt"]);
    Ok(())
}

fn entry(entry: &Value, reader: &mut Reader) {
    if entry["generationStatus"] != "completed" {
        return;
    }
    reader.time(&entry["createdAt"]);
    match Speaker::of_role(string(&entry["role"])) {
        Some(Speaker::User) if entry["source"] == "harness" => {}
        Some(speaker) => reader.said(speaker, &entry["id"], &prose(&entry["content"])),
        None if entry["state"]["status"] == "completed" => {
            reader.tool(&entry["id"], &entry["detail"]["toolName"], &entry["detail"]["input"]);
        }
        None => {}
    }
}

fn document(path: &Path) -> io::Result<Value> {
    Ok(io::read_to_string(file::open(path)?.take(LARGEST_FILE))?.parse()?)
}
