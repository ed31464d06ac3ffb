//! The daemon's life and its socket.

mod database;
mod lifecycle;
mod protocol;
mod stalls;
