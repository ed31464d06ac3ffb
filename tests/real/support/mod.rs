//! Real harnesses in a sandbox, talking to a scripted model on loopback.

mod harness;
mod model;
mod window;
mod wire;

use std::{env, path::PathBuf};

pub use harness::Harness;
pub use model::{Model, Step};
pub use window::Window;

use crate::support::Sandbox;

/// Makes a test of a `fn(Harness)` for each harness named.
macro_rules! for_each_harness {
    ($check:ident: $($harness:ident)*) => {
        mod $check {$(
            #[test]
            #[ignore = "needs the real harness"]
            #[allow(non_snake_case)]
            fn $harness() {
                super::$check(super::Harness::$harness);
            }
        )*}
    };
}
pub(super) use for_each_harness;

/// The repository holds these new files and nothing else, ignored files included.
#[track_caller]
pub fn assert_no_litter(user: &Sandbox, expected: &[&str]) {
    let status = user.git(&["status", "--porcelain", "--ignored", "--untracked-files=all"]);
    assert_eq!(status.lines().map(|line| &line[3..]).collect::<Vec<_>>(), expected);
}

/// A program that `tests/real/install` has put in the cache. `python` has the official `mcp` package.
#[track_caller]
pub fn installed(program: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|cache| !cache.is_empty()).map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let link = cache.join("tommy-test/bin").join(program);
    link.read_link().unwrap_or_else(|_| panic!("{} is missing: run tests/real/run", link.display()))
}
