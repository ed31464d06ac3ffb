//! The coding-agent CLIs that Tommy can start: their profiles, command lines and headless protocols.
//!
//! It must never know why a harness was chosen, or own the process that it describes.

mod command_line;
pub(crate) mod dialog;
pub mod driver;
mod hooks;
mod interface;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod list;
mod prepare;
mod profile;
pub(crate) mod quota;
mod registry;
mod request;
pub(crate) mod run_files;
mod template;

pub(crate) use command_line::Purpose;
pub(crate) use interface::{Interface, Start};
pub use prepare::{Invocation, prepare};
pub(crate) use prepare::{as_text, passthrough, prepare_as};
pub(crate) use profile::DriverKind;
pub use profile::Profile;
pub use registry::Registry;
pub use request::Request;
pub(crate) use request::Style;

use crate::base::service::Routes;

pub fn routes(routes: &mut Routes) {
    routes.add(list::list);
    quota::routes(routes);
}
