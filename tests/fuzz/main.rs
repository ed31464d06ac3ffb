//! libFuzzer's way in to the parser that `PARSER` names. `tests/fuzz/run` builds and starts it.

#![no_main]

use std::{ffi::c_int, sync::LazyLock};

use tommy_daemon::invariants::{Check, PARSERS};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    PARSERS.into_iter().find(|(name, _)| *name == wanted).expect("PARSER names a folder of tests/fuzz/seeds").1
});

/// A panic cannot unwind out of this, so it aborts, and libFuzzer saves the input.
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn test_one_input(data: *const u8, size: usize) -> c_int {
    // SAFETY: libFuzzer passes an allocation of `size` bytes, which lasts until this returns.
    CHECK(unsafe { std::slice::from_raw_parts(data, size) });
    0
}
