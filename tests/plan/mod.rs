//! Plans, from a sentence and from a file.

mod files;
mod limits;
mod sentences;
