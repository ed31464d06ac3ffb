//! Records what each session said and did, from its own transcript, and sums it up for the next one.

mod source;

pub use source::{Format, Source};

use crate::service::Routes;

pub fn routes(_routes: &mut Routes) {}
