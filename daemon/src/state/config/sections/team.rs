//! Settings for memnos, leases and handoffs.

use std::{path::PathBuf, time::Duration};

use tommy_proto::Result;

use crate::state::config::{Reader, expand_home};

#[derive(Debug, Clone)]
pub struct Settings {
    /// `LEASE_TTL`: how long a lease outlasts a machine that has stopped renewing it. It is renewed at a third.
    pub lease_ttl: Duration,
    /// `MEMNOS_CA_FILE`: PEM certificates to trust for an https:// memnos, besides the system's.
    pub ca_file: Option<PathBuf>,
}

pub fn read(r: &mut Reader) -> Result<Settings> {
    let lease_ttl = r.conf("LEASE_TTL", Duration::from_secs(300))?;
    // memnos counts whole seconds and sets no upper bound, but a huge TTL breaks its lease list for everyone.
    if !(1..=86_400).contains(&lease_ttl.as_secs()) {
        return Err(r.invalid("LEASE_TTL", "must be between 1 second and 24 hours"));
    }
    let home = PathBuf::from(r.env().get("HOME").unwrap_or("~"));
    let ca_file = r.conf::<Option<String>>("MEMNOS_CA_FILE", None)?.map(|file| expand_home(&file, &home));
    if ca_file.as_ref().is_some_and(|file| file.is_relative()) {
        return Err(r.invalid("MEMNOS_CA_FILE", "must be an absolute path, or start with ~/"));
    }
    Ok(Settings { lease_ttl, ca_file })
}
