//! A full disk is the one failure to write that passes by itself, so work that nobody could ask for again waits it out.

use std::time::Duration;

use tommy_proto::{Code, Error, Result};

/// Nothing announces free space.
pub const FULL_DISK_PAUSE: Duration = Duration::from_secs(1);

/// It goes by the words, which are all that is left of an error from git or a keeper.
pub fn is_disk_full(error: &Error) -> bool {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.message.contains(phrase));
    match error.code {
        // SQLite calls an exceeded quota, and an index of its log that cannot grow, an I/O error.
        Code::Internal if says(&["database or disk is full", "disk I/O error"]) => true,
        Code::Internal | Code::Io => says(&["No space left on device", "quota exceeded", "Out of diskspace"]),
        _ => false,
    }
}

/// Repeats `write` for as long as the disk is full.
pub async fn retry_while_disk_full<T, F: Future<Output = Result<T>>>(mut write: impl FnMut() -> F) -> Result<T> {
    let mut is_logged = false;
    loop {
        match write().await {
            Err(error) if is_disk_full(&error) => {
                if !std::mem::replace(&mut is_logged, true) {
                    tracing::warn!("waiting for space: {}", error.message);
                }
            }
            result => return result,
        }
        tokio::time::sleep(FULL_DISK_PAUSE).await;
    }
}
