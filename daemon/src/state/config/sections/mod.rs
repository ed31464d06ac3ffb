//! The settings of other folders, a file each. Whatever they ask a `Reader` for appears in `tommy config show`.

pub(crate) mod checks;
pub(crate) mod quota;
pub(crate) mod routing;
pub(crate) mod session;
pub(crate) mod spend;
pub(crate) mod swarm;
pub(crate) mod team;
pub(crate) mod workspace;
