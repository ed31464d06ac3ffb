//! What a project knows: memories, keys and values, the journal of its sessions, its rules, and handoffs.
//!
//! It must never know how a harness is started, or which one will get a task.

pub(crate) mod corpus;
pub(crate) mod handoff;
pub(crate) mod journal;
pub(crate) mod kv;
pub(crate) mod memory;
