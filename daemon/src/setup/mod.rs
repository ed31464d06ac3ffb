//! Registering Tommy with editors and agents, and checking the whole installation.
//!
//! It must never know how a call reached the daemon, and nothing but `server` may need it.

mod aliases;
mod apply;
mod assets;
mod doctor;
mod documents;
mod files;
mod guard_hook;
mod hosts;
mod rc_file;
mod registration;
mod settings;
mod uninstall;
mod version;

use crate::base::service::Routes;

pub fn routes(routes: &mut Routes) {
    routes.add(apply::handle_setup).add(assets::handle_install_commands).add(doctor::handle_examine);
    routes.add(aliases::handle_setup_aliases).add(settings::handle_set).add(uninstall::handle_check);
    routes.add(uninstall::handle_remove_check_worktrees);
}
