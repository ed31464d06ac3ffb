//! Plumbing that every other layer uses: the database, frames on a socket, processes, git, HTTP, text, and removing
//! secrets.
//!
//! It must never know which projects or sessions exist.

pub(crate) mod agent;
pub(crate) mod disk;
pub(crate) mod git;
pub(crate) mod git_index;
pub(crate) mod http;
pub(crate) mod mutex;
pub(crate) mod platform;
pub(crate) mod redact;
pub(crate) mod service;
pub(crate) mod store;
pub(crate) mod wire;
pub(crate) mod words;
