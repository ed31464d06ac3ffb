//! Waits out a full disk. That failure can end by itself, so writes that nobody could ask for again are repeated.

use std::time::Duration;

use tommy_proto::{Error, ErrorKind, Result};

/// The system gives no notice of free space, so it has to be polled.
pub const FULL_DISK_PAUSE: Duration = Duration::from_secs(1);

pub fn is_disk_full(error: &Error) -> bool {
    error.kind() == Some(ErrorKind::DiskFull)
}

/// Repeats `write` for as long as the disk is full.
pub async fn retry_while_disk_full<T, F: Future<Output = Result<T>>>(mut write: impl FnMut() -> F) -> Result<T> {
    let mut is_logged = false;
    loop {
        match write().await {
            Err(error) if is_disk_full(&error) => {
                if !is_logged {
                    tracing::warn!("waiting for space: {}", error.message);
                }
                is_logged = true;
            }
            result => return result,
        }
        tokio::time::sleep(FULL_DISK_PAUSE).await;
    }
}
