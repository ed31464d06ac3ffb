//! The settings of other folders, a file each. Whatever they ask a `Reader` for appears in `tommy config show`.

pub mod routing;
pub mod session;
pub mod spend;
pub mod swarm;
pub mod team;
