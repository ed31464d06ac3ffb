//! Registering with editors, the user service, and the doctor.

mod doctor;
mod hosts;
mod packaging;
mod service;
