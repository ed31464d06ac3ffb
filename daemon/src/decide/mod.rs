//! Who does what, and is told what: routing, prompts, learned agents and plans.
//!
//! It must never start an agent, or know of the keeper that runs one.

pub(crate) mod learning;
pub(crate) mod plan;
pub(crate) mod prompt;
pub(crate) mod routing;
