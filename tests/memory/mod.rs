//! The embedded store, key/value memory and learned agents.

mod briefing;
mod browser;
mod constraints;
mod curate;
mod durability;
mod keys;
mod learning;
mod notes;
mod offers;
mod recall;
mod sessions;
mod spelling;
mod transfer;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// Gives the note's id.
#[track_caller]
fn remember(user: &Sandbox, args: &[&str]) -> String {
    user.json(&[&["remember"], args].concat())["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn hits(user: &Sandbox, query: &str) -> Vec<Value> {
    user.json(&["recall", query]).as_array().unwrap().clone()
}

#[track_caller]
fn recalled(user: &Sandbox, query: &str) -> Vec<String> {
    texts(&hits(user, query))
}

fn texts(memories: &[Value]) -> Vec<String> {
    memories.iter().map(|memory| memory["text"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn import(user: &Sandbox, records: impl IntoIterator<Item = Value>) -> Value {
    let lines: String = records.into_iter().map(|record| format!("{record}\n")).collect();
    let ran = Ran::with_input(&mut user.command(&["import", "-", "--json"]), lines);
    ran.ok();
    ran.json()
}

#[track_caller]
fn exported(user: &Sandbox) -> Vec<Value> {
    user.tommy(&["export"]).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn invented_token() -> String {
    ["ghp", "_", &"a1B2c3".repeat(6)].concat()
}
