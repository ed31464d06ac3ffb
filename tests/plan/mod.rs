//! Plans, from a sentence, from a file and from a model, and the files that they point to.

mod by_model;
mod files;
mod limits;
mod ranking;
mod sentences;
