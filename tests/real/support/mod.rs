//! Real harnesses in a sandbox, talking to a scripted model on loopback.

mod harness;
mod model;
mod wire;

use std::{env, path::PathBuf};

pub use harness::Harness;
pub use model::{Model, Step};

/// A program that `tests/real/install` has put in the cache. `python` has the official `mcp` package.
#[track_caller]
pub fn installed(program: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|cache| !cache.is_empty()).map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let link = cache.join("tommy-test/bin").join(program);
    link.read_link().unwrap_or_else(|_| panic!("{} is missing: run tests/real/run", link.display()))
}
