//! The client's side of JSON-RPC, one message on each line.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Actions, LenientJson, parse_message};
use crate::base::agent::Action;

const METHOD_NOT_FOUND: i32 = -32601;

/// Remembers the purpose, a `P`, of each request that has no reply yet.
pub(crate) struct Rpc<P> {
    last_id: u64,
    open: BTreeMap<u64, P>,
}

pub(crate) enum Incoming<P> {
    /// The result, or the error object.
    Reply(P, Result<Value, Value>),
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

impl<P> Default for Rpc<P> {
    fn default() -> Self {
        Self { last_id: 0, open: BTreeMap::new() }
    }
}

impl<P> Rpc<P> {
    pub(crate) fn request(&mut self, purpose: P, method: &str, params: Value, actions: &mut Vec<Action>) {
        self.last_id += 1;
        self.open.insert(self.last_id, purpose);
        actions.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
    }

    pub(crate) fn awaits(&self, is_wanted: impl Fn(&P) -> bool) -> bool {
        self.open.values().any(is_wanted)
    }

    pub(crate) fn read(&mut self, line: &str, actions: &mut Vec<Action>) -> Option<Incoming<P>> {
        let mut message = parse_message(line, actions)?;
        let id = message["id"].take();
        let params = message["params"].take();
        Some(match (message["method"].string(), message["error"].take()) {
            (Some(method), _) if id.is_null() => Incoming::Notification { method, params },
            (Some(method), _) => Incoming::Request { id, method, params },
            (None, Value::Null) => Incoming::Reply(self.open.remove(&id.as_u64()?)?, Ok(message["result"].take())),
            (None, error) => Incoming::Reply(self.open.remove(&id.as_u64()?)?, Err(error)),
        })
    }
}

pub(crate) fn notify(method: &str, params: Value, actions: &mut Vec<Action>) {
    actions.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
}

pub(super) fn reply(id: &Value, result: Value, actions: &mut Vec<Action>) {
    actions.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
}

pub(crate) fn refuse(id: &Value, method: &str, actions: &mut Vec<Action>) {
    let error = json!({ "code": METHOD_NOT_FOUND, "message": format!("Tommy does not serve {method}") });
    actions.send(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
}
