//! The daemon's life and its socket.

mod lifecycle;
mod protocol;
