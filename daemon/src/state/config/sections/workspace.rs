//! Settings for where a session works.

use serde_json::Value;

use crate::state::config::ConfValue;

/// `ISOLATE`: whether a session gets a worktree of its own without `--isolate`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Isolate {
    Off,
    /// Only if another session is working in the same checkout.
    Auto,
    On,
}

impl ConfValue for Isolate {
    const EXPECTED: &str = "off, auto or on";

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("auto") {
            return Some(Self::Auto);
        }
        <bool as ConfValue>::parse(text).map(|is_on| if is_on { Self::On } else { Self::Off })
    }

    fn shown(&self) -> Value {
        match self {
            Self::Off => "off",
            Self::Auto => "auto",
            Self::On => "on",
        }
        .into()
    }
}
