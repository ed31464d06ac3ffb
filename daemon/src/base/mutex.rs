//! Locking that survives a panic, and locks that are made as they are needed.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use tokio::sync::OwnedMutexGuard;

/// Locks a mutex even after a panic: one failed call must not take the daemon's other calls with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A lock for each key, which exists only while someone holds it or waits for it.
pub(crate) struct LocksByKey<K>(Mutex<HashMap<K, Weak<tokio::sync::Mutex<()>>>>);

impl<K> Default for LocksByKey<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> LocksByKey<K> {
    pub(crate) async fn lock(&self, key: K) -> OwnedMutexGuard<()> {
        let mutex = {
            let mut locks = lock(&self.0);
            locks.retain(|_, mutex| mutex.strong_count() > 0);
            let mutex = locks.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(key, Arc::downgrade(&mutex));
            mutex
        };
        mutex.lock_owned().await
    }
}
