//! Operations of the corpus area.
