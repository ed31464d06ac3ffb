//! Adding fields to a request or a reply that has been released.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

/// A released type with the fields that were added since. In JSON it is one flat object.
///
/// A field added to the released type itself would break every program that writes or matches that struct in full. Mark
/// `Added` as `#[non_exhaustive]`, so that it can go on growing, and as `#[serde(default)]`, for older peers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Extended<Released, Added> {
    #[serde(flatten)]
    pub released: Released,
    #[serde(flatten)]
    pub added: Added,
}

impl<Released, Added> Deref for Extended<Released, Added> {
    type Target = Released;

    fn deref(&self) -> &Released {
        &self.released
    }
}

impl<Released, Added> DerefMut for Extended<Released, Added> {
    fn deref_mut(&mut self) -> &mut Released {
        &mut self.released
    }
}
