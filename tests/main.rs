//! End-to-end tests, through the real binaries. They share this one test binary so that builds stay quick.

#![allow(unreachable_pub, reason = "a test binary exports nothing")]

mod compat;
mod config;
mod corpus;
mod daemon;
mod delegate;
mod harness;
mod journal;
mod land;
mod memory;
mod plan;
mod real;
mod routing;
mod session;
mod setup;
mod spend;
pub mod support;
mod surface;
mod swarm;
mod team;
mod workspace;
