//! Operations of the setup area.
