//! Threnody's key/value memory.

use tommy_proto::ops::kv::{DeleteKey, GetKey, ListKeys, SearchKeys, SetKey};

use crate::mcp::{Group, Tool};

const GROUPS: &[Group] = &[Group::Memory];

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::op::<SetKey>("memory_set", GROUPS, "Store a JSON value under a key, for every host. Overwrites.")
            .destructive()
            .idempotent(),
        Tool::op::<GetKey>("memory_get", GROUPS, "Read the value under a key.").read_only(),
        Tool::op::<ListKeys>("memory_list", GROUPS, "List a scope's keys, without their values.").read_only(),
        Tool::op::<DeleteKey>("memory_delete", GROUPS, "Delete a key.").destructive(),
        Tool::op::<SearchKeys>("memory_search", GROUPS, "Search keys and values by their words.").read_only(),
    ]
}
