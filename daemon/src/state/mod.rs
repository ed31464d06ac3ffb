//! What is true now: projects, their settings, sessions, what they cost, and the check that says whether work is good.
//!
//! It must never know of other machines, of what a project remembers, or of how a harness is started.

pub(crate) mod check;
pub(crate) mod config;
pub(crate) mod project;
pub(crate) mod quota;
pub(crate) mod session;
pub(crate) mod spend;
