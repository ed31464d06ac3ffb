//! The daemon's life and its socket.

mod database;
mod layers;
mod lifecycle;
mod protocol;
mod stalls;
