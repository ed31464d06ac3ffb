//! The coding-agent CLIs that Tommy can start: their profiles, command lines and headless protocols.

pub mod driver;
mod hooks;
mod list;
mod prepare;
mod profile;
mod registry;
mod template;

pub use prepare::{Invocation, Request, prepare};
pub use profile::Profile;
pub use registry::Registry;

use crate::service::Routes;

pub fn routes(routes: &mut Routes) {
    routes.add(list::list);
}
