//! Settings for sessions and keepers.

use std::time::Duration;

use tommy_proto::Result;

use crate::state::config::Reader;

#[derive(Debug, Clone)]
pub struct Settings {
    /// `DETACH_KEY`: `ctrl-` and a character, or `none`. Held as the control character.
    pub detach_key: Option<u8>,
    /// `DETACHED_IDLE`: how long a session whose terminal closed may be idle. 0 means for ever.
    pub detached_idle: Duration,
    /// `RUN_TIMEOUT`: how long a headless run may take. 0 means no limit.
    pub run_timeout: Duration,
    /// `RUN_IDLE`: how long a headless run may be silent. 0 means no limit.
    pub run_idle: Duration,
    /// `ANSWER_TIMEOUT`: how long a headless run's question or permission request waits before it is denied.
    pub answer_timeout: Duration,
    /// `VERIFY_TIMEOUT`: how long a run's check may take.
    pub verify_timeout: Duration,
    /// `KEEP_OUTPUT_DAYS`: how long a finished session's output is kept. 0 means for ever.
    pub keep_output_days: u64,
}

pub fn read(r: &mut Reader) -> Result<Settings> {
    let seconds = Duration::from_secs;
    let key = r.conf("DETACH_KEY", "ctrl-]".to_owned())?.to_lowercase();
    let detach_key = match key.strip_prefix("ctrl-").or(key.strip_prefix("ctrl+")).map(str::as_bytes) {
        // Ctrl-[, -I, -J and -M are Escape, Tab and Enter.
        Some(&[key @ (b'a'..=b'z' | b'\\' | b']' | b'^' | b'_')]) if !b"ijm".contains(&key) => Some(key & 0x1f),
        None if key == "none" => None,
        _ => return Err(r.invalid("DETACH_KEY", "must be `none`, or a key such as ctrl-] or ctrl-q")),
    };
    Ok(Settings {
        detach_key,
        detached_idle: r.conf("DETACHED_IDLE", seconds(2 * 3600))?,
        run_timeout: r.conf("RUN_TIMEOUT", Duration::ZERO)?,
        run_idle: r.conf("RUN_IDLE", seconds(3600))?,
        answer_timeout: r.conf("ANSWER_TIMEOUT", seconds(120))?,
        verify_timeout: r.conf("VERIFY_TIMEOUT", seconds(1800))?,
        keep_output_days: r.conf("KEEP_OUTPUT_DAYS", 30)?,
    })
}
