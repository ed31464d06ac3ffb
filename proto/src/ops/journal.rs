//! Operations of the journal area.
