//! The operations, by area. A request may gain optional fields and a reply any field, with no new protocol number.

pub mod check;
pub mod config;
pub mod corpus;
pub mod daemon;
pub mod delegate;
pub mod handoff;
pub mod harness;
pub mod hook;
pub mod journal;
pub mod keeper;
pub mod kv;
pub mod learning;
pub mod lease;
pub mod memnos;
pub mod memory;
pub mod plan;
pub mod routing;
pub mod session;
pub mod setup;
pub mod spend;
pub mod swarm;
mod tier;
