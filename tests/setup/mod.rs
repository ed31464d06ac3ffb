//! Registering with editors, the user service, and the doctor.

pub mod aliases;
mod doctor;
mod hosts;
mod packaging;
mod service;
mod uninstall;
