//! The plan area.

use crate::service::Routes;

pub fn routes(_routes: &mut Routes) {}
