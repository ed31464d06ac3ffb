//! The coding-agent CLIs that Tommy can start: their profiles, command lines and headless protocols.
//!
//! It must never know why a harness was chosen, or own the process that it describes.

mod command_line;
pub mod driver;
mod hooks;
mod list;
mod prepare;
mod profile;
mod registry;
mod request;
pub(crate) mod run_files;
mod template;

pub(crate) use command_line::Purpose;
pub use prepare::{Invocation, prepare};
pub(crate) use prepare::{as_text, passthrough, prepare_as};
pub use profile::Profile;
pub use registry::Registry;
pub use request::Request;
pub(crate) use request::Style;

use crate::base::service::Routes;

pub fn routes(routes: &mut Routes) {
    routes.add(list::list);
}
