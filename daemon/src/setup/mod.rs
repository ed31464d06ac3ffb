//! Registering Tommy with editors and agents, and checking the whole installation.

mod apply;
mod assets;
mod doctor;
mod documents;
mod guard_hook;
mod hosts;
mod registration;

use crate::service::Routes;

pub fn routes(routes: &mut Routes) {
    routes.add(apply::handle_setup).add(assets::handle_install_commands).add(doctor::handle_examine);
}
